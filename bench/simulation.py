"""Generated windows, for the benchmarks of the history and the fleet."""
import json
import subprocess
from pathlib import Path

from common import PERFSMITH, Usage, median_usage

SECOND = 10**9
WINDOW_SECONDS = 10
SAMPLES_PER_WINDOW = 980
WINDOW, MINUTE, HOUR, DAY = 3, 4, 5, 6


def simulator() -> Path:
    subprocess.run(["cmake", "--build", PERFSMITH.parent, "--target", "simulate-hosts"], check=True,
                   stdout=subprocess.DEVNULL)
    return PERFSMITH.parent / "simulate-hosts"


def clone_sql(copy: int, shift_seconds: int, which: str, with_contents: str = "TRUE") -> str:
    """Adds the profiles that `which` chooses again, at another time."""
    ids = copy * 10**6
    moved = f"kind, start_ns + {shift_seconds * SECOND}"
    of_contents = f"{which} AND ({with_contents})"
    return f"""
        INSERT INTO profiles SELECT id + {ids}, {moved}, duration_ns, key, name, host, service,
            samples, lost_samples, size, hash, in_blob, pending, recorded_ns
            FROM profiles WHERE {which};
        INSERT INTO profile_contents SELECT {moved}, profile_id + {ids}, function_totals,
            split_totals, content FROM profile_contents WHERE {of_contents};
        INSERT INTO binary_totals SELECT {moved}, profile_id + {ids}, module_kind, path, build_id,
            metric, unit, samples, value, branches FROM binary_totals WHERE {of_contents};"""


def top_functions(store: str, since: int, until: int, *more: str) -> tuple[Usage, int]:
    """Times the real report, and gives the number of windows whose samples it counted."""
    usage = median_usage([PERFSMITH, "report", "--store", store, "--since", f"@{since}",
                          "--until", f"@{until}", "--format", "json", *more])
    samples = sum(row["samples"] for row in json.loads(usage.stdout)["rows"])
    assert samples % SAMPLES_PER_WINDOW == 0
    return usage, samples // SAMPLES_PER_WINDOW
