"""Wall time, from `record --wall` and from perf.data."""
import subprocess

import pytest

from harness import PARANOID, build, needs_root, tool
from test_record import pytestmark, waiting  # noqa: F401

CAUSES = {"sleeper": "sleep", "locker": "lock", "reader": "network", "worker": "running"}
STATES = ["running", "ready", "lock", "sleep", "disk", "network", "page_fault", "other"]


@pytest.fixture(scope="module")
def waits(tmp_path_factory):
    return build(tmp_path_factory.mktemp("waits") / "waits", "waits.c")


def states(perfsmith, *options, source="r.pprof"):
    rows = perfsmith.json("report", source, "--by", "state", *options)["rows"]
    return {row["name"].split()[0]: row for row in rows}


def planted(output):
    """By thread: the nanoseconds that it spent on its one thing, and that it lived."""
    lines = [line.split() for line in output.splitlines()]
    return {words[0]: [float(word) * 1e9 for word in words[1:]]
            for words in lines if words and words[0] in CAUSES}


def check_planted(perfsmith, output, source):
    found = states(perfsmith, source=source)
    assert planted(output).keys() == CAUSES.keys()
    for name, (spent, life) in planted(output).items():
        row = found[name]
        # A thread's CPU clock leaves out what a busy hypervisor takes from it.
        assert row[CAUSES[name]] <= (1.5 if name == "worker" else 1.05) * spent
        # A waiter's own clock runs on until it has a CPU again.
        assert row[CAUSES[name]] + (name != "worker") * row["ready"] >= 0.95 * spent
        assert sum(row[state] for state in STATES) == row["life"]
        # A thread cannot time its wait for its first turn on a CPU.
        assert life * 0.98 <= row["life"] <= life * 1.02 + row["ready"]
    folded = perfsmith("export", source, "-e", "wall", "--to", "folded").stdout
    for function, leaf in [("locker", "[blocked: lock]"), ("sleeper", "[blocked: sleep]")]:
        assert any(f";run_plant;{function};" in line and f";{leaf} " in line
                   for line in folded.splitlines())


@needs_root
def test_planted_waits_have_their_times_causes_and_stacks(perfsmith, waits):
    done = perfsmith("record", "--wall", "-o", "r.pprof", "--", waits, "planted")
    check_planted(perfsmith, done.stderr, "r.pprof")


@needs_root
def test_perf_data_with_switch_events_gives_the_same(perfsmith, waits):
    output = subprocess.check_output(
        [tool("perf"), "record", "-qNo", "perf.data", "--switch-events", "--call-graph", "dwarf",
         "-e", "cpu-clock/freq=199/", "-e", "context-switches/period=1/", waits, "planted"],
        cwd=perfsmith.home, env=perfsmith.env, text=True)
    check_planted(perfsmith, output, "perf.data")


def test_the_wait_for_a_cpu_after_a_wake_up_is_ready_time(perfsmith, waits):
    done = perfsmith("record", "--wall", "-o", "r.pprof", "--", waits, "crowded")
    asked, overslept = (float(word) * 1e9 for word in done.stderr.split("slept")[1].split()[:2])
    row = states(perfsmith)["waits"]
    assert overslept > 0.05 * asked
    assert row["ready"] > 0.6 * overslept
    assert 0.95 * asked < row["sleep"] + row["other"] < asked + 0.4 * overslept


@needs_root
def test_disk_waits_and_page_faults_are_told_apart(perfsmith, waits):
    perfsmith("record", "--wall", "-o", "r.pprof", "--", waits, "disk")
    (row,) = states(perfsmith).values()
    if row["life"] - row["running"] - row["ready"] < 1e5:
        pytest.skip("the temporary folder is not on a disk")
    assert row["disk"] > 0 and row["page_fault"] > 0


@needs_root
def test_a_high_switch_rate_is_sampled_and_still_adds_up(perfsmith, waits):
    done = perfsmith("record", "--wall", "-o", "r.pprof", "--", waits, "chatter")
    assert "lost" not in done.stderr
    rows = perfsmith.json("report", "r.pprof", "--by", "state")["rows"]
    assert sum(row["network"] for row in rows) > 3 * sum(row["other"] for row in rows)
    seconds = max(row["life"] for row in rows) / 1e9
    taken = perfsmith.json("report", "r.pprof", "--function", "*pipe_read*", "--by", "event")
    assert taken["rows"][0]["samples"] < 2500 + 2000 * seconds


def test_a_thread_that_never_wakes_is_there_and_can_be_left_out(perfsmith):
    with waiting(build(perfsmith.home / "spin", "spin.c"), "wait", 0) as subject:
        perfsmith("record", "--wall", "-o", "r.pprof", "-p", subject.pid, "--duration", "300ms")
    (row,) = states(perfsmith).values()
    assert row["life"] >= 0.29e9 and row["network"] + row["other"] > 0.5 * row["life"]
    if row["running"] == 0:
        assert states(perfsmith, "--no-idle") == {}


@needs_root
@pytest.mark.skipif(PARANOID != 2, reason="needs kernel.perf_event_paranoid at 2")
def test_an_ordinary_user_gets_the_times_and_the_setting(unprivileged):
    program = build(unprivileged.home / "waits", "waits.c")
    done = unprivileged("record", "--wall", "-o", "r.pprof", "--", program, "planted")
    assert "kernel.perf_event_paranoid=1" in done.stderr
    assert states(unprivileged)["locker"]["other"] == pytest.approx(
        planted(done.stderr)["locker"][0], rel=0.05)


@needs_root
def test_a_diff_shows_a_longer_sleep(perfsmith, waits):
    for name, milliseconds in [("before", 20), ("after", 300)]:
        perfsmith("record", "--wall", "-o", name, "--", waits, "spike", milliseconds)
    rows = perfsmith.json("diff", "before", "after", status=None)["rows"]
    (sleep,) = [row for row in rows if row["name"] == "[blocked: sleep]"]
    assert sleep["after"] - sleep["before"] > 0.35e9


def test_a_profile_without_wall_time_says_how_to_get_it(perfsmith):
    (perfsmith.home / "stacks").write_text("main 1\n")
    for options in (["--by", "state"], ["--no-idle"]):
        assert "record --wall" in perfsmith("report", "stacks", *options, status=1).stderr
    assert "neither" in perfsmith("record", "--wall", "--branches", "--", "true", status=2).stderr
