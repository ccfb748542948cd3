"""The perf.data reader, against real perf and against public recordings."""
import csv
import os
import re
import shutil
import subprocess
from collections import Counter

import pytest

from harness import PARANOID, build, shared, tool, wait_until

WORK = ["main", "40", "thread", "40", "fork", "40"]
FUNCTIONS = {"leaf", "main", "in_main", "in_thread", "in_child"}


@pytest.fixture(scope="module")
def spin(tmp_path_factory):
    if os.geteuid() != 0 and PARANOID > 2:
        pytest.skip("kernel.perf_event_paranoid forbids recording")
    return build(tmp_path_factory.mktemp("spin") / "spin", "spin.c", "-fno-omit-frame-pointer")


def perf(perfsmith, *words, **options):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
    return subprocess.run([tool("perf"), *map(str, words)], cwd=perfsmith.home, env=perfsmith.env,
                          stdin=subprocess.DEVNULL, check=True, **options).stdout


def record_words(*options):
    events = [] if "-e" in options else ["-e", "cpu-clock:u"]
    output = [] if "-o" in options else ["-o", "perf.data"]
    # Recent kernels refuse an ordinary user the kernel's part of a call chain.
    return ["record", "-N", "--no-bpf-event", "--user-callchains", *events, *output, *options]


def perf_totals(perfsmith, path, fields):
    """Samples and summed periods by the other fields, which perf prints after the period."""
    counts, periods = Counter(), Counter()
    text = perf(perfsmith, "script", "-f", "-i", path, "-G", "--no-itrace", "-F", fields)
    for line in text.decode(errors="replace").splitlines():
        period, rest = line.split(maxsplit=1)
        key = tuple(word for word in rest.split() if not re.fullmatch("[0-9a-f]+", word))
        counts[key] += 1
        periods[key] += int(period)
    return {key: (counts[key], periods[key]) for key in counts}


def assert_same_as_perf(perfsmith, spin, path="perf.data"):
    theirs = perf_totals(perfsmith, path, "period,event,ip,sym,dso")
    ours = {(row["event"] + ":", row["name"], f"({row['binary']})"): (row["samples"], row["self"])
            for row in perfsmith.json("report", path)["rows"] if row["samples"]}

    def in_subject(totals):
        return {key: value for key, value in totals.items()
                if key[-1] == f"({spin})" and key[1] in FUNCTIONS}
    assert any(key[1] == "leaf" for key in in_subject(ours))
    assert in_subject(ours) == in_subject(theirs)
    assert [sum(column) for column in zip(*ours.values())] == [
        sum(column) for column in zip(*theirs.values())]


@pytest.mark.parametrize("options", [
    [], ["-z"], ["--threads"], ["--threads", "-z"], ["-c", "500000"], ["--buildid-mmap"],
    ["-d", "--sample-cpu"], ["-e", "cpu-clock:u,page-faults:u"], ["--no-timestamp", "--per-thread"],
    ["-e", "{cpu-clock,task-clock,page-faults}:uS", "--no-inherit"],
], ids=" ".join)
def test_recordings_give_what_perf_gives(perfsmith, spin, options):
    perf(perfsmith, *record_words(*options), "--", spin, *WORK)
    assert_same_as_perf(perfsmith, spin)


def test_a_pipe_is_read_from_standard_input_or_with_perfs_messages_after_it(perfsmith, spin):
    stream = perf(perfsmith, *record_words("-o", "-"), "--", spin, *WORK)
    (perfsmith.home / "perf.data").write_bytes(stream)
    assert_same_as_perf(perfsmith, spin)
    chatter = b"[ perf record: Woken up 1 times to write data ]\n"
    done = perfsmith("report", "-", "--format", "csv", input=stream + chatter, text=False)
    assert done.stdout.decode() == perfsmith("report", "perf.data", "--format", "csv").stdout
    assert b"warning" not in done.stderr


@pytest.mark.parametrize("method", ["fp", "dwarf"])
def test_stacks_are_perfs(perfsmith, spin, method):
    perf(perfsmith, *record_words("--call-graph", method, "-F", "500"), "--", spin, *WORK)
    script = perf(perfsmith, "script", "--no-inline", "-F", "period,ip,sym").decode()
    theirs, ours = Counter(), Counter()
    for block in script.strip().split("\n\n"):
        period, *frames = [line.split()[-1] for line in block.splitlines()]
        theirs[tuple(frames[:2])] += int(period)
    for line in perfsmith("export", "perf.data", "--to", "folded").stdout.splitlines():
        stack, value = line.rsplit(" ", 1)
        ours[tuple(stack.split(";")[:-3:-1])] += int(value)
    for caller in ["in_main", "in_thread", "in_child"]:
        assert ours["leaf", caller] == theirs["leaf", caller] > 0


