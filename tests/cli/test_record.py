"""perfsmith record, against the real kernel."""
import contextlib
import errno
import os
import re
import shlex
import shutil
import signal
import subprocess
import uuid
from collections import Counter
from pathlib import Path

import pytest

from harness import NOBODY, PARANOID, PERFSMITH, Perfsmith, build, needs_root, wait_until

pytestmark = pytest.mark.skipif(os.geteuid() != 0 and PARANOID > 2,
                                reason="kernel.perf_event_paranoid forbids recording")
by_cpu_clock = pytest.mark.skipif(any(Path("/sys/bus/event_source/devices").glob("cpu*")),
                                  reason="with a PMU, the event is cycles and not time")


@pytest.fixture
def cgroup():
    """Makes cgroups beneath one of our own, and returns their folders and their paths."""
    mounts = [line.split()[4] for line in open("/proc/self/mountinfo") if " - cgroup2 " in line]
    if not mounts or not os.access(mounts[0], os.W_OK) or "perf_event" in Path(
            "/proc/self/cgroup").read_text():
        pytest.skip("needs a writable cgroup2 with the perf_event controller")
    top = Path(mounts[0], f"perfsmith-test-{uuid.uuid4().hex}")

    def make(name):
        (top / name).mkdir(parents=True)
        return top / name, f"/{top.name}/{name}"
    yield make
    for folder, _, _ in os.walk(top, topdown=False):
        os.rmdir(folder)


def samples(perfsmith, *options, source="r.pprof"):
    counts = Counter()
    for row in perfsmith.json("report", source, *options)["rows"]:
        counts[row["name"]] += row["samples"]
    return counts


def stacks(perfsmith):
    lines = perfsmith("export", "r.pprof", "--to", "folded").stdout.splitlines()
    return [line.rsplit(" ", 1)[0] for line in lines]


@contextlib.contextmanager
def waiting(*command):
    """A subject that has reached its `wait` step; closing its input lets it go on."""
    with subprocess.Popen(list(map(str, command)), stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE) as subject:
        try:
            assert subject.stdout.readline() == b"ready\n"
            yield subject
        finally:
            subject.kill()


@contextlib.contextmanager
def recording(perfsmith, *options):
    with perfsmith.start("record", "-o", "r.pprof", *options) as recorder:
        try:
            assert "Recording" in recorder.stderr.readline()
            yield recorder
            assert recorder.wait(60) == 0, recorder.stderr.read()
        finally:
            recorder.kill()


def test_a_command_its_threads_and_its_children_are_recorded(perfsmith, spin):
    done = perfsmith("record", "-g", "-o", "r.pprof", "--", "sh", "-c",
                     f"echo hello; {spin} main 100 thread 100 fork 100 exit 7", status=7)
    assert done.stdout == "perfsmith report r.pprof\n"
    assert "hello" in done.stderr
    for caller in ["main;in_main", "in_thread", "main;in_child"]:
        assert any(stack.endswith(f"{caller};leaf") for stack in stacks(perfsmith))
    assert samples(perfsmith, "--thread", "spin-worker")["leaf"] > 20
    assert samples(perfsmith).most_common(1)[0][0] == "leaf"


def test_the_store_is_the_default_and_the_printed_command_shows_the_result(perfsmith, spin):
    copy = shutil.copy(spin, perfsmith.home)
    words = shlex.split(perfsmith("record", "--store", "my store", "--", copy, "main", 50).stdout)
    os.unlink(copy)
    assert words[:2] == ["perfsmith", "report"]
    assert "leaf" in perfsmith(*words[1:]).stdout
    assert perfsmith.json("annotate", words[2], "leaf", *words[3:])["functions"][0]["instructions"]


def test_dwarf_stacks_need_no_frame_pointers(perfsmith):
    subject = build(perfsmith.home / "bare", "spin.c", "-fomit-frame-pointer")
    perfsmith("record", "--call-graph", "dwarf", "-F", 500, "-o", "r.pprof", "--", subject,
              "main", 100)
    in_leaf = [stack for stack in stacks(perfsmith) if stack.endswith(";leaf")]
    assert in_leaf
    assert all(s.startswith("_start;") and s.endswith(";main;in_main;leaf") for s in in_leaf)


