"""JIT code in recordings and in perf.data, and jitmap: on real runtimes, and on made files."""
import contextlib
import os
import platform
import re
import shutil
import signal
import struct
import subprocess
from collections import Counter
from pathlib import Path

import pytest

from daemon_support import host  # noqa: F401
from harness import NOBODY, ROOT, SUBJECTS, build, needs_root, once, tool, wait_until
from made_recording import BASE, PID, Recording, output, weights

JIT = SUBJECTS / "jit"
LOG = ROOT / "tests" / "fixtures" / "jit" / "pypy.log"
CATEGORIES = "jit-backend-addr,jit-mem-looptoken-alloc"
MAP = """\
7f0000001000 29a0 PyPy JIT helpers
7f00000039a0 3bf größe (/my app/w.py:5)
7f0000003e40 1b3 bridge of größe (/my app/w.py:5)
7f0000004000 80 re RepeatOne at 32 [15, 4, ...
7f0000004080 40 PyPy loop -1
7f00000040c0 140 re RepeatOne at 32 [15, 4, ...
"""
SAVED_OTHERWISE = {
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "a terminal's colours": lambda text: "\033[1m\033[31m" + text.replace("\n", "\r\n\033[0m"),
    "no-break spaces": lambda text: text.replace(" ", "\xa0"),
    "junk": lambda text: text.replace("\n", "\nwarning: 12 things [x] \0\n\n" + "x" * 70000 + "\n"),
    "no final newline": lambda text: text.rstrip("\n"),
    "byte-order mark": lambda text: "\ufeff" + text,
    "blanks": lambda text: text.replace("\n", " \t\n  "),
}
on_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="needs x86-64")


def test_jitmap_writes_and_prints_a_map_without_overlaps(perfsmith):
    done = perfsmith("jitmap", "--log", LOG, "-o", "made.map")
    assert done.stdout == (perfsmith.home / "made.map").read_text() == MAP
    assert "reused the addresses of 1 of" in done.stderr
    assert perfsmith("jitmap", "-l", "-", "-o", "-", input=LOG.read_text()).stdout == MAP


@pytest.mark.parametrize("way", SAVED_OTHERWISE)
def test_a_log_or_map_that_is_saved_otherwise_gives_the_same(perfsmith, way):
    (perfsmith.home / "log").write_text(SAVED_OTHERWISE[way](LOG.read_text()))
    assert perfsmith("jitmap", "-l", "log", "-o", "-").stdout == MAP
    lines = f"{BASE:x} 10 f\n0x{BASE + 16:X}\t0x0 one byte\n{BASE + 32:x} 10 int A.last(int)\n"
    (perfsmith.home / f"perf-{PID}.map").write_text(SAVED_OTHERWISE[way](lines))
    recording = anonymous_recording()
    for offset in (15, 16, 17, 32):
        recording.sample(BASE + offset, offset)
    names = weights(perfsmith, recording.save(perfsmith.home / "perf.data"))
    assert {name: weight for name, weight in names.items() if weight != 17} == {
        "f": 15, "one byte": 16, "int A.last(int)": 32}


def test_a_cut_log_gives_what_it_has(perfsmith):
    text = LOG.read_text()
    (perfsmith.home / "log").write_text(text[:text.index("end: 0x7f0000003d5f") + 15])
    done = perfsmith("jitmap", "-l", "log", "-o", "-")
    assert done.stdout.endswith("7f00000039a0 240 größe (/my app/w.py:5)\n")
    assert done.stderr == ""


@pytest.mark.parametrize("words, status, message", [
    (["-l", "summary", "-o", "map"], 1, f"PYPYLOG={CATEGORIES}:"),
    (["-l", "missing", "-o", "map"], 1, "cannot open missing"),
    (["-l", ".", "-o", "map"], 1, "Is a directory"),
    (["-l", "summary"], 2, "-p"),
    (["-l", "summary", "-p", "../x"], 2, "--pid takes"),
    (["-l", "summary", "-o", "summary"], 2, "would replace the input"),
])
def test_jitmap_explains_mistakes(perfsmith, words, status, message):
    (perfsmith.home / "summary").write_text("[1] {jit-summary\nTracing: 1\n[2] jit-summary}\n")
    assert message in perfsmith("jitmap", *words, status=status).stderr
    assert not (perfsmith.home / "map").exists()


@contextlib.contextmanager
def running(*command, **options):
    """A process of our own, and the path of its map, which is removed afterwards."""
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True,
                          **options) as process:
        path = Path(f"/tmp/perf-{process.pid}.map")
        try:
            yield process, path
        finally:
            process.kill()
            path.unlink(missing_ok=True)