def test_totals_are_the_same_with_and_without_keeping_the_stacks(perfsmith, spin):
    perf(perfsmith, *record_words("-e", "cpu-clock:u,task-clock:u", "-g"), "--", spin, *WORK)
    shutil.copy(perfsmith.home / "perf.data", perfsmith.home / "again.data")
    rows = perfsmith.json("report", "perf.data")["rows"]
    assert rows == perfsmith.json("report", "perf.data", "--command", "*")["rows"]
    assert sum(row["name"] == "in_main" and row["total"] > row["self"] for row in rows) == 2
    twice = perfsmith.json("report", "perf.data", "again.data")["rows"]
    assert [row["total"] for row in twice] == [2 * row["total"] for row in rows]


def test_a_killed_perf_leaves_a_file_that_is_read_with_a_warning(perfsmith, spin):
    path = perfsmith.home / "perf.data"
    words = record_words("--call-graph", "dwarf", "-F", "1000", "-o", str(path))
    with subprocess.Popen([tool("perf"), *words, "--", spin, "main", "300", "wait", "0"],
                          env=perfsmith.env, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          stderr=subprocess.DEVNULL) as recorder:
        recorder.stdout.readline()
        wait_until(lambda: path.stat().st_size > 200_000, "perf has written samples")
        recorder.kill()
    done = perfsmith("export", path, "--to", "folded")
    assert "unfinished" in done.stderr
    assert ";main;in_main;leaf " in done.stdout


@pytest.mark.parametrize("folder", ["perf", "perf-zstd"])
def test_public_files_give_their_expected_totals(perfsmith, folder):
    with shared(f"{folder}/expected.tsv").open() as file:
        expected = list(csv.reader(file, delimiter="\t"))[1:]
    found = [[name, row["event"], str(row["samples"]), str(row["self"])]
             for name in {line[0] for line in expected}
             for row in perfsmith.json("report", shared(f"{folder}/{name}"), "--by",
                                       "event")["rows"]
             if row["event"] != "wall"]  # perf makes no event of switch records
    for row in expected:
        row[1] = re.sub(r"cpu_(?:core|atom)/(.*)/", r"\1", row[1])
    assert sorted(found) == sorted(expected)


@pytest.mark.parametrize("name", [
    "armv7-3.4", "branch-4.14", "callgraph_and_branch-3.8", "hw_and_sw-3.4", "hybrid_topology",
    "i686-3.4", "intel_pt-4.14", "lost_samples-4.4", "piped.target-3.8", "remmap-3.2",
])
def test_public_samples_fall_in_the_binaries_that_perf_finds(perfsmith, name):
    path = shared(f"perf/perf.data.{name}")
    theirs, ours = Counter(), Counter()
    for key, (count, _) in perf_totals(perfsmith, path, "period,ip,dso").items():
        theirs[" ".join(key)[1:-1]] += count
    for row in perfsmith.json("report", path, "--by", "binary")["rows"]:
        if row["event"] != "wall":
            ours[row["binary"]] += row["samples"]

    def files(counts):
        return {path: count for path, count in counts.items()
                if count and path.startswith("/") and not re.search(r"^/tmp/perf-|\.ko$", path)}
    assert files(ours) == files(theirs)
    assert ours.total() == theirs.total()


def test_the_events_of_a_hybrid_cpu_are_one(perfsmith):
    program = build(perfsmith.home / "spin", "spin.c")
    names = [b"cpu_atom/cycles/", b"cpu_core/cycles/"]
    subprocess.run([tool("perf"), "record", "-q", "-N", "-o", "raw",
                    "-e", f"cpu-clock/period=20000000,name={'A' * len(names[0])}/",
                    "-e", f"task-clock/period=1000000,name={'B' * len(names[1])}/",
                    program, "main", "80"], cwd=perfsmith.home, check=True)
    raw = (perfsmith.home / "raw").read_bytes()
    (perfsmith.home / "hybrid").write_bytes(
        raw.replace(b"A" * len(names[0]), names[0]).replace(b"B" * len(names[1]), names[1]))
    apart = perfsmith.json("report", "raw", "--by", "event")["rows"]
    together = perfsmith.json("report", "hybrid", "--by", "event")["rows"]
    assert len(apart) == 2
    assert [(row["name"].removesuffix(":u"), row["samples"]) for row in together] == [
        ("cycles", sum(row["samples"] for row in apart))]