@pytest.mark.skipif(PARANOID > 2, reason="kernel.perf_event_paranoid forbids it")
def test_an_ordinary_user_records_their_own_command(unprivileged, spin):
    copy = shutil.copy(spin, unprivileged.home)
    unprivileged("record", "--call-graph", "dwarf", "-o", "r.pprof", "--", copy, "main", 60)
    assert samples(unprivileged)["leaf"] > 10


@needs_root
@pytest.mark.skipif(PARANOID not in (1, 2), reason="needs kernel.perf_event_paranoid 1 or 2")
def test_an_ordinary_user_is_told_what_more_takes(unprivileged, spin, cgroup):
    done = unprivileged("record", "--cgroup", cgroup("a")[0], status=125)
    assert "sysctl kernel.perf_event_paranoid=0" in done.stderr
    with waiting(spin, "wait", 0) as subject:
        assert "another user's" in unprivileged("record", "-p", subject.pid, status=125).stderr


@pytest.mark.parametrize("code", [errno.EACCES, errno.EPERM, errno.ENOSYS])
def test_a_refusal_names_the_setting_and_runs_nothing(tmp_path, code):
    denied = Perfsmith(tmp_path, program=build(tmp_path / "deny", "deny_syscall.c"))
    done = denied(f"perf_event_open={code}", PERFSMITH, "record", "--", "touch", "ran", status=125)
    assert "kernel.perf_event_paranoid" in done.stderr
    assert not (tmp_path / "ran").exists()


def test_running_processes_are_recorded_with_old_and_new_threads(perfsmith, spin):
    with (waiting(spin, "idle_thread", 60, "wait", 0, "fork", 60) as first,
          waiting(spin, "wait", 0, "main", 60) as second,
          recording(perfsmith, "-g", "-p", f"{first.pid},{second.pid}")):
        first.stdin.close()
        second.stdin.close()
    for function in ["in_thread", "in_child", "in_main"]:
        assert samples(perfsmith, "--function", function)["leaf"] > 10


@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_a_binary_that_was_upgraded_while_it_ran_keeps_its_names(perfsmith, build_id):
    path = build(perfsmith.home / "server", "spin.c", f"-Wl,--build-id={build_id}")
    with waiting(path, "wait", 0, "main", 100, "wait", 0) as subject:
        build(perfsmith.home / "new", "spin.c", "-Dleaf=wrong", "-O1").rename(path)
        with recording(perfsmith, "-p", subject.pid) as recorder:
            os.write(subject.stdin.fileno(), b"x")
            subject.stdout.readline()
            recorder.send_signal(signal.SIGINT)
    top = perfsmith.json("report", "r.pprof")["rows"][0]
    assert (top["name"], top["binary"]) == ("leaf", str(path))


@needs_root
def test_a_binary_in_a_container_is_named_after_the_container_has_ended(perfsmith, spin):
    inside = perfsmith.home / "inside"
    inside.mkdir()
    script = f"mount -t tmpfs none {inside} && cp {spin} {inside} && exec {inside}/spin wait 0 "
    with (waiting("unshare", "-m", "sh", "-c", script + "main 100 wait 0") as subject,
          recording(perfsmith, "-p", subject.pid) as recorder):
        os.write(subject.stdin.fileno(), b"x")
        subject.stdout.readline()
        maps = Path(f"/proc/{recorder.pid}/maps")
        wait_until(lambda: f"{inside}/spin" in maps.read_text(), "the recorder holds the binary")
        subject.stdin.close()
    assert not (inside / "spin").exists()
    assert samples(perfsmith)["leaf"] > 20


@needs_root
def test_cgroups_are_labelled_and_others_left_out(perfsmith, spin, cgroup):
    (a, a_path), (inner, inner_path), (b, b_path) = map(cgroup, ["a", "a/inner", "b"])
    with (waiting(spin, "wait", 0, "main", 60, "wait", 0) as before,
          waiting(spin, "wait", 0, "thread", 60, "wait", 0) as moved,
          waiting(spin, "wait", 0, "fork", 60, "wait", 0) as outside):
        (inner / "cgroup.procs").write_text(str(before.pid))
        with recording(perfsmith, "-g", "--cgroup", inner, "--cgroup", a,
                       "--cgroup", b_path) as recorder:
            (b / "cgroup.procs").write_text(str(moved.pid))
            for subject in before, moved, outside:
                os.write(subject.stdin.fileno(), b"x")
                subject.stdout.readline()
            recorder.terminate()
    assert samples(perfsmith, "--cgroup", inner_path, "--function", "in_main")["leaf"] > 10
    assert samples(perfsmith, "--cgroup", b_path, "--function", "in_thread")["leaf"] > 10
    assert not any("in_child" in stack for stack in stacks(perfsmith))


