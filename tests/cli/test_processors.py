"""Counters, branch records and CPUs that this machine lacks, feigned by a preloaded library."""
import os
import platform
import re
import resource
import subprocess

import pytest

from harness import NOBODY, PARANOID, build, needs_root
from test_record import pytestmark, samples, set_uid_copy  # noqa: F401

needs_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="the stand-in is for x86-64")


def feign(perfsmith, words, files=None):
    """Every later run meets the machine that tests/subjects/fake_machine.c makes of the words."""
    for path, text in (files or {}).items():
        (perfsmith.home / path).parent.mkdir(parents=True, exist_ok=True)
        (perfsmith.home / path).write_text(f"{text}\n")
    library = build(perfsmith.home / "fake.so", "fake_machine.c", "-shared", "-fPIC")
    perfsmith.env.update(LD_PRELOAD=str(library), FAKE_MACHINE=words, FAKE_ROOT=str(perfsmith.home))
    perfsmith.env["ASAN_OPTIONS"] += ":verify_asan_link_order=0"


def record(perfsmith, *words, **options):
    return perfsmith("record", "-o", "r.pprof", *words, **options)


def events(perfsmith, *source):
    rows = perfsmith.json("report", *(source or ["r.pprof"]), "--by", "event")["rows"]
    return {row["name"]: row["self"] for row in rows}


@needs_root
def test_many_cpus_fit_and_the_command_keeps_its_limit(perfsmith, spin):
    """An ordinary user may lock memory only for the CPUs that there really are."""
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    if hard < 4096:
        pytest.skip("the hard limit on open files is too low")
    feign(perfsmith, "", {"sys/devices/system/cpu/online": "0-299"})

    def run(limits, status):
        return record(perfsmith, "--", "sh", "-c", f"ulimit -n; {spin} main 100", status=status,
                      preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, limits)).stderr
    assert run((512, hard), 0).startswith("512\n")
    assert samples(perfsmith)["leaf"] > 50
    assert "ulimit -Hn" in run((512, 512), 125)


@pytest.mark.parametrize("machine, event", [("pmu", "cycles"), ("pmu dead", "cpu-clock"),
                                            ("pmu mute", "cpu-clock"), ("", "cpu-clock")])
def test_counters_are_used_only_if_they_give_samples(perfsmith, spin, machine, event):
    feign(perfsmith, machine)
    record(perfsmith, "--", spin, "main", 100)
    assert list(events(perfsmith)) == [event] and samples(perfsmith)["leaf"] > 50
    asked = record(perfsmith, "-e", "instructions", "--", "true",
                   status=0 if event == "cycles" else 125)
    assert ("give no samples" in asked.stderr) == (" " in machine)


@pytest.mark.parametrize("typed, event", [
    ("cpu-clock", "cpu-clock"), ("task-clock:u", "task-clock"), ("CPU-Cycles", "cycles"),
    ("branch-misses:uk", "branch-misses"), ("llc-load-misses", "LLC-load-misses")])
def test_an_event_is_chosen_by_perfs_name(perfsmith, spin, typed, event):
    feign(perfsmith, "pmu")
    record(perfsmith, "-e", typed, "--", spin, "main", 50)
    assert list(events(perfsmith)) == [event] and samples(perfsmith)["leaf"] > 20


def test_page_faults_add_up_to_the_kernels_count(perfsmith):
    script = ("import mmap, resource\n"
              "memory = mmap.mmap(-1, 1 << 27)\n"
              "memory[::4096] = bytes(1 << 15)\n"
              "print(resource.getrusage(0).ru_minflt)")
    done = record(perfsmith, "-e", "faults", "--", "/usr/bin/python3", "-c", script)
    assert events(perfsmith) == {"page-faults": pytest.approx(int(done.stderr.split()[0]), rel=0.2)}


@pytest.mark.parametrize("words, message", [
    ("-e cykles", "there is no event 'cykles'"), ("-e cycles:pp", "only :u or :k"),
    ("-e cycles,cs", "one event"), ("-e cycles -e cs", "one event"), ("-e cs --wall", "--wall"),
    ("-e faults --branches", "branches go with"), ("-e cs:u", "happens in kernel code")])
def test_a_mistaken_event_is_explained(perfsmith, words, message):
    done = record(perfsmith, *words.split(), "--", "true", status=None)
    assert done.returncode != 0 and message in done.stderr


