"""What the benchmarks share: timing a command, and printing a figure beside its goal."""
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PERFSMITH = Path(os.environ.get("PERFSMITH", ROOT / "build" / "perfsmith"))
# Subjects and recordings that are slow to make are kept here between runs.
CACHE = Path(os.environ.get("PERFSMITH_BENCH_CACHE", PERFSMITH.parent / "bench"))

Command = Sequence[str | Path]


@dataclass
class Usage:
    wall: float
    cpu: float
    peak_mb: float
    status: int = 0
    stdout: str = ""
    stderr: str = ""


def isolated(folder: Path) -> dict[str, str]:
    """An environment whose store and state are in `folder`."""
    return {**os.environ, "PERFSMITH_STORE": str(folder / "store"),
            "PERFSMITH_STATE": str(folder / "state")}


def measure(command: Command, env: Mapping[str, str] | None = None, cwd: Path | None = None,
            check: bool = True) -> Usage:
    """Runs a command once. GNU time gives the peak, which would else include this process's."""
    with (tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err,
          tempfile.NamedTemporaryFile("r") as peak):
        started = time.perf_counter()
        child = subprocess.Popen(["/usr/bin/time", "-q", "-f", "%M", "-o", peak.name, *command],
                                 env=env, cwd=cwd, stdin=subprocess.DEVNULL, stdout=out, stderr=err)
        _, status, usage = os.wait4(child.pid, 0)
        wall = time.perf_counter() - started
        child.returncode = os.waitstatus_to_exitcode(status)
        out.seek(0)
        err.seek(0)
        result = Usage(wall, usage.ru_utime + usage.ru_stime, int(peak.read()) / 1024,
                       child.returncode, out.read().decode(errors="replace"),
                       err.read().decode(errors="replace"))
    if check and result.status != 0:
        raise RuntimeError(f"{command} exited with {result.status}:\n{result.stderr[-4000:]}")
    return result


def median_usage(command: Command, runs: int = 3, env: Mapping[str, str] | None = None,
                 cwd: Path | None = None) -> Usage:
    results = [measure(command, env, cwd) for _ in range(runs)]
    return Usage(statistics.median(result.wall for result in results),
                 statistics.median(result.cpu for result in results),
                 statistics.median(result.peak_mb for result in results),
                 stdout=results[-1].stdout, stderr=results[-1].stderr)


def figure(name: str, measured: str, goal: str = "", met: bool | None = None) -> None:
    verdict = "" if met is None else "met" if met else "MISSED"
    print(f"  {name:<50} {measured:<44} {goal:<20} {verdict}".rstrip(), flush=True)


def run_cases(cases: Mapping[str, Callable[[], None]]) -> None:
    """Runs the cases that the command line names, or all of them."""
    if unknown := set(sys.argv[1:]) - set(cases):
        sys.exit(f"no case {', '.join(unknown)}; there are {', '.join(cases)}")
    for name in sys.argv[1:] or cases:
        cases[name]()
