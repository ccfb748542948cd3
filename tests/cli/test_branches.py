"""record --branches on all kinds of programs, and its options."""
import errno
import os
import re
import subprocess
from pathlib import Path

import pytest

from branch_support import (OFTEN, assert_true_profile, build_branchy, bursts_only, ends,
                            needs_look_ahead, record)
from harness import (PARANOID, PERFSMITH, SANITIZED, SUBJECTS, Perfsmith, build, needs_root, once,
                     tool, wait_until)
from test_record import cgroup, waiting  # noqa: F401

pytestmark = needs_look_ahead


@pytest.fixture(scope="module")
def branchy(tmp_path_factory):
    return build_branchy(tmp_path_factory.mktemp("branchy") / "branchy")


def assert_mostly_whole(said):
    ended = ends(said)
    del ended["thread ran again"]  # which is the scheduler's doing
    assert ended["full length"] > 0.5 * ended.total(), said


@pytest.mark.parametrize("step", ["main", "threads", "fork"])
def test_the_profile_is_the_true_one(perfsmith, branchy, step):
    said = record(perfsmith, branchy, 150, step)
    assert_true_profile(perfsmith, branchy)
    assert_mostly_whole(said)
    assert re.search(r"look-ahead: \d+ branches in \d+ bursts kept, \d+ dropped", said)
    assert f"the branch profile of {branchy} is " in said
    assert any(row["name"] == "run_rounds" for row in perfsmith.json("report", "r.pprof")["rows"])


@pytest.mark.skipif(PARANOID > 2, reason="kernel.perf_event_paranoid forbids it")
def test_an_ordinary_user_records_their_own_command(unprivileged):
    program = build_branchy(unprivileged.home / "branchy")
    record(unprivileged, program, 300, "main", "threads")
    assert_true_profile(unprivileged, program)


@pytest.mark.parametrize("step", ["main", "threads"])
@pytest.mark.parametrize("compiler, flag", [("gcc", "-static"), ("musl-gcc", "-static"),
                                            ("musl-gcc", "-pie")])
def test_static_and_musl_programs(perfsmith, compiler, flag, step):
    program = build_branchy(perfsmith.home / "branchy", flag, compiler=tool(compiler))
    assert_mostly_whole(record(perfsmith, program, 150, step))
    assert_true_profile(perfsmith, program)


@pytest.mark.parametrize("compiler", ["gcc", "musl-gcc"])
def test_a_thread_that_is_sampled_before_it_has_a_thread_block(perfsmith, compiler):
    program = build_branchy(perfsmith.home / "branchy", "-static", "-DSLOW_START",
                            "-Wl,--entry=slow_start", compiler=tool(compiler))
    # Each CPU has a reader of its own, and one that missed the start would hide the fault.
    record(perfsmith, "taskset", "-c", min(os.sched_getaffinity(0)), program, 150, "main")
    assert_true_profile(perfsmith, program)


def test_the_thread_block_that_musls_loader_outgrew_is_not_used(perfsmith):
    (perfsmith.home / "more.c").write_text("__thread char more[4096] = {1};")
    program = build_branchy(perfsmith.home / "branchy", "-pie", perfsmith.home / "more.c",
                            compiler=tool("musl-gcc"))
    assert_mostly_whole(record(perfsmith, program, 150, "main"))
    assert_true_profile(perfsmith, program)


def test_runs_at_different_addresses_add_up(perfsmith, branchy):
    record(perfsmith, "sh", "-c", 'for run in 1 2 3 4 5 6; do "$0" 30 main; done', branchy)
    assert_true_profile(perfsmith, branchy)
    pairs = perfsmith("export", "r.pprof", "--to", "bolt", "--binary", branchy).stdout
    assert len(pairs.splitlines()) < 150


def test_exec_replaces_the_code_at_the_same_addresses(perfsmith):
    first, second = (build_branchy(perfsmith.home / f"p{period}", "-no-pie", f"-DPERIOD={period}")
                     for period in (4, 8))
    record(perfsmith, first, 150, "main", "exec", second, 150, "main")
    assert_true_profile(perfsmith, first, 4)
    assert_true_profile(perfsmith, second, 8)


def test_a_library_takes_the_place_of_another(perfsmith, branchy):
    first, second = (build_branchy(perfsmith.home / f"lib{period}.so", "-shared", "-fPIC",
                                   f"-DPERIOD={period}") for period in (4, 8))
    addresses = re.findall(r"^0x\w+", record(perfsmith, branchy, 150, first, second), re.MULTILINE)
    assert addresses[0] == addresses[1]
    assert_true_profile(perfsmith, first, 4)
    assert_true_profile(perfsmith, second, 8)


@pytest.mark.parametrize("step", ["jit", "patch"])
def test_code_that_changes_is_read_again(perfsmith, branchy, step):
    assert_mostly_whole(record(perfsmith, branchy, 150, step))
    assert_true_profile(perfsmith, branchy)