def test_lost_samples_are_reported(perfsmith, spin):
    with (waiting(spin, "wait", 0, "main", 600) as subject,
          recording(perfsmith, "--call-graph", "dwarf", "-F", 4000, "-p", subject.pid) as recorder):
        waits_in = Path(f"/proc/{recorder.pid}/wchan")
        wait_until(lambda: "poll" in waits_in.read_text(), "sampling has begun on every CPU")
        recorder.send_signal(signal.SIGSTOP)
        os.write(subject.stdin.fileno(), b"x")
        subject.stdin.close()
        subject.wait()
        recorder.send_signal(signal.SIGCONT)
        assert "samples were lost" in recorder.stderr.read()


def test_the_duration_ends_the_command(perfsmith):
    perfsmith("record", "--duration", "100ms", "-o", "r.pprof", "--", "sleep", 600, timeout=60)
    assert (perfsmith.home / "r.pprof").exists()


def test_a_signal_reaches_the_command_and_the_recording_is_kept(perfsmith, spin):
    with perfsmith.start("record", "-o", "r.pprof", "--", spin, "main", 50, "wait", 0,
                         stdin=subprocess.PIPE) as recorder:
        assert recorder.stderr.readline() == "ready\n"
        recorder.terminate()
        assert recorder.wait(60) == 128 + signal.SIGTERM
    assert samples(perfsmith)["leaf"] > 10


def test_a_recording_that_cannot_be_written_is_kept_elsewhere(perfsmith, spin):
    (perfsmith.home / "out").mkdir()
    done = perfsmith("record", "-o", "out/r.pprof", "--", "sh", "-c",
                     f"rmdir out; {spin} main 50", status=125)
    [rescued] = perfsmith.tmp.iterdir()
    assert str(rescued) in done.stderr
    assert samples(perfsmith, source=rescued)["leaf"] > 10


@pytest.mark.parametrize("words, status, message", [
    ([], 2, "say what to record"),
    (["-p", "1", "--", "true"], 2, "only one of"),
    (["-F", "fast", "--", "true"], 2, "--frequency takes"),
    (["-p", "12x"], 2, "--pid takes"),
    (["--call-graph", "magic", "--", "true"], 2, "fp or dwarf"),
    (["--duration", "0", "--", "true"], 2, "--duration"),
    (["-p", "2147483647"], 125, "no process 2147483647"),
    (["--cgroup", "/no/such/group"], 125, "cgroup"),
    (["--", "no-such-program"], 125, "cannot run no-such-program"),
    (["-o", "missing/r.pprof", "--", "touch", "ran"], 125, "missing"),
])
def test_mistakes_are_explained(perfsmith, words, status, message):
    assert message in perfsmith("record", *words, status=status).stderr
    assert not (perfsmith.home / "ran").exists()


@pytest.fixture(scope="module")
def short_tasks(tmp_path_factory):
    return build(tmp_path_factory.mktemp("short") / "short_tasks", "short_tasks.c", "-g")


def seconds(perfsmith, column="self"):
    times = Counter()
    for row in perfsmith.json("report", "r.pprof")["rows"]:
        times[row["name"]] += row[column] / 1e9
    return times


def cpu_seconds(output):
    return float(re.search(r"^CPU (\S+)", output, re.MULTILINE)[1])


@by_cpu_clock
@pytest.mark.parametrize("kind", ["threads", "processes"])
def test_tasks_shorter_than_a_period_are_sampled(perfsmith, short_tasks, cgroup, kind):
    done = perfsmith("record", "-o", "r.pprof", "--", short_tasks, kind)
    times = seconds(perfsmith)
    assert times["serve"] > 1.5 * times["start_up"] > 0
    assert sum(times.values()) > 0.9 * cpu_seconds(done.stderr)