def test_jitmap_follows_no_planted_symlink(perfsmith):
    victim = perfsmith.home / "victim"
    victim.write_text("precious")
    with running("cat") as (process, path):
        path.unlink(missing_ok=True)
        path.symlink_to(victim)
        perfsmith("jitmap", "-l", LOG, "-p", process.pid)
        assert not path.is_symlink() and path.read_text() == MAP
    assert victim.read_text() == "precious"


def test_jitmap_follows_a_growing_log_until_its_process_ends(perfsmith):
    text, log = LOG.read_text(), perfsmith.home / "log"
    half = text.index("RepeatOne")
    log.write_text(text[:half])
    with running("cat") as (process, path):
        path.unlink(missing_ok=True)
        follower = perfsmith.start("jitmap", "-l", log, "-p", process.pid, "--follow")
        wait_until(path.exists, "the first map is written")
        assert path.read_text().splitlines() == MAP.splitlines()[:2]
        with log.open("a") as file:
            file.write(text[half:])
        process.stdin.close()
        assert follower.communicate(timeout=60)[0] == path.read_text() == MAP


def anonymous_recording(**options):
    recording = Recording(**options)
    recording.exec("node")
    recording.map("//anon", BASE, 4096)
    return recording


def jitdump(*records, order="<"):
    header = struct.pack(order + "6I2Q", 0x4a695444, 1, 40, 62, 0, PID, 0, 0)
    return header + b"".join(struct.pack(order + "IIQ", kind, 16 + len(body), time) + body
                             for kind, time, body in records)


def load(time, name, address=BASE, index=0, order="<"):
    code = b"\x90" * 15 + b"\xc3"
    return 0, time, (struct.pack(order + "IIQQQQ", PID, PID, address, address, len(code), index)
                     + name.encode() + b"\0" + code)


def record_dump(perfsmith, dump, samples, monotonic=True):
    """The dump is not at its recorded path but beside the recording, as after a copy."""
    (perfsmith.home / "jit-1.dump").write_bytes(dump)
    recording = anonymous_recording(monotonic=monotonic)
    recording.map("/elsewhere/jit-1.dump", BASE + 8192, 4096)
    recording.time = 150
    recording.fork(PID + 1)
    for recording.time, address, pid in samples:
        recording.sample(address, recording.time, pid)
    return recording.save(perfsmith.home / "perf.data")


@pytest.mark.parametrize("order", "<>")
def test_a_jitdump_names_by_time_through_moves_and_forks(perfsmith, order):
    move = 1, 300, struct.pack(order + "IIQQQQQ", PID, PID, 0, BASE, BASE + 64, 16, 2)
    dump = jitdump(load(100, "old", order=order), (9, 0, b"unknown"),
                   load(200, "new", index=2, order=order), move, order=order)
    samples = [(199, BASE, PID), (200, BASE, PID), (1000, BASE + 64, PID), (2000, BASE, PID + 1)]
    for tail in (b"", b"\xff" * 50, dump[40:70]):
        assert weights(perfsmith, record_dump(perfsmith, dump + tail, samples)) == {
            "old": 2199, "new": 1200}


def test_without_a_common_clock_the_newest_code_is_named_with_a_warning(perfsmith):
    dump = jitdump(load(100, "old"), load(200, "new"))
    recording = record_dump(perfsmith, dump, [(160, BASE, PID)], monotonic=False)
    assert list(weights(perfsmith, recording)) == ["new"]
    assert "-k mono" in perfsmith("report", recording).stderr


def test_a_jitdumps_lines_and_bytes_are_shown(perfsmith):
    entries = struct.pack("<QII", BASE, 7, 0) + b"a.wat\0" + struct.pack("<QII", BASE + 15, 9, 0)
    lines = 2, 90, struct.pack("<QQ", BASE, 2) + entries + b"\xff\0"
    recording = record_dump(perfsmith, jitdump(lines, load(100, "code")),
                            [(160, BASE + 14, PID), (170, BASE + 15, PID)])
    assert weights(perfsmith, recording, "--by", "line") == {"a.wat:7": 160, "a.wat:9": 170}
    assert re.search(r"51\.52%.*ret", perfsmith("annotate", recording, "code").stdout)