def test_bursts_pass_through_exceptions(perfsmith):
    program = build(perfsmith.home / "throw", "branchy_throw.cpp")
    assert_mostly_whole(record(perfsmith, program, 300))
    assert assert_true_profile(perfsmith, program)["caught"] > 10


@pytest.mark.parametrize("without", ["", "-AVX512F,-AVX512VL,-AVX512BW"])
def test_bursts_pass_through_string_functions(perfsmith, without):
    program = build(perfsmith.home / "strings", "branchy_strings.c", "-fno-builtin")
    said = record(perfsmith, "env", f"GLIBC_TUNABLES=glibc.cpu.hwcaps={without}", program, 300)
    assert_mostly_whole(said)
    assert_true_profile(perfsmith, program)


@once
def test_rust(perfsmith):
    program = perfsmith.home / "rusty"
    subprocess.run([tool("rustc"), "-O", "-Clink-dead-code", SUBJECTS / "branchy.rs",
                    "-o", program], check=True)
    assert_mostly_whole(record(perfsmith, program, 10_000_000))
    assert_true_profile(perfsmith, program)


@needs_root
def test_a_running_process_is_recorded_until_the_profile_is_rich(perfsmith, branchy):
    with waiting(branchy, 600_000, "wait", "threads") as subject:
        subject.stdin.close()
        said = perfsmith("record", *OFTEN, "-p", subject.pid).stderr
        assert subject.poll() is None
    assert f"{branchy} is rich enough: " in said
    assert_true_profile(perfsmith, branchy)


@needs_root
def test_a_cgroup(perfsmith, branchy, cgroup):  # noqa: F811
    folder, _ = cgroup("service")
    with waiting(branchy, 600_000, "wait", "main") as subject:
        (folder / "cgroup.procs").write_text(str(subject.pid))
        subject.stdin.close()
        perfsmith("record", *OFTEN, "--cgroup", folder)
    assert_true_profile(perfsmith, branchy)


def test_a_short_run_is_called_thin(perfsmith, branchy):
    assert "still thin" in record(perfsmith, branchy, 40, "main")


@needs_root
def test_the_rate_follows_the_budget(perfsmith, branchy):
    record(perfsmith, "true")

    def spent(overhead):
        with (waiting(branchy, 1000, "wait", "main") as subject,
              perfsmith.start("record", "--branches", "--overhead", overhead, "-F", 499, "-o",
                              "r.pprof", "--duration", 600, "-p", subject.pid) as recorder):
            threads = Path(f"/proc/{recorder.pid}/task")
            wait_until(lambda: len(os.listdir(threads)) > 1, "its readers have started")
            subject.stdin.close()
            said = recorder.communicate(timeout=120)[1]
        assert recorder.returncode == 0, said
        return ends(said).total(), float(re.search(r"overhead percent: (\S+)", said)[1])
    (few, low), (many, high) = spent("3,5"), spent("50%")
    assert many > 3 * few > 0
    assert low < 10 < high < 100


@needs_root
@pytest.mark.skipif(SANITIZED, reason="its bursts cost several times what the budget expects")
def test_a_short_command_is_covered_to_its_end(perfsmith, branchy):
    last = build_branchy(perfsmith.home / "last.so", "-shared", "-fPIC")
    covered = 0
    for _ in range(5):
        bursts_only(perfsmith("record", "--branches", "-o", "r.pprof", "--",
                              branchy, 15, "main", "main", "main", last).stderr)
        done = perfsmith("export", "r.pprof", "--to", "bolt", "--binary", last, status=None)
        covered += done.stdout.startswith("B ")
    assert covered >= 2


@pytest.mark.parametrize("options, words", [
    (["--overhead", "1"], "go with --branches"),
    (["--branches", "--overhead", "0"], "above 0"),
    (["--branches", "--overhead", "101"], "up to 100"),
    (["--branches", "--overhead", "nan"], "not 'nan'"),
    (["--branches", "--overhead", "1 ms"], "not '1 ms'"),
    (["--branches", "--overhead", "1", "--burst-rate", "9"], "not both"),
    (["--branches", "--burst-rate", "99999"], "at most 10000"),
])
def test_bad_options(perfsmith, options, words):
    assert words in perfsmith("record", *options, "--", "true", status=2).stderr


def test_a_sandbox_is_named_and_the_command_does_not_run(perfsmith, tmp_path):
    record(perfsmith, "true")
    denied = Perfsmith(tmp_path, program=build(tmp_path / "deny", "deny_syscall.c"))
    done = denied(f"process_vm_readv={errno.EPERM}", PERFSMITH, "record", *OFTEN, "--", "touch",
                  "ran", status=125)
    assert "process_vm_readv" in done.stderr and "SYS_PTRACE" in done.stderr
    assert not (tmp_path / "ran").exists()


@needs_root
@pytest.mark.skipif(PARANOID > 2, reason="kernel.perf_event_paranoid forbids it")
def test_another_users_process_needs_a_capability(unprivileged):
    record(unprivileged, "true")
    assert "CAP_SYS_PTRACE" in unprivileged("record", *OFTEN, "-p", os.getpid(), status=125).stderr
