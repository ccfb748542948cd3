"""What rewriting gains on stripped files, beside BOLT with relocations, and what it costs."""
import json
import os
import random
import re
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import rewrite_subjects
from common import CACHE, PERFSMITH, figure, isolated, measure, run_cases
from rewrite_subjects import Subject
from timing import estimate


@dataclass
class Rewritten:
    path: Path
    attempt: dict[str, str]
    own_cpu: float
    own_peak_mb: float
    bolt_cpu: float
    bolt_peak_mb: float


@contextmanager
def open_folder() -> Iterator[Path]:
    """One that a subject can reach after it has changed its user."""
    with tempfile.TemporaryDirectory() as name:
        os.chmod(name, 0o755)
        yield Path(name)


def copy_alone(file: Path, name: str, folder: Path) -> Path:
    folder.mkdir()
    return Path(shutil.copy(file, folder / name))


def recording(subject: Subject) -> Path:
    path = CACHE / f"{subject.name}.branches"
    if not path.exists():
        with open_folder() as folder:
            command = subject.command(copy_alone(subject.file, subject.file.name, folder / "copy"),
                                      True)
            measure([
                PERFSMITH, "record", "--branches", "--burst-rate", "997", "-o", path, "--", "sh",
                "-c", "; ".join([command] * subject.training_runs)
            ], isolated(folder))
    return path


def peak_mb_alone(child: subprocess.Popen[bytes]) -> tuple[float, float]:
    """Its CPU seconds with its children's, and the peak of its own memory."""
    peak = 0
    while not (ended := os.wait4(child.pid, os.WNOHANG))[0]:
        if found := re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{child.pid}/status").read_text()):
            peak = int(found[1])
        time.sleep(0.01)
    child.returncode = ended[1]
    return ended[2].ru_utime + ended[2].ru_stime, peak / 1024


