"""pprof files against the real `go tool pprof`, and profiles from Go's own runtime."""
import gzip
import re
import subprocess

import pytest

from harness import ROOT, SUBJECTS, tool

FIXTURE = ROOT / "tests" / "fixtures" / "pprof" / "version-1.pb.gz"


def go(folder, *arguments):
    env = {"HOME": str(folder), "PATH": "/usr/bin:/bin", "CGO_ENABLED": "0"}
    return subprocess.run([tool("go"), *arguments], cwd=folder, env=env, check=True,
                          capture_output=True, text=True, errors="replace").stdout


def pprof_top(folder, path, unit, *options):
    """Each function's flat and cumulative value, as pprof gives them."""
    text = go(folder, "tool", "pprof", "-top", "-nodefraction=0", f"-unit={unit}", *options, path)
    text = re.sub(r" \((partial-)?inline\)", "", text)
    rows = re.findall(r"^ *(\d+)\w* +\S+% +\S+% +(\d+)\w* +\S+% +(.+)$", text, re.MULTILINE)
    assert rows, text
    return {name: (int(flat), int(total)) for flat, total, name in rows}


def our_top(perfsmith, path, event):
    return {row["name"]: (row["self"], row["total"])
            for row in perfsmith.json("report", path, "--inline")["rows"] if row["event"] == event}


def test_pprof_opens_a_recording(tmp_path):
    top = pprof_top(tmp_path, FIXTURE, "ns")
    assert (top["square"], top["work"], top["main"]) == ((3e6, 3e6), (0, 3e6), (0, 4e6))
    branches = pprof_top(tmp_path, FIXTURE, "count", "-sample_index=taken_branches")
    assert branches["square"] == (50, 50)


def test_pprof_opens_an_export(perfsmith, tmp_path):
    (tmp_path / "stacks").write_text("main;f<int>(char) 30\nmain;g 12\nmain 1\n")
    perfsmith("export", "stacks", "--to", "pprof", "-o", "out.pb.gz")
    assert pprof_top(tmp_path, "out.pb.gz", "count") == our_top(perfsmith, "stacks", "samples")


def test_a_recording_that_pprof_merged_keeps_its_metrics(perfsmith, tmp_path):
    go(tmp_path, "tool", "pprof", "-proto", "-output=merged", FIXTURE, FIXTURE)
    rows = perfsmith.json("report", "merged", "--by", "event")["rows"]
    assert {row["event"]: (row["samples"], row["self"]) for row in rows} == {
        "cpu-clock": (8, 8000000), "cycles": (None, 1800)}


@pytest.fixture(scope="module")
def go_profiles(tmp_path_factory):
    folder = tmp_path_factory.mktemp("go")
    go(folder, "run", SUBJECTS / "profiled.go")
    return folder


@pytest.mark.parametrize("name, event, unit", [("cpu", "cpu", "ns"), ("heap", "alloc_space", "B")])
def test_gos_profiles_give_pprofs_numbers(perfsmith, tmp_path, go_profiles, name, event, unit):
    path = go_profiles / f"{name}.pprof"
    expected = pprof_top(tmp_path, path, unit, f"-sample_index={event}")
    assert "main.work" in expected
    assert our_top(perfsmith, path, event) == expected
    (tmp_path / "plain").write_bytes(gzip.decompress(path.read_bytes()))
    assert our_top(perfsmith, "plain", event) == expected
