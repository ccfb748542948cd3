"""Runs every bench/bench_NAME.py, or the named ones, one after another."""
import subprocess
import sys
from pathlib import Path


def main(names: list[str]) -> int:
    known = {path.stem.removeprefix("bench_"): path
             for path in sorted(Path(__file__).parent.glob("bench_*.py"))}
    if unknown := set(names) - set(known):
        print(f"no benchmark {', '.join(unknown)}; there are {', '.join(known)}", file=sys.stderr)
        return 2
    failures = 0
    for name in names or known:
        print(name, flush=True)
        failures += subprocess.run([sys.executable, "-B", known[name]]).returncode != 0
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
