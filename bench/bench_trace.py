"""Reading uftrace data, and selected tracing of SQLite and Lua.

Arguments: the cases to run. SEED draws other inputs and functions; TRIALS is the number of delays.
"""
import itertools
import json
import math
import os
import random
import shlex
import shutil
import statistics
import subprocess
import tempfile
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from common import CACHE, PERFSMITH, figure, isolated, measure, median_usage, run_cases
from delays import Patcher
from subjects import BENCH_SUBJECTS, TEST_SUBJECTS, cached
from timing import cpu_seconds_together, estimate

Record = dict[str, Any]

SEED = int(os.environ.get("SEED", "2"))
COLUMNS = ["requests", "a", "b", "c", "d", "e", "seed"]
TRAINING_INPUTS = 24
LEFT_OUT_INPUTS = 16
COMPARED_INPUTS = 12
PLAIN_ROUNDS = 20
COMPARED_ROUNDS = 5
TRIALS = int(os.environ.get("TRIALS", "20"))
DELAY = 0.05
LONG_RUN_SECONDS = 4
LONG_RUNS = 6
RECORD_BYTES = 16
CALIBRATION_STEPS = 50_000_000
CORE = max(os.sched_getaffinity(0))


def program(name: str) -> Path:
    sources: list[str | Path] = (
        [TEST_SUBJECTS / "sqlite_mix.c", "-l:libsqlite3.a"] if name == "sqlite" else
        ["-I/usr/include/lua5.4", TEST_SUBJECTS / "lua_driver.c", "-l:liblua5.4.a"])
    return cached(f"{name}-mix", ["gcc", "-O2", BENCH_SUBJECTS / "delay.c", *sources, "-lm"])


def recording(name: str, requests: int) -> Path:
    data = CACHE / name
    if not data.exists():
        measure(["uftrace", "record", "-d", f"{data}.partial", "-P", ".", "--no-libcall",
                 program("sqlite"), str(requests), *["1"] * 6])
        Path(f"{data}.partial").rename(data)
    return data


def bench_reader() -> None:
    short, long = recording("uftrace-2M", 40), recording("uftrace-20M", 420)
    count = sum(path.stat().st_size for path in long.glob("[0-9]*.dat")) / RECORD_BYTES
    ours = median_usage([PERFSMITH, "report", long], runs=5)
    theirs = median_usage(["uftrace", "report", "-d", long], runs=2)
    ratio = theirs.wall / ours.wall
    figure(f"report of {count / 1e6:.1f}M records against uftrace",
           f"{ratio:.0f}x ({ours.wall:.3f} s, {theirs.wall:.2f} s)", "25x", ratio >= 25)
    small = median_usage([PERFSMITH, "report", short])
    figure("memory for a tenth of the records, and for all",
           f"{small.peak_mb:.1f} MB, {ours.peak_mb:.1f} MB", "no growth",
           ours.peak_mb < 1.1 * small.peak_mb)


def draw_inputs(generator: random.Random, count: int) -> list[list[int]]:
    """Any number of requests, in a mix that favours some kinds."""
    return [[generator.randint(40, 240), *(generator.choice([1, 1, 2, 4, 12]) for _ in range(5)),
             generator.randrange(1000)] for _ in range(count)]


def r_squared(actual: Sequence[float], predicted: Sequence[float]) -> float:
    missed = sum((one - other) ** 2 for one, other in zip(actual, predicted))
    return 1 - missed / (statistics.pvariance(actual) * len(actual))


def by_input(runs: list[Record]) -> list[list[Record]]:
    groups: dict[str, list[Record]] = {}
    for run in runs:
        groups.setdefault(run["input"], []).append(run)
    return list(groups.values())


def mean_time(runs: list[Record]) -> float:
    return statistics.geometric_mean(run["times"]["vanilla"] for run in runs)