def rewrite(subject: Subject, file: Path, folder: Path) -> Rewritten:
    """All of `optimize --from`, with the store, and with BOLT under GNU time."""
    original = copy_alone(file, subject.file.name, folder)
    env = isolated(folder)
    checks = json.loads(measure([PERFSMITH, "doctor", "--format", "json"], env).stdout)["checks"]
    wrapper = folder / "bolt"
    wrapper.write_text(f"#!/bin/sh\nexec /usr/bin/time -f '%U %S %M' -o {folder}/usage "
                       f"{checks[0]['detail'].split(' at ')[1]} \"$@\"\n")
    wrapper.chmod(0o755)
    child = subprocess.Popen([
        PERFSMITH, "optimize", "--from",
        recording(subject), "--binary", original, "--bolt", wrapper, "-o", folder / "rewritten"
    ], env=env, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    cpu, peak = peak_mb_alone(child)
    attempt = json.loads(measure([PERFSMITH, "attempts", "1", "--format", "json"], env).stdout)
    if child.returncode != 0:
        raise RuntimeError(attempt["reason"])
    user, system, bolt_peak = map(float, (folder / "usage").read_text().split())
    return Rewritten(folder / "rewritten", attempt, cpu - user - system, peak, user + system,
                     bolt_peak / 1024)


def cpu_seconds_together(subject: Subject, files: Sequence[Path]) -> list[float]:
    """Fresh copies start at once on one core, to meet the same noise. Outputs must agree."""
    core = {random.choice(sorted(os.sched_getaffinity(0)))}
    order = random.sample(range(len(files)), len(files))
    with open_folder() as folder:
        commands = {
            index: subject.command(copy_alone(files[index], subject.file.name, folder / str(index)),
                                   False)
            for index in order
        }
        children = {index: subprocess.Popen(f"{commands[index]} >{folder}/{index}.out", shell=True,
                                            stderr=subprocess.DEVNULL,
                                            preexec_fn=lambda: os.sched_setaffinity(0, core))
                    for index in order}
        seconds = []
        for index, file in enumerate(files):
            _, children[index].returncode, usage = os.wait4(children[index].pid, 0)
            if children[index].returncode or (folder / f"{index}.out").read_bytes() != (
                    folder / "0.out").read_bytes():
                raise RuntimeError(f"{file} failed, or its output differs")
            seconds.append(usage.ru_utime + usage.ru_stime)
    return seconds


def speedups(subject: Subject, files: Sequence[Path]) -> list[list[float]]:
    """For each file, its speedup in percent in each round."""
    times = [cpu_seconds_together(subject, [subject.file, *files]) for _ in range(subject.rounds)]
    return [[(row[0] / row[index + 1] - 1) * 100 for row in times] for index in range(len(files))]


def show_shares(subject: Subject, ours: Rewritten) -> None:
    moved = ours.attempt["moved"]
    figure(f"{subject.name}: moved", moved.splitlines()[0])
    alarms = sum(map(float, re.findall(r"([\d.]+)% stayed: its copy failed", moved)))
    figure(f"{subject.name}: time that stays for the check", f"{alarms:.1f}%", "under 0.5%",
           alarms < 0.5)


def beside_bolt(subject: Subject) -> None:
    """The same profile and flags, for BOLT alone on the file with its symbols and relocations."""
    with open_folder() as folder:
        measure(["strip", "-o", folder / "bare", subject.file])
        stripped = rewrite(subject, folder / "bare", folder / "stripped")
        whole = rewrite(subject, subject.file, folder / "whole")
        measure([
            PERFSMITH, "export",
            recording(subject), "--to", "bolt", "--binary", subject.file, "-o", folder / "pairs"
        ], isolated(folder))
        alone = measure([
            folder / "whole" / "bolt", subject.file, "-o", folder / "alone", "-pa", "-p",
            folder / "pairs", *whole.attempt["bolt_flags"].split()
        ])
        *ours, bolts = speedups(subject, [stripped.path, whole.path, folder / "alone"])
    show_shares(subject, stripped)
    figure(f"{subject.name}: speedup by BOLT alone, %", str(estimate(bolts)))
    for form, gains in zip(("stripped", "with relocations"), ours):
        gap = estimate([mine - peer for mine, peer in zip(gains, bolts)])
        figure(f"{subject.name}: speedup, {form}, %", str(estimate(gains)))
        figure(f"{subject.name}: less BOLT's, points", str(gap), "at least -2", gap.mean >= -2)
    figure(f"{subject.name}: CPU time, all of it / BOLT alone",
           f"{stripped.own_cpu + stripped.bolt_cpu:.1f} s / {alone.cpu:.1f} s")
    figure(f"{subject.name}: peak memory, the same",
           f"{stripped.own_peak_mb + stripped.bolt_peak_mb:.0f} MB / {alone.peak_mb:.0f} MB")


def of_distribution(subject: Subject) -> None:
    with open_folder() as folder:
        ours = rewrite(subject, subject.file, folder / "ours")
        gains, = speedups(subject, [ours.path])
    show_shares(subject, ours)
    figure(f"{subject.name}: speedup, %", str(estimate(gains)))


def cost() -> None:
    subject = rewrite_subjects.cc1plus()
    with open_folder() as folder:
        runs = [rewrite(subject, subject.file, folder / str(run)) for run in range(3)]
    ours = sorted(runs, key=lambda run: run.own_cpu / run.bolt_cpu)[1]
    ratio = ours.own_cpu / ours.bolt_cpu
    figure("cc1plus: CPU time, ours / BOLT's",
           f"{ours.own_cpu:.1f} s / {ours.bolt_cpu:.1f} s = {ratio:.2f}", "under 0.25",
           ratio < 0.25)
    figure("cc1plus: peak memory, ours / BOLT's",
           f"{ours.own_peak_mb:.0f} MB / {ours.bolt_peak_mb:.0f} MB", "less",
           ours.own_peak_mb < ours.bolt_peak_mb)


def case(compare: Callable[[Subject], None],
         make: Callable[[], Subject]) -> tuple[str, Callable[[], None]]:
    return make.__name__, lambda: compare(make())


if __name__ == "__main__":
    run_cases(
        dict([
            *(case(beside_bolt, make)
              for make in (rewrite_subjects.sqlite, rewrite_subjects.lua, rewrite_subjects.clang)),
            *(case(of_distribution, make)
              for make in (rewrite_subjects.libsqlite3, rewrite_subjects.postgres,
                           rewrite_subjects.cc1plus, rewrite_subjects.gdb)),
            ("cost", cost),
        ]))
