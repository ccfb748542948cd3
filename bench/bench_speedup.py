"""What `optimize` gains on real programs, by look-ahead and by instrumentation, side by side."""
import json
import tempfile
from dataclasses import dataclass
from pathlib import Path
from shlex import join

import subjects
from common import PERFSMITH, Command, Usage, figure, isolated, measure, run_cases
from timing import estimate, speedups


@dataclass
class Subject:
    name: str
    program: Path
    training: Command
    timing: Command
    rounds: int
    allowed_gap: float
    least_speedup: float | None = None


@dataclass
class Route:
    output: Path
    usage: Usage
    attempt: dict[str, str]


def by_look_ahead(subject: Subject, folder: Path) -> Route:
    """All of `perfsmith optimize`, gates included, with no flags for BOLT."""
    env = isolated(folder)
    bench = join(map(str, [subject.program, *subject.timing]))
    usage = measure([PERFSMITH, "optimize", "--profile", "branches", "--duet", "--budget", "5",
                     "--bench", bench, "--", subject.program, *subject.training], env, check=False)
    if usage.status not in (0, 3):
        raise RuntimeError(usage.stderr)
    output = folder / "by-look-ahead"
    measure([PERFSMITH, "attempts", "1", "-o", output], env)
    shown = json.loads(measure([PERFSMITH, "attempts", "1", "--format", "json"], env).stdout)
    return Route(output, usage, shown)


def by_instrumentation(subject: Subject, ours: Route, folder: Path) -> Route:
    """BOLT's own route and nothing else, with the BOLT and the flags that perfsmith used."""
    last_run = [line for line in ours.attempt["bolt_log"].splitlines() if line.startswith("$ ")][-1]
    bolt = [last_run.replace("'", "").split()[1], str(subject.program)]
    counts, instrumented, output = folder / "counts", folder / "instrumented", folder / "exact"
    steps = [
        measure([*bolt, "-instrument", f"-instrumentation-file={counts}", "-o", instrumented]),
        measure([instrumented, *subject.training]),
        measure([*bolt, "-data", counts, *ours.attempt["bolt_flags"].split(), "-o", output]),
    ]
    return Route(output, Usage(sum(step.wall for step in steps), sum(step.cpu for step in steps),
                               max(step.peak_mb for step in steps)), {})


def compare(subject: Subject) -> tuple[Usage, Usage]:
    with tempfile.TemporaryDirectory() as name:
        ours = by_look_ahead(subject, Path(name))
        exact = by_instrumentation(subject, ours, Path(name))
        gains, exact_gains = speedups(subject.program, [ours.output, exact.output], subject.timing,
                                      subject.rounds)
    gain = estimate(gains)
    gap = estimate([mine - best for mine, best in zip(gains, exact_gains)])
    least = subject.least_speedup
    figure(f"{subject.name}: verdict, BOLT {ours.attempt['bolt_version']}", ours.attempt["verdict"])
    figure(f"{subject.name}: speedup by look-ahead, %", str(gain),
           f"at least +{least}" if least else "", gain.mean >= least if least else None)
    figure(f"{subject.name}: speedup by instrumentation, %", str(estimate(exact_gains)))
    figure(f"{subject.name}: difference, points", str(gap), f"at least -{subject.allowed_gap}",
           gap.mean >= -subject.allowed_gap)
    return ours.usage, exact.usage


def sqlite() -> None:
    compare(Subject("SQLite", subjects.sqlite(), ["2000", "1"], ["1000", "2"], 20, 2, 30))


def lua() -> None:
    script = subjects.LUA_WORKLOAD
    compare(Subject("Lua (PIE)", subjects.lua(), [script, "10000", "1"], [script, "5000", "2"],
                    20, 2))


def threads() -> None:
    compare(Subject("SQLite in 4 threads", subjects.sqlite(), ["500", "1", "4"], ["250", "2", "4"],
                    15, 4))


def clang() -> None:
    ours, exact = compare(Subject("clang", subjects.clang(), subjects.clang_arguments("training"),
                                  subjects.clang_arguments("timing"), 8, 4, 45))
    figure("clang: CPU time to an optimized binary",
           f"{ours.cpu:.0f} s / {exact.cpu:.0f} s = {ours.cpu / exact.cpu:.2f}", "at most 0.50",
           ours.cpu <= exact.cpu / 2)
    figure("clang: peak memory on the way",
           f"{ours.peak_mb:.0f} MB / {exact.peak_mb:.0f} MB = {ours.peak_mb / exact.peak_mb:.2f}",
           "at most 0.33", ours.peak_mb <= exact.peak_mb / 3)


if __name__ == "__main__":
    run_cases({"sqlite": sqlite, "lua": lua, "threads": threads, "clang": clang})
