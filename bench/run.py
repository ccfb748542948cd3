"""Runs every bench/bench_NAME.py one after another, or those given as NAME or NAME:CASE."""
import os
import signal
import subprocess
import sys
import time
from pathlib import Path


def stolen_seconds() -> float:
    """The time for which a hypervisor has kept the average CPU waiting."""
    ticks = int(Path("/proc/stat").read_text().split()[8])
    return ticks / os.sysconf("SC_CLK_TCK") / os.sysconf("SC_NPROCESSORS_ONLN")


def main(requests: list[str]) -> int:
    known = {path.stem.removeprefix("bench_"): path
             for path in sorted(Path(__file__).parent.glob("bench_*.py"))}
    runs = [request.split(":") for request in requests or known]
    if unknown := {name for name, *_ in runs} - set(known):
        print(f"no benchmark {', '.join(unknown)}; there are {', '.join(known)}", file=sys.stderr)
        return 2
    # A background job ignores SIGINT, and so would the recorders that are stopped with it.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    failures = 0
    for name, *cases in runs:
        print(name, flush=True)
        start, stolen_before = time.monotonic(), stolen_seconds()
        failures += subprocess.run([sys.executable, "-B", known[name], *cases]).returncode != 0
        seconds = time.monotonic() - start
        stolen = (stolen_seconds() - stolen_before) / seconds
        print(f"{name} took {seconds / 60:.1f} min, with {stolen:.0%} steal time", flush=True)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
