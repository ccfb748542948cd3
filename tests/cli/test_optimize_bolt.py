"""The way through the real BOLT: ranking, profiles, its traps, and the result."""
import re
import subprocess
from pathlib import Path

import pytest

from harness import SUBJECTS, build, once, tool
from optimizing import (BRIEF, RELOCATIONS, build_id, build_once, candidate_of, denying, optimize,
                        output_of, planted, rewritten_functions, script)
from rewriting import HAZARDS, behaviour, compiled, moved

VERSIONS = ["19", "22"]
FAMILY = {"only_in_thread", "only_in_child", "first_twin", "second_twin"}


def bolt(version):
    return tool(f"/usr/lib/llvm-{version}/bin/llvm-bolt")


def family(path, *flags):
    return build_once(path, "busy_family.c", "-pthread", "-fno-ipa-icf", "-fno-if-conversion",
                      *flags)


def sqlite(path):
    return build(path, "sqlite_workload.c", "-s", "-l:libsqlite3.a", "-lm")


@once
def test_sqlite_is_optimized_deployed_optimized_again_and_restored(unprivileged):
    perfsmith = unprivileged
    program = sqlite(perfsmith.home / "sqlite")
    if perfsmith.user:
        subprocess.run(["chown", f"{perfsmith.user}:{perfsmith.user}", program], check=True)
    original = program.read_bytes()
    # With no budget of its own, timing goes on until it is sure.
    timing = ["--duet", "--bench", f"{program} 200 2"]
    first = optimize(perfsmith, *timing, "--deploy", "--", program, "500", "1")
    assert (first["verdict"], first["profile"], first["deployed"]) == ("accepted", "branches", True)
    assert program.read_bytes() != original
    assert "taken branches" in perfsmith.json("attempts", first["attempt_id"])["dyno_stats"]

    perfsmith("record", "--branches", "--overhead", "30", "-o", "drift", "--", program, 2500, 3)
    again = perfsmith("optimize", "--from", "drift", *timing, *BRIEF, status=None)
    assert "starting from its original" in again.stderr and "back to its original" in again.stderr
    newer, older = perfsmith.json("attempts")["attempts"]
    assert newer["speedup"] is not None, newer["reason"]
    assert newer["original_hash"] == older["original_hash"]
    assert len({newer["candidate_build_id"], older["candidate_build_id"],
                older["original_build_id"]}) == 3
    perfsmith("rollback", program)
    assert program.read_bytes() == original


@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.parametrize("source", ["branches", "instrument", "samples"])
def test_each_profile_covers_children_and_threads(perfsmith, tmp_path, source, version):
    program = family(tmp_path / "family", RELOCATIONS, "-g", "-Wl,-z,relro,-z,now")
    result = optimize(perfsmith, "--binary", program, "--bolt", bolt(version), "--profile", source,
                      *BRIEF, "--bench", f"{program} 0", "--", program, "25", status=None)
    assert result["profile"] == source and result["speedup"] is not None, result["reason"]
    candidate = candidate_of(perfsmith, result)
    assert FAMILY <= rewritten_functions(candidate)
    assert output_of(candidate, 0) == "distinct\n"

    headers = output_of("readelf", "-lW", candidate)
    assert re.search(r"GNU_STACK .* RW ", headers) and "GNU_RELRO" in headers
    address = hex(moved(candidate)["only_in_child"][0])
    assert "busy_family.c:" in output_of("addr2line", "-e", candidate, address)
    assert build_id(candidate)[:-1] != build_id(program)[:-1]
    flags = perfsmith.json("attempts")["attempts"][0]["bolt_flags"]
    assert ("-split-functions" in flags) == (source != "samples")


def test_instrumented_runs_of_several_processes_are_summed(perfsmith, tmp_path):
    program = planted(tmp_path / "program")

    def counted(body):
        done = perfsmith("optimize", "--binary", program, "--profile", "instrument", *BRIEF, "--",
                         script(tmp_path / "run", body), status=None)
        return int(re.search(r"counted (\d+) branches", done.stderr)[1])

    assert counted(f"{program} 50 & {program} 50; wait") == 2 * counted(f"{program} 50")


@pytest.mark.parametrize("namespaces", [True, False])
def test_without_perf_event_it_instruments_the_command(unprivileged, namespaces):
    denying(unprivileged, "perf_event_open")
    if not namespaces:
        denying(unprivileged, "unshare")
    program = family(unprivileged.home / "family", RELOCATIONS)
    result = optimize(unprivileged, *BRIEF, "--", program, "0", status=None)
    assert (result["binary"], result["profile"]) == (str(program), "instrument")
    assert result["speedup"] is not None


