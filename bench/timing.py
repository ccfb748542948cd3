"""Compares builds of one program without perfsmith's help, so that it checks perfsmith's claims."""
import math
import os
import random
import shutil
import statistics
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from common import Command


@dataclass
class Estimate:
    mean: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.mean:+.1f} ({self.low:+.1f} to {self.high:+.1f})"


def estimate(values: Sequence[float]) -> Estimate:
    """The mean with Student's 95% interval. The quantile's series is exact to 1% from 6 values."""
    freedom = len(values) - 1
    quantile = 1.96 + 2.372 / freedom + 2.823 / freedom**2 + 2.556 / freedom**3
    mean = statistics.fmean(values)
    reach = quantile * statistics.stdev(values) / math.sqrt(len(values))
    return Estimate(mean, mean - reach, mean + reach)


def cpu_seconds_together(programs: Sequence[Path], arguments: Command) -> list[float]:
    """Starts fresh copies of the programs at once on one core, so that all meet the same noise."""
    core = {random.choice(sorted(os.sched_getaffinity(0)))}
    with tempfile.TemporaryDirectory() as folder:
        order = random.sample(range(len(programs)), len(programs))
        copies = {index: shutil.copy(programs[index], Path(folder, str(index))) for index in order}
        children = {index: subprocess.Popen([copies[index], *arguments], stdout=subprocess.DEVNULL,
                                            preexec_fn=lambda: os.sched_setaffinity(0, core))
                    for index in order}
        seconds = []
        for index in range(len(programs)):
            _, status, usage = os.wait4(children[index].pid, 0)
            children[index].returncode = status
            if status != 0:
                raise RuntimeError(f"{programs[index]} failed")
            seconds.append(usage.ru_utime + usage.ru_stime)
    return seconds


def speedups(original: Path, candidates: Sequence[Path], arguments: Command,
             rounds: int) -> list[list[float]]:
    """For each candidate, its speedup in percent in each round."""
    times = [cpu_seconds_together([original, *candidates], arguments) for _ in range(rounds)]
    return [[(row[0] / row[index + 1] - 1) * 100 for row in times]
            for index in range(len(candidates))]