def test_a_missing_or_corrupt_file_is_explained(perfsmith):
    recording = record_dump(perfsmith, b"not a dump" * 9, [(160, BASE, PID)])
    messages = perfsmith("report", recording).stderr
    assert "jit-1.dump: it has no jitdump header" in messages and "--perf-basic-prof" in messages
    os.truncate(perfsmith.home / "jit-1.dump", 5 << 30)
    assert "limit of 4 GiB" in perfsmith("report", recording).stderr


def record(perfsmith, *words, **options):
    return perfsmith("record", "-o", "r.pprof", "--user-only", *words, **options)


def jit_samples(perfsmith, *options, source="r.pprof"):
    """The samples in JIT code by name, and under None those that have none."""
    found = Counter()
    for row in perfsmith.json("report", source, *options)["rows"]:
        if row["binary"] in ("[jit]", "[anon]"):
            found[row["name"] if row["binary"] == "[jit]" else None] += row["samples"]
    return +found


def folded(perfsmith):
    lines = perfsmith("export", "r.pprof", "--to", "folded").stdout.splitlines()
    return [line.rsplit(" ", 1)[0].split(";") for line in lines]


def perf(perfsmith, *words, **env):
    return subprocess.run([tool("perf"), *words], cwd=perfsmith.home, env={**perfsmith.env, **env},
                          check=True, capture_output=True, text=True).stdout


PERF_RECORD = ["record", "-q", "--no-bpf-event", "-N", "-e", "cpu-clock:u", "-F", "999",
               "-o", "perf.data"]


@once
@on_x86
def test_pypys_samples_are_named_by_their_time(perfsmith):
    record(perfsmith, "--", tool("pypy3"), "--jit", "loop_longevity=10", JIT / "phases.py",
           120, 500000, env={"PYPYLOG": f"{CATEGORIES}:log.%d"})
    log, = perfsmith.home.glob("log.*")
    assert "reused the addresses" in perfsmith("jitmap", "-l", log, "-o", "-").stderr
    traces = output(tool("go"), "tool", "pprof", "-traces", perfsmith.home / "r.pprof")
    phases = re.findall(r"comm: +(\S+)\n.*\n.*\n.* (phase_\d+) \(made", traces)
    assert len(phases) >= 20
    assert [pair for pair in phases if pair[0] != pair[1]] == []


@on_x86
def test_pypy_needs_no_set_up_and_is_followed_through_forks(unprivileged):
    script = shutil.copy(JIT / "forks.py", unprivileged.home)
    assert "warning" not in record(unprivileged, "--", tool("pypy3"), script).stderr
    for thread, other in (("child", "parent"), ("parent", "child")):
        samples = jit_samples(unprivileged, "--command", thread)
        names = {re.sub(r"bridge of | \(.*", "", name or "") for name in samples}
        assert {"inherited", f"{thread}s_own"} <= names and f"{other}s_own" not in names
        assert samples[None] <= 0.05 * samples.total()
    assert list(unprivileged.tmp.iterdir()) == []


@on_x86
def test_a_users_full_pypy_log_gives_lines_and_code(perfsmith):
    record(perfsmith, "--", tool("pypy3"), JIT / "phases.py", 1, 50000000,
           env={"PYPYLOG": "jit:full.log"})
    assert {"made.py:5", "made.py:8"} & set(jit_samples(perfsmith, "--by", "line"))
    listing = perfsmith("annotate", "r.pprof", "phase_0 *").stdout
    assert re.search(r"%.*: +(add|sub|mov|cmp)", listing)
    lines = perfsmith("jitmap", "-l", "full.log", "-o", "-").stdout
    assert lines.count(" bridge of phase_0 (made.py:4)") >= 1


@once
def test_a_pypylog_without_addresses_is_left_alone_and_explained(perfsmith):
    done = record(perfsmith, "--", tool("pypy3"), JIT / "phases.py", 1, 30000000,
                  env={"PYPYLOG": "jit-summary:summary.log"})
    assert CATEGORIES in done.stderr
    assert "Tracing" in (perfsmith.home / "summary.log").read_text()


@once
def test_real_perf_shows_the_names_of_jitmap(perfsmith):
    perf(perfsmith, *PERF_RECORD, tool("pypy3"), JIT / "phases.py", "1", "30000000",
         PYPYLOG=f"{CATEGORIES}:log.%d")
    pid = next(perfsmith.home.glob("log.*")).suffix[1:]
    try:
        perfsmith("jitmap", "-l", "log.%d", "-p", pid)
        assert "phase_0 (made.py:4)" in perf(perfsmith, "report", "--stdio", "-i", "perf.data")
        assert "phase_0 (made.py:4)" in jit_samples(perfsmith, source="perf.data")
    finally:
        Path(f"/tmp/perf-{pid}.map").unlink(missing_ok=True)