def test_ranking_takes_the_top_eligible_binaries(perfsmith, tmp_path):
    library = planted(tmp_path / "libwork.so", "-shared", "-fPIC", LIBRARY=1)
    caller = planted(tmp_path / "caller", library, CALLER=1)
    program = planted(tmp_path / "program")
    plain = build(tmp_path / "plain", "planted.c", "-fno-asynchronous-unwind-tables")
    run = script(tmp_path / "run", f"{plain} 200000; {caller} 200000; {program} 60000")
    perfsmith("record", "-o", "profile", "--", run)
    results = perfsmith.json("optimize", "--from", "profile", "--top", "2", "-o", "out")["results"]
    assert [(Path(result["binary"]).name, result["verdict"]) for result in results] == [
        ("libwork.so", "unverified"), ("program", "unverified"), ("plain", "ineligible")]
    assert "planted_work" in rewritten_functions(tmp_path / "out" / "libwork.so")
    assert output_of(tmp_path / "out" / "program") == "42\n"


def test_one_binary_that_breaks_bolt_does_not_fail_the_other(perfsmith, tmp_path):
    first, second = planted(tmp_path / "first"), planted(tmp_path / "second", COST=99)
    run = script(tmp_path / "run", f"{first} 50000; {second} 50000")
    perfsmith("record", "-o", "profile", "--", run)
    wrapper = script(tmp_path / "bolt",
                     f'[ "$1" != --version ] && mkdir {tmp_path}/once || exec {bolt("19")} "$@"')
    results = perfsmith.json("optimize", "--from", "profile", "--top", "2", "--bolt", wrapper)
    assert {"rejected", "unverified"} <= {result["verdict"] for result in results["results"]}


@pytest.mark.parametrize("flags", [[], ["-static"], ["-fno-pie", "-no-pie", "-fcf-protection"]],
                         ids=str)
def test_instrumented_copy_behaves_as_the_original_and_counts_exactly(perfsmith, tmp_path, flags):
    program = compiled(tmp_path / "hazards", "gcc", *HAZARDS, *flags)

    def counted(rounds):
        run = script(tmp_path / "run", f"{program} {rounds} | tee -a {tmp_path}/printed-{rounds}")
        done = perfsmith("optimize", "--binary", program, "--profile", "instrument", *BRIEF,
                         "--test", "true", "--bench", f"{program} 1", "--", run, status=None)
        assert set((tmp_path / f"printed-{rounds}").read_text().splitlines()) == set(
            behaviour(program, rounds)[1].splitlines())
        return int(re.search(r"counted (\d+) branches", done.stderr)[1])

    assert counted(30_000) - counted(10_000) == pytest.approx(
        2 * (counted(20_000) - counted(10_000)), abs=200)
    assert "switches" in rewritten_functions(candidate_of(perfsmith, {"attempt_id": 1}))


@pytest.mark.parametrize("version", VERSIONS)
def test_profile_of_a_result_maps_back_and_gives_the_same_layout(perfsmith, tmp_path, version):
    program = compiled(tmp_path / "hazards", "gcc", *HAZARDS)
    record = ["record", "--branches", "--burst-rate", "997", "-o"]
    perfsmith(*record, "first", "--", program, 30_000_000)
    optimize(perfsmith, "--from", "first", "--bolt", version, "-o", "fast")
    perfsmith(*record, "second", "--", tmp_path / "fast", 30_000_000)
    again = optimize(perfsmith, "--from", "second", "--binary", program, "--bolt", version, "-o",
                     "again")
    assert "stale" not in perfsmith.json("attempts", again["attempt_id"])["bolt_log"]
    assert moved(tmp_path / "again")["switches"][1] == moved(tmp_path / "fast")["switches"][1]
    assert behaviour(tmp_path / "again") == behaviour(program)
    optimize(perfsmith, "--from", "second", "--binary", program, "--profile", "samples", "-o",
             "third")
    assert "switches" in moved(tmp_path / "third")


def test_attempt_says_what_moved_and_what_stayed(perfsmith, tmp_path):
    program = build(tmp_path / "program", "planted.c", "-s")
    perfsmith("record", "--branches", "--burst-rate", "997", "-o", "profile", "--", program,
              "50000")
    result = optimize(perfsmith, "--from", "profile", "-o", "out")
    attempt = perfsmith.json("attempts", result["attempt_id"])
    checked = perfsmith.json("verify", program, "out")["instructions"]
    assert attempt["check"] == "checked" and f"{checked} instructions checked" in attempt["moved"]
    assert float(re.search(r"([\d.]+)% moved", attempt["moved"])[1]) > 90

    optimize(perfsmith, "--from", "profile", "--bolt-flags=-inline-all", "--unchecked", status=1)
    assert "leave the flag out" in perfsmith.json("attempts")["attempts"][0]["reason"]