class Study:
    """One program, fully traced on its training inputs, and the selection made from them."""

    def __init__(self, name: str, folder: Path) -> None:
        self.name = name
        self.folder = folder
        self.program = program(name)
        self.script = [str(TEST_SUBJECTS / "lua_mix.lua")] if name == "lua" else []
        self.generator = random.Random(f"{name} {SEED}")
        self.training = draw_inputs(self.generator, TRAINING_INPUTS)
        self.compared = self.training[:COMPARED_INPUTS]
        self.left_out = draw_inputs(self.generator, LEFT_OUT_INPUTS)
        self.full = self.trace_fully()
        self.plain: list[Record] = []
        self.left_out_plain: list[Record] = []
        self.selection: Record = {}

    def trace_fully(self) -> list[Record]:
        """Slow, so the campaign is kept in the cache, where a second call only resumes it."""
        scratch, self.folder = self.folder, CACHE / f"traced-{self.name}-{SEED}"
        self.folder.mkdir(exist_ok=True)
        runs = self.run("full", self.training, 1, "--traced-only")
        shutil.copytree(self.folder / "store", scratch / "store")
        self.folder = scratch
        return runs

    def select(self) -> None:
        """The two sets of inputs take turns, so that both meet the same spells of the machine."""
        for _ in range(PLAIN_ROUNDS):
            self.plain += self.run("full", self.training, 1, "--plain-only", "--again")
            self.left_out_plain += self.run("left-out", self.left_out, 2, "--plain-only", "--again")
        self.selection = self.perfsmith("select", "full")

    def perfsmith(self, *words: str, command: Sequence[str | Path] = ()) -> Record:
        done = measure([PERFSMITH, "trace", *words, "--format", "json", *command],
                       isolated(self.folder), check=False)
        if done.status not in (0, 3):
            raise RuntimeError(done.stderr)
        result: Record = json.loads(done.stdout)
        return result

    def regressed(self, *experiments: str) -> bool:
        return bool(self.perfsmith("compare", *experiments)["verdict"] == "regressed")

    def command(self, build: Path) -> list[str]:
        return [str(build), *self.script, *(f"{{{column}}}" for column in COLUMNS)]

    def run(self, experiment: str, inputs: list[list[int]], rounds: int, *options: str,
            build: Path | None = None) -> list[Record]:
        path = self.folder / "inputs.csv"
        rows = [COLUMNS, *([str(value) for value in row] for row in inputs)]
        path.write_text("".join(",".join(row) + "\n" for row in rows))
        command = ["--core", str(CORE), "--", *self.command(build or self.program)]
        runs: list[Record] = self.perfsmith("run", "-x", experiment, "-i", str(path), "-r",
                                            str(rounds), *options, command=command)["runs"]
        if failures := [run["failure"] for run in runs if run["failure"]]:
            raise RuntimeError(f"{experiment}: {failures[0]}")
        return runs

    def show(self, name: str, measured: str, goal: str = "", met: bool | None = None) -> None:
        figure(f"{self.name}: {name}", measured, goal, met)


def bench_model(study: Study) -> None:
    """On inputs that the selection never saw, against their wall times as measured."""
    inputs = study.left_out
    traced = study.run("left-out", inputs, 1, "--selection", "full", "--traced-only")
    actual = [mean_time(runs) for runs in by_input(study.left_out_plain)]
    predicted = [study.selection["model"]["intercept_seconds"] + sum(
        term["seconds_per_call"] * run["functions"].get(term["name"], {}).get("calls", 0)
        for term in study.selection["functions"]) for run in traced]
    line = statistics.linear_regression([row[0] for row in study.training],
                                        [mean_time(runs) for runs in by_input(study.plain)])
    ours = r_squared(actual, predicted)
    by_size = r_squared(actual, [line.intercept + line.slope * row[0] for row in inputs])
    study.show("R² on new inputs", f"{ours:.3f} (input size alone: {by_size:.3f})",
               "0.95, above size's", ours >= 0.95 and ours > by_size)
    study.show("R² as 'trace select' reports it", f"{study.selection['model']['r_squared']:.3f}")


def bench_size(study: Study) -> None:
    selected = study.run("selected", study.training, 1, "--selection", "full")
    ratio = (sum(run["sizes"]["full_bytes"] for run in study.full)
             / sum(run["sizes"]["full_bytes"] for run in selected))
    study.show(f"trace of {len(study.selection['functions'])} functions", f"{ratio:.0f}x smaller",
               "100x", ratio >= 100)
    plain = statistics.median(run["times"]["vanilla"] for run in selected)
    overhead = statistics.median(run["overhead_percent"] for run in selected)
    added = statistics.median(run["times"]["full"] - run["times"]["vanilla"] for run in selected)
    study.show(f"overhead on runs of {plain * 1e3:.0f} ms",
               f"{overhead:.0f}% ({added * 1e3:.0f} ms)", "under 5%", overhead < 5)


def cpu_side_by_side(commands: list[list[str]]) -> list[float]:
    """The CPU time of commands that share one core, and so share whatever slows it."""
    children = [subprocess.Popen(["taskset", "-c", str(CORE), *command],
                                 stdout=subprocess.DEVNULL)
                for command in commands]
    endings = [os.wait4(child.pid, 0) for child in children]
    assert all(status == 0 for _, status, _ in endings)
    return [usage.ru_utime + usage.ru_stime for _, _, usage in endings]


def bench_overhead(study: Study) -> None:
    """On a run long enough to outweigh uftrace's start. Wall times vary by far more than 5%."""
    per_request = (sum(mean_time(runs) for runs in by_input(study.plain))
                   / sum(row[0] for row in study.training))
    long = [round(LONG_RUN_SECONDS / per_request), 1, 1, 1, 1, 1, SEED]
    command = [str(study.program), *study.script, *map(str, long)]
    tracer = ["uftrace", "record", "-d", str(study.folder / "uftrace.data")]
    times = [cpu_side_by_side([command, [*tracer, *study.selection["flags"], *command]])
             for _ in range(LONG_RUNS)]
    overhead = estimate([100 * (traced / plain - 1) for plain, traced in times])
    seconds = statistics.fmean(plain for plain, _ in times)
    study.show(f"percent of overhead in CPU time on runs of {seconds:.1f} s", str(overhead),
               "under 5", overhead.mean < 5)


