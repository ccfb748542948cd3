"""What it costs to load a large binary's symbols: a short recording, with and without them."""
import tempfile
from pathlib import Path

import subjects
from common import PERFSMITH, figure, isolated, measure, median_usage


def main() -> None:
    clang = subjects.clang()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        env = {**isolated(folder), "HOME": name}
        measure(["perf", "record", "-q", "--no-bpf-event", "-N", "-e", "cpu-clock:u", "-F", "99",
                 "-o", "perf.data", "--", clang, *subjects.clang_arguments("training")],
                env, folder)
        named = median_usage([PERFSMITH, "report", "perf.data"], 11, env, folder)
        bare = median_usage([PERFSMITH, "report", "perf.data", "--by", "binary"], 11, env, folder)
        perf = median_usage(["perf", "report", "--stdio", "-i", "perf.data"], 3, env, folder)
    assert "clang::" in named.stdout
    figure(f"symbols of clang ({clang.stat().st_size / 1e6:.0f} MB) and its libraries",
           f"{(named.cpu - bare.cpu) * 1000:.0f} ms")
    figure("  the whole report, beside perf",
           f"{perf.cpu / named.cpu:.0f}x ({named.cpu:.3f} s, {perf.cpu:.2f} s)")


if __name__ == "__main__":
    main()