def assert_churn_is_named(samples):
    # node 18 gives no column.
    assert re.fullmatch(r"\w+:\*(churn)? .*hot.js:\d+(:\d+)?", samples.most_common(1)[0][0])
    assert samples[None] <= 0.05 * samples.total()


def test_node_gets_names_lines_and_code_and_leaves_no_files(perfsmith):
    before = set(os.listdir(perfsmith.home))
    done = record(perfsmith, "-g", "--", "sh", "-c", 'echo $$; exec "$0" "$1" 0.3', tool("node"),
                  JIT / "hot.js")
    assert set(os.listdir(perfsmith.home)) - before == {"r.pprof"}
    assert not Path(f"/tmp/perf-{done.stderr.split()[0]}.map").exists()
    samples = jit_samples(perfsmith)
    assert_churn_is_named(samples)
    assert jit_samples(perfsmith, "--by", "line").most_common(1)[0][0].endswith("hot.js:4")
    assert "total * 31" in perfsmith("annotate", "r.pprof", samples.most_common(1)[0][0]).stdout


@once
def test_a_node_that_a_signal_ends_keeps_its_names(perfsmith):
    record(perfsmith, "--", "sh", "-c", 'ulimit -S -c 0; ulimit -S -t 1; exec "$0" "$1" 9',
           tool("node"), JIT / "hot.js", status=128 + signal.SIGXCPU)
    assert_churn_is_named(jit_samples(perfsmith))


@once
def test_a_dump_that_the_user_asked_for_is_kept_and_no_switch_is_set_on_request(perfsmith):
    record(perfsmith, "--", tool("node"), "--perf-prof", "-e", "0")
    dump, = perfsmith.home.glob("jit-*.dump")
    Path(f"/tmp/perf-{dump.stem[4:]}.map").unlink()
    done = record(perfsmith, "--no-jit-switches", "--", "node", JIT / "hot.js", 0.2)
    assert "--perf-basic-prof" in done.stderr
    assert set(jit_samples(perfsmith)) == {None}


@once
def test_perf_data_of_node_needs_no_inject(perfsmith):
    perf(perfsmith, *PERF_RECORD, "-k", "mono", tool("node"), "--perf-prof", JIT / "hot.js", "0.3")
    assert_churn_is_named(jit_samples(perfsmith, source="perf.data"))


@once
def test_java_is_named_from_the_map_that_it_writes_at_exit(perfsmith):
    subprocess.run([tool("javac"), "-d", perfsmith.home, JIT / "Hot.java"], check=True)
    record(perfsmith, "-g", "--", "java", "-cp", ".", "Hot", 0.6)
    samples = jit_samples(perfsmith)
    assert samples.most_common(1)[0][0] == "int Hot.fib(int)"
    assert samples[None] <= 0.05 * samples.total()
    assert any(stack.count("int Hot.fib(int)") > 3 for stack in folded(perfsmith))


@pytest.mark.parametrize("version", ["3.12", "3.13", "3.14"])
def test_cpythons_functions_are_in_dwarf_stacks(perfsmith, version):
    python = shutil.which(f"python{version}")
    has_stubs = "import sysconfig; exit(not sysconfig.get_config_var('PY_HAVE_PERF_TRAMPOLINE'))"
    if not python or subprocess.run([python, "-c", has_stubs]).returncode != 0:
        pytest.skip(f"there is no python{version} with -X perf on PATH")
    record(perfsmith, "--call-graph", "dwarf", "--", python, JIT / "phases.py", 1, 2000000)
    done = record(perfsmith, "-o", "idle.pprof", "-g", "--", python, "-c",
                  "import os; print(os.getpid())")
    assert not Path(f"/tmp/perf-{done.stderr.split()[0]}.map").exists()
    assert any(re.search(r"Py_RunMain;.*py::<module>:.*;py::phase_0:made.py;", ";".join(stack))
               for stack in folded(perfsmith))


@pytest.fixture
def tiny_jit(unprivileged):
    return build(unprivileged.home / "tiny_jit", "jit/tiny_jit.c")


def compile_and_run(process, name):
    process.stdin.write(name + "\n")
    process.stdin.flush()
    return process.stdout.readline()


