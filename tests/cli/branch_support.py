"""Recording tests/subjects/branchy.h and its kin, whose branch profiles are known."""
import os
import platform
import re
import subprocess
from collections import Counter

import pytest

from harness import PARANOID, build

needs_look_ahead = pytest.mark.skipif(
    platform.machine() != "x86_64" or (os.geteuid() != 0 and PARANOID > 2),
    reason="needs x86-64 and leave to record")
MOST_STRAY_BURSTS = 3
OFTEN = ["--branches", "--burst-rate", 997, "-o", "r.pprof"]


def build_branchy(output, *flags, compiler=None):
    """With a canary in every function, so that no burst gets far without the FS base."""
    return build(output, "branchy.c", "-fstack-protector-all", *flags, compiler=compiler)


def record(perfsmith, *command, **options):
    """Returns what the recorder said."""
    return bursts_only(perfsmith("record", *OFTEN, "--", *command, **options).stderr)


def bursts_only(said):
    if "branches: LBR" in said:
        pytest.skip("this machine has LBR, so look-ahead is not used")
    return said


def ends(said):
    """How many bursts ended for each reason."""
    listed = re.search(r"bursts ended by: (.*)", said)
    assert listed, said
    return Counter({reason: int(count)
                    for reason, count in re.findall(r"(\w[\w ]*) (\d+)", listed[1])})


def calls(perfsmith, binary, source="r.pprof"):
    """How many of the recorded branches went to the start of each function."""
    symbols = subprocess.check_output(["nm", "--defined-only", binary], text=True).splitlines()
    names = {int(line.split()[0], 16): re.sub(r"^_ZL\d+(\w+)v$", r"\1", line.split()[2])
             for line in symbols}
    counts = Counter()
    for line in perfsmith("export", source, "--to", "bolt", "--binary", binary).stdout.splitlines():
        kind, _, target, count = line.split()[:4]
        if kind == "B" and int(target, 16) in names:
            counts[names[int(target, 16)]] += int(count)
    return counts


def assert_true_profile(perfsmith, binary, period=4, source="r.pprof"):
    """Without real-time priority, a thread may very rarely run on unnoticed."""
    counts = calls(perfsmith, binary, source)
    assert counts["rare"] > 300
    assert counts["common"] / counts["rare"] == pytest.approx(period - 1, rel=0.05)
    assert counts["never"] <= MOST_STRAY_BURSTS
    return counts