@pytest.mark.skipif(not {0, 1} <= os.sched_getaffinity(0), reason="needs the first two CPUs")
@pytest.mark.parametrize("starts_on", [0, 1])
def test_both_kinds_of_core_are_sampled(perfsmith, spin, starts_on):
    pmus = "sys/bus/event_source/devices"
    feign(perfsmith, "pmu hybrid", {
        f"{pmus}/cpu_core/type": 4, f"{pmus}/cpu_core/cpus": 0,
        f"{pmus}/cpu_atom/type": 10, f"{pmus}/cpu_atom/cpus": f"1-{os.cpu_count() - 1}"})
    script = f"taskset 1 {spin} main 100; taskset 2 {spin} thread 100"
    record(perfsmith, "-g", "--", "sh", "-c", script,
           preexec_fn=lambda: os.sched_setaffinity(0, {starts_on}))
    assert list(events(perfsmith)) == ["cycles"]
    for function in ["in_main", "in_thread"]:
        assert samples(perfsmith, "--function", function)["leaf"] > 50


@needs_root
@pytest.mark.skipif(PARANOID > 2, reason="kernel.perf_event_paranoid forbids it")
def test_the_cycles_of_a_set_uid_program_have_a_row(unprivileged, spin):
    feign(unprivileged, "pmu")
    copy = set_uid_copy(spin, unprivileged.home, NOBODY - 1)
    done = record(unprivileged, "--", copy, "main", 300)
    assert "set-uid" in done.stderr
    assert events(unprivileged) == {"cycles": pytest.approx(300e6, rel=0.2)}


def branches(perfsmith, program, *source):
    """The taken branches, as pairs of functions."""
    symbols = subprocess.check_output(["nm", program], text=True)
    names = {int(address, 16): name for address, name in re.findall(r"(\w+) t (\w+)", symbols)}
    text = perfsmith("export", *source, "--to", "bolt", "--binary", program).stdout
    return {(names.get(int(start, 16)), names.get(int(end, 16)))
            for start, end in re.findall(r"^B (\w+) (\w+)", text, re.M)}


@needs_x86
@pytest.mark.parametrize("event", ["cycles", "cpu-clock"])
@pytest.mark.parametrize("kind", ["plain", "speculated", "kernel"])
def test_only_user_branches_that_ran_are_counted(perfsmith, kind, event):
    feign(perfsmith, "pmu lbr")
    program = build(perfsmith.home / "program", "fake_branches.c")
    record(perfsmith, "-e", event, "--branches", "--", program, kind)
    newer = {("target", "source")} if kind == "plain" else set()
    assert branches(perfsmith, program, "r.pprof") == {("source", "target")} | newer
    assert events(perfsmith)[event] < 0.5e9


@needs_x86
def test_empty_branch_stacks_are_not_taken_for_lbr(perfsmith, spin):
    feign(perfsmith, "pmu empty-lbr")
    assert "look-ahead" in record(perfsmith, "--branches", "--", spin, "main", 50).stderr


@needs_x86
def test_the_daemon_keeps_time_and_only_the_branches_that_it_may_use(host):
    feign(host.perfsmith, "pmu lbr")
    host.install(build(host.home / "wanted", "fake_branches.c", "-Wl,--emit-relocs"))
    other = build(host.home / "other", "fake_branches.c", "-O1")
    host.cgroup.mkdir()
    host.configure(rule={}, stacks="no", min_branches=10**9)
    host.start()
    host.run_inside(f"{host.binary} plain; {other} plain")
    host.stop()
    assert list(events(host.perfsmith, "--since", "1h")) == ["cpu-clock"]
    assert ("source", "target") in branches(host.perfsmith, host.binary, "--since", "1h")
    assert not branches(host.perfsmith, other, "--since", "1h")


@pytest.mark.parametrize("options", [["-g"], ["--wall"], ["--branches"]])
def test_linux_5_4_records_without_its_later_features(perfsmith, spin, options):
    feign(perfsmith, "linux-5.4")
    record(perfsmith, *options, "--", spin, "main", 200)
    assert samples(perfsmith)["leaf"] > 0


def test_a_kernel_that_is_too_old_is_named(perfsmith):
    feign(perfsmith, "linux-4.0")
    assert "Linux 4.17" in record(perfsmith, "--", "true", status=125).stderr
