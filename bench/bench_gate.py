"""How often the gates are right about a planted gain or fault, and the demo's time."""
import json
import tempfile
from pathlib import Path

import subjects
from common import PERFSMITH, ROOT, figure, isolated, measure, run_cases

TRIALS = 100
# About 12 ms a run, which is short enough for start-up noise to matter.
STEPS = "10000"
# Keeps hundreds of trials short. A longer budget would decide more of them.
BRIEF = ["--budget", "1"]
# The original does 8% more work than the planted candidate.
ORIGINAL_COST = 108


def planted(name: str, cost: int, answer: str = "42") -> Path:
    return subjects.cached(f"planted-{name}", ["gcc", "-O2", subjects.TEST_SUBJECTS / "planted.c",
                                               f"-DCOST={cost}", f"-DANSWER={answer}"])


def count(verdict: str, candidate: Path, trials: int, *options: str) -> int:
    original = planted("original", ORIGINAL_COST)
    command = [str(PERFSMITH), "optimize", "--format", "json", "--candidate", str(candidate),
               *options, "--", str(original), STEPS]
    with tempfile.TemporaryDirectory() as folder:
        outputs = [measure(command, isolated(Path(folder)), check=False) for _ in range(trials)]
    return sum(json.loads(usage.stdout)["results"][0]["verdict"] == verdict for usage in outputs)


def faults() -> None:
    trials = 10
    for name, candidate in [("slower (by 20%)", planted("slower", 130)),
                            ("wrong", planted("wrong", 50, "41")),
                            ("crashing", planted("crashing", 50, "(abort(),0)"))]:
        rejected = count("rejected", candidate, trials)
        figure(f"a {name} candidate is rejected", f"{rejected} of {trials}", "all",
               rejected == trials)


def identical() -> None:
    methods = {"in turn": BRIEF, "duet": [*BRIEF, "--duet"]}
    for method, options in methods.items():
        accepted = count("accepted", planted("original", ORIGINAL_COST), TRIALS, *options)
        figure(f"an identical copy is accepted, {method}", f"{accepted} of {TRIALS}", "at most 1",
               accepted <= 1)


def gain() -> None:
    accepted = count("accepted", planted("faster", 100), TRIALS, *BRIEF, "--duet")
    figure("a planted 8% gain is accepted, duet", f"{accepted} of {TRIALS}", "at least 90",
           accepted >= 90)


def demo() -> None:
    seconds = measure([ROOT / "scripts" / "demo", PERFSMITH.parent]).wall
    figure("make demo, after the build", f"{seconds:.1f} s", "under 60 s", seconds < 60)


if __name__ == "__main__":
    run_cases({"faults": faults, "identical": identical, "gain": gain, "demo": demo})