def plain_timing_alarms(old: list[Record], new: list[Record]) -> bool:
    """A rank test of the plain times within each input, at the 5% that the goal allows."""
    excess = variance = 0.0
    for old_runs, new_runs in zip(by_input(old), by_input(new)):
        pairs = list(itertools.product(old_runs, new_runs))
        excess += sum(after["times"]["vanilla"] > before["times"]["vanilla"]
                      for before, after in pairs) - len(pairs) / 2
        variance += len(pairs) * (len(old_runs) + len(new_runs) + 1) / 12
    return statistics.NormalDist(0, math.sqrt(variance)).cdf(excess) >= 0.95


@dataclass
class Alarms:
    ours: bool
    plain_timing: bool


def try_build(study: Study, name: str, build: Path, stored: list[Record]) -> dict[str, Alarms]:
    """One campaign, judged by the runs that took turns with it and by those of long before."""
    both = study.run(name, study.compared, COMPARED_ROUNDS, "--selection", "full", "--baseline",
                     shlex.join(study.command(study.program)), build=build)
    old, new = ([run for run in both if run["baseline"] == side] for side in (True, False))
    return {
        "in turns": Alarms(study.regressed(name), plain_timing_alarms(old, new)),
        "stored baseline": Alarms(study.regressed("baseline", name),
                                  plain_timing_alarms(stored, new)),
    }


def show_score(study: Study, way: str, delayed: dict[str, Alarms], unchanged: list[Alarms]) -> None:
    def tally(trials: Collection[Alarms]) -> str:
        return (f"{sum(trial.ours for trial in trials)} of {len(trials)} "
                f"(plain timing: {sum(trial.plain_timing for trial in trials)})")

    missed = [name for name, trial in delayed.items() if not trial.ours]
    study.show(f"{way}: delays found", tally(delayed.values()), "95%", len(missed) <= 0.05 * TRIALS)
    study.show(f"{way}: false alarms", tally(unchanged), "5%",
               sum(trial.ours for trial in unchanged) <= 0.05 * TRIALS)
    if missed:
        study.show(f"{way}: missed", ", ".join(missed))


def added_share(study: Study, build: Path, rounds: int = 1) -> float:
    """What a build adds to the CPU time of the compared inputs, measured without perfsmith."""
    times = [cpu_seconds_together([study.program, build], [*study.script, *map(str, row)])
             for row in study.compared * rounds]
    return sum(changed for _, changed in times) / sum(original for original, _ in times) - 1


def steps_of_a_delay(study: Study, patcher: Patcher, site: tuple[int, int], calls: int) -> float:
    """Over all the compared inputs. A long delay is timed, for a short one drowns in noise."""
    patcher.write(study.folder / "delayed", site, CALIBRATION_STEPS / calls)
    share = added_share(study, study.folder / "delayed", rounds=4)
    return CALIBRATION_STEPS * DELAY / share


def bench_delays(study: Study) -> None:
    """Each delayed build and each unchanged one is a campaign of its own, after the baseline's."""
    stored = study.run("baseline", study.compared, COMPARED_ROUNDS, "--selection", "full")
    traces = [run["functions"] for run in study.full[:COMPARED_INPUTS]]
    traced = {function["name"] for function in study.selection["functions"]}
    patcher = Patcher(study.program)
    called = [name for name in traces[0] if all(name in trace for trace in traces)]
    sites = {name: site for name in called if (site := patcher.site(name, name in traced))}
    calls = {name: sum(trace[name]["calls"] for trace in traces) for name in sites}
    rarest = min(calls, key=lambda name: calls[name])
    steps = steps_of_a_delay(study, patcher, sites[rarest], calls[rarest])

    delayed, unchanged, added = {}, [], []
    drawn = study.generator.sample(sorted(sites), TRIALS)
    for number, name in enumerate(drawn):
        build = study.folder / "build"
        patcher.write(build, sites[name], steps / calls[name])
        added.append(100 * added_share(study, build))
        delayed[name] = try_build(study, f"delayed-{name}", build, stored)
        shutil.copy(study.program, build)
        unchanged.append(try_build(study, f"unchanged-{number}", build, stored))

    study.show("functions drawn from", f"{len(sites)} of {len(called)}; "
               f"{len(traced & set(drawn))} drawn are traced")
    study.show("percent that a delay added", str(estimate(added)))
    for way in unchanged[0]:
        show_score(study, way, {name: alarms[way] for name, alarms in delayed.items()},
                   [alarms[way] for alarms in unchanged])


def bench_program(name: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        study = Study(name, Path(folder))
        study.select()
        for part in (bench_model, bench_size, bench_overhead):
            part(study)
        if TRIALS:
            bench_delays(study)


if __name__ == "__main__":
    run_cases({"reader": bench_reader, "sqlite": partial(bench_program, "sqlite"),
               "lua": partial(bench_program, "lua")})