def test_short_program_without_a_build_id_is_profiled_and_timed(perfsmith, tmp_path):
    program = planted(tmp_path / "program", "-Wl,--build-id=none")
    result = optimize(perfsmith, "--binary", program, "--profile", "samples", *BRIEF, "--",
                      program, "3000", status=None)
    assert result["speedup"] is not None, result["reason"]


def test_short_stored_recording_is_chosen_by_its_branches(perfsmith, tmp_path):
    program = planted(tmp_path / "program")
    perfsmith("record", "--branches", "--burst-rate", "997", "-F", "19", "--", program, "50000")
    result = optimize(perfsmith, "--from", "store:1")
    assert (result["binary"], result["profile"]) == (str(program), "branches")


def test_profile_of_another_build_is_refused(perfsmith, tmp_path):
    program = planted(tmp_path / "program")
    perfsmith("record", "-o", "profile", "--", program, "50000")
    planted(program, COST=99)
    assert "another build" in perfsmith("optimize", "--from", "profile", status=1).stderr


@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.parametrize("record, flags", [(["--branches", "--burst-rate", "997"], ["-pa", "-p"]),
                                           ([], ["-data"])])
def test_export_is_what_bolt_takes(perfsmith, tmp_path, version, record, flags):
    program = family(tmp_path / "family", RELOCATIONS)
    perfsmith("record", *record, "-o", "profile", "--", program, "40")
    perfsmith("export", "profile", "--to", "bolt", "-o", "for-bolt")
    output_of(bolt(version), program, "-o", tmp_path / "out", *flags, tmp_path / "for-bolt")
    assert FAMILY <= rewritten_functions(tmp_path / "out", ".text")


@once
@pytest.mark.parametrize("version", VERSIONS)
def test_lua_pie_needs_no_flags(perfsmith, tmp_path, version):
    lua = build_once(tmp_path / "lua", "lua_driver.c", "-fPIE", "-pie", "-I/usr/include/lua5.4",
                     RELOCATIONS, "-l:liblua5.4.a", "-lm")
    result = optimize(perfsmith, "--binary", lua, "--bolt", version, *BRIEF, "--",
                      lua, SUBJECTS / "lua_workload.lua", "300", "1", status=None)
    assert result["speedup"] is not None, result["reason"]
    assert "luaV_execute" in rewritten_functions(candidate_of(perfsmith, result))


@pytest.mark.parametrize("version", VERSIONS)
def test_flags_that_change_instructions_have_bolt_rewrite_the_whole_file(
        perfsmith, tmp_path, version):
    program = planted(tmp_path / "program", "-g", "-gz")
    record = ["record", "--branches", "--burst-rate", "997", "-o"]
    perfsmith(*record, "profile", "--", program, "50000")
    done = perfsmith("optimize", "--from", "profile", "--bolt", version,
                     "--bolt-flags=-peepholes=all", "--unchecked", "-o", "out")
    assert "-gz=none" in done.stderr and output_of(tmp_path / "out") == "42\n"
    assert perfsmith.json("attempts")["attempts"][0]["check"] == "unchecked"

    perfsmith(*record, "later", "--", tmp_path / "out", "50000")
    optimize(perfsmith, "--from", "later", "--binary", program, "-o", "checked")
    assert "main" in rewritten_functions(tmp_path / "checked")


@pytest.mark.parametrize("body, limits, reason", [
    ('echo half >"$3"; echo "BOLT-ERROR: no good"', [], "BOLT-ERROR: no good"),
    ('echo half >"$3"; kill -SEGV $$', [], "was killed by SIGSEGV"),
    ("exit 0", [], "wrote no output"),
    ('cp "$1" "$3"', [], "to no function"),
    ("sleep 600", ["--bolt-time-limit", "0.2"], "raise --bolt-time-limit"),
    ("yes", [], "printed without end"),
    ('exec {real} "$@"', ["--bolt-memory-limit", "12M"], "raise --bolt-memory-limit"),
    ('exec {real} "$@"', ["--bolt-flags=-use-gnu-stack", "--unchecked"], "executable stack"),
])
def test_failures_of_bolt_are_told_and_kept(perfsmith, tmp_path, body, limits, reason):
    program = planted(tmp_path / "program")
    perfsmith("record", "-o", "profile", "--", program, "50000")
    real = bolt("19")
    wrapper = script(tmp_path / "bolt", f'[ "$1" = --version ] && exec {real} "$1"\n'
                     + body.format(real=real))
    result = optimize(perfsmith, "--from", "profile", "-o", "out", *limits, status=1,
                      env={"PERFSMITH_BOLT": str(wrapper)})
    assert result["verdict"] == "rejected" and reason in result["reason"]
    assert "$ " in perfsmith.json("attempts", result["attempt_id"])["bolt_log"]
    assert not (tmp_path / "out").exists() and not list(perfsmith.tmp.iterdir())