@by_cpu_clock
def test_short_threads_of_a_service_are_sampled_and_strangers_are_not(perfsmith, short_tasks, spin,
                                                                      cgroup):
    procs = cgroup("service")[0] / "cgroup.procs"
    with waiting(short_tasks, "threads", "wait") as subject:
        procs.write_text(str(subject.pid))
        with recording(perfsmith, "-p", subject.pid):
            subprocess.run(["sh", "-c", f"echo $$ > {procs}; exec {spin} main 100"], check=True)
            subject.stdin.close()
            subject.wait()
    times = seconds(perfsmith)
    assert times["serve"] > 1.5 * times["start_up"] > 0
    assert "leaf" not in times


def test_a_command_that_leaves_its_cgroup_is_followed(perfsmith, spin, cgroup):
    elsewhere = cgroup("elsewhere")[0]
    perfsmith("record", "-o", "r.pprof", "--", "sh", "-c",
              f"echo $$ > {elsewhere}/cgroup.procs; exec {spin} main 600")
    assert samples(perfsmith)["leaf"] > 250


def test_what_outlives_the_command_is_back_in_its_cgroup(perfsmith, cgroup):
    folder, path = cgroup("caller")
    done = perfsmith("record", "-o", "r.pprof", "--", "sh", "-c", "sleep 60 >&- 2>&- & echo $!",
                     preexec_fn=lambda: (folder / "cgroup.procs").write_text("0"))
    survivor = int(done.stderr.split()[0])
    try:
        assert f"0::{path}\n" in Path(f"/proc/{survivor}/cgroup").read_text()
        assert not list(folder.glob("*/cgroup.procs"))
    finally:
        os.kill(survivor, signal.SIGKILL)
        wait_until(lambda: not (folder / "cgroup.procs").read_text(), "the survivor has ended")


@by_cpu_clock
@pytest.mark.skipif(PARANOID not in (1, 2), reason="needs kernel.perf_event_paranoid 1 or 2")
def test_what_an_ordinary_user_cannot_sample_has_a_row(unprivileged, short_tasks):
    copy = shutil.copy(short_tasks, unprivileged.home)
    done = unprivileged("record", "-o", "r.pprof", "--", copy, "threads")
    times = seconds(unprivileged)
    assert times["[not sampled]"] > 0.1
    assert sum(times.values()) >= cpu_seconds(done.stderr)
    assert "less than a sampling period" in done.stderr


def set_uid_copy(program, folder, owner):
    copy = shutil.copy(program, folder)
    os.chown(copy, owner, owner)
    os.chmod(copy, 0o4755)
    if os.statvfs(copy).f_flag & os.ST_NOSUID:
        pytest.skip("the scratch folder is mounted nosuid")
    return copy


@needs_root
def test_root_samples_a_set_uid_program(perfsmith, spin, cgroup):
    perfsmith("record", "-o", "r.pprof", "--", set_uid_copy(spin, perfsmith.home, NOBODY),
              "main", 100)
    assert samples(perfsmith)["leaf"] > 50


@needs_root
@by_cpu_clock
@pytest.mark.skipif(PARANOID > 2, reason="kernel.perf_event_paranoid forbids it")
def test_a_set_uid_program_is_not_called_idle(unprivileged, spin):
    copy = set_uid_copy(spin, unprivileged.home, NOBODY - 1)
    done = unprivileged("record", "-o", "r.pprof", "--", copy, "main", 600)
    assert "set-uid" in done.stderr and "hardly" not in done.stderr
    assert seconds(unprivileged)["[not sampled]"] >= 0.6


def test_cut_stacks_are_shown_as_such_and_a_larger_copy_mends_them(perfsmith, short_tasks):
    def record(method):
        done = perfsmith("record", "--call-graph", method, "-F", 200, "-o", "r.pprof", "--",
                         short_tasks, "deep")
        return done.stderr, {stack.split(";")[0] for stack in stacks(perfsmith)
                             if stack.endswith("serve")}
    messages, roots = record("dwarf")
    assert "cut short" in messages and roots == {"[cut stack]"}
    messages, roots = record("dwarf,64K")
    assert "cut short" not in messages and roots == {"_start"}