@contextlib.contextmanager
def recording_of(perfsmith, pid):
    recorder = perfsmith.start("record", "-o", "r.pprof", "--user-only", "-p", pid)
    assert "Recording" in recorder.stderr.readline()
    messages = []
    try:
        yield messages
    finally:
        recorder.send_signal(signal.SIGINT)
        messages.append(recorder.communicate(timeout=60)[1])
    assert recorder.returncode == 0, messages


@on_x86
@needs_root
@pytest.mark.parametrize("fault, message", [
    (None, "Recorded"), ("owner", "belongs to user 0"), ("age", "earlier process"),
    ("symlink", "not a regular file"), ("fifo", "not a regular file")])
def test_only_a_map_that_is_the_processs_own_is_trusted(perfsmith, tiny_jit, fault, message):
    with running(tiny_jit, user=NOBODY) as (process, path):
        compile_and_run(process, "warm")
        with recording_of(perfsmith, process.pid) as messages:
            compile_and_run(process, "loop")
            if fault == "owner":
                os.chown(path, 0, 0)
            elif fault == "age":
                os.utime(path, (0, 0))
            elif fault:
                shutil.move(path, perfsmith.home / "real.map")
                os.chown(perfsmith.home / "real.map", NOBODY, NOBODY)
                os.mkfifo(path) if fault == "fifo" else path.symlink_to(perfsmith.home / "real.map")
    assert message in messages[0]
    assert set(jit_samples(perfsmith)) == {None if fault else "loop"}


@on_x86
@needs_root
def test_a_process_in_other_namespaces_is_named_after_they_have_ended(perfsmith, tiny_jit):
    if subprocess.run(["unshare", "-pmf", "true"]).returncode != 0:
        pytest.skip("cannot make namespaces")
    # It is opened first, because the new /tmp hides it.
    script = 'exec 3<"$0"; mount -t tmpfs none /tmp; exec /proc/self/fd/3'
    with running("unshare", "-pmf", "--kill-child", "sh", "-c", script, tiny_jit) as (outer, _):
        assert compile_and_run(outer, "warm") == "1\n"
        inner = Path(f"/proc/{outer.pid}/task/{outer.pid}/children").read_text().strip()
        recorder = perfsmith.start("record", "-o", "r.pprof", "--user-only", "-p", inner)
        assert "Recording" in recorder.stderr.readline()

        def holds_its_tmp():
            compile_and_run(outer, "boxed")
            held = Path(f"/proc/{recorder.pid}/fd").iterdir()
            return any((link / "perf-1.map").exists() for link in held)
        wait_until(holds_its_tmp, "the recorder has seen a sample")
        outer.stdin.close()
        recorder.communicate(timeout=60)
    assert set(jit_samples(perfsmith)) == {"boxed"}


@on_x86
def test_the_daemon_names_each_window_by_the_code_of_its_time(host, tiny_jit):  # noqa: F811
    host.cgroup.mkdir()
    host.configure()
    host.start()
    with running(tiny_jit, user=NOBODY) as (process, _):
        (host.cgroup / "cgroup.procs").write_text(str(process.pid))
        for name in ("earlier", "later"):
            def is_stored():
                compile_and_run(process, name)
                done = host.perfsmith("report", "--since", "1h", status=None)
                return re.search(rf"\[jit\] +{name}", done.stdout)
            host.wait(is_stored, f"the store has the {name} loop")
        host.stop()
    assert {"earlier", "later"} <= set(jit_samples(host.perfsmith, "1h", source="--since"))


def test_node_and_its_workers_see_no_file_of_ours_in_their_folder(perfsmith):
    folder = perfsmith.home / "package"
    folder.mkdir()
    listing = "console.log(`saw ${require('fs').readdirSync('.').length} files`)"
    script = f"{listing}; new (require('worker_threads').Worker)({listing!r}, {{eval: true}})"
    done = perfsmith("record", "-o", "../r.pprof", "--", tool("node"), "-e", script, cwd=folder)
    assert done.stderr.count("saw 0 files") == 2 and os.listdir(perfsmith.tmp) == []


def test_a_node_that_starts_after_the_recording_still_runs(perfsmith):
    later = 'while [ ! -e go ]; do sleep 0.02; done; "$0" -p process.pid > pid; touch ended'
    record(perfsmith, "--", "sh", "-c", f"({later}) > /dev/null 2>&1 &", tool("node"))
    (perfsmith.home / "go").touch()
    wait_until((perfsmith.home / "ended").exists, "node has ended")
    pid = int((perfsmith.home / "pid").read_text())
    Path(f"/tmp/perf-{pid}.map").unlink()
