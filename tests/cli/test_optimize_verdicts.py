"""What counts as correct and as faster: written files, tests that prove nothing, duets and sets."""
import sqlite3
from contextlib import closing

import pytest

from harness import tool
from optimizing import build_once, denying, optimize, planted, script

STEPS = "8000"
DUET = ["--duet", "--budget", "1ms"]


@pytest.fixture
def program(tmp_path):
    return planted(tmp_path / "program")


def trying(program, **macros):
    return ["--binary", program, "--candidate", planted(program.parent / "candidate", **macros)]


@pytest.mark.parametrize("body, reason", [
    ("{} >out/result", "wrote something else to out/result"),
    ("{} >out/new && mv out/new out/result", "wrote something else to out/result"),
    ("mkdir new && {} >new/result && rm -r out && mv new out", "something else to out/result"),
    ("[ $({}) = 41 ] || echo 42 >out/result", "did not write out/result"),
    ("echo 42 >out/result; [ $({}) = 42 ] || touch stray",
     "wrote stray, which the original does not"),
    ("[ $({}) = 41 ] && echo 41 >out/result && exit 9; echo 42 >out/result", "status 9"),
])
def test_wrong_file_is_rejected_and_the_right_one_left(unprivileged, body, reason):
    home = unprivileged.home
    program = planted(home / "program")
    run = script(home / "run", "mkdir -p out; " + body.format(program))
    result = optimize(unprivileged, *trying(program, ANSWER=41), "--", run, status=3)
    assert result["verdict"] == "rejected" and reason in result["reason"]
    assert (home / "out/result").read_text() == "42\n" and not (home / "stray").exists()


def test_file_that_only_the_candidate_spoils_is_put_back(perfsmith, program, tmp_path):
    (tmp_path / "data").write_text("precious")
    run = script(tmp_path / "run", f"[ $({program}) = 42 ] || echo >data")
    optimize(perfsmith, *trying(program, ANSWER=41), "--", run, status=3)
    assert (tmp_path / "data").read_text() == "precious"


def test_files_that_vary_are_named_and_passed_over(perfsmith, program, tmp_path):
    # The day changes after the original's two runs.
    run = script(tmp_path / "run", f"{program} {STEPS} >result; echo $$ >>log; "
                 "[ $(wc -l <log) -le 2 ] && echo Monday >day || echo Tuesday >day")
    result = optimize(perfsmith, *trying(program, COST=2), *DUET, "--", run)
    assert result["reason"].endswith("same output and exit status; same files: result; passed "
                                     "over, as runs of the original differ there: day, log")


def test_verdict_says_when_files_cannot_be_watched(perfsmith, program):
    denying(perfsmith, "seccomp")
    result = optimize(perfsmith, *trying(program, COST=2), *DUET, "--", program, STEPS)
    assert "written files cannot be watched here" in result["reason"]


@pytest.mark.parametrize("perf_event", [True, False])
@pytest.mark.parametrize("body, reason", [
    ('sha256sum "$2"; ldd "$2"; [ $({}) = 42 ]', "wrong: the test"),
    ('"$2"; [ $({}) = 42 ]', "wrong: the test"),
    ('sha256sum "$2"; ldd "$2"; "$1"', "printed something else"),
])
def test_reading_the_candidate_is_not_running_it(perfsmith, program, tmp_path, body, reason,
                                                 perf_event):
    if not perf_event:
        denying(perfsmith, "perf_event_open")
    test = script(tmp_path / "test", body.format(program))
    result = optimize(perfsmith, *trying(program, ANSWER=41), "--test", test, "--", program,
                      status=3)
    assert result["verdict"] == "rejected" and reason in result["reason"]


@pytest.mark.parametrize("perf_event, body, evidence", [
    (False, '"$2"', "passed"),
    (True, 'cp "$2" copy; ./copy', "passed"),
    (True, 'cat "$2" >/dev/null', "never ran the candidate, so it proves nothing; not tested"),
])
def test_hook_counts_only_if_it_runs_the_candidate(perfsmith, program, tmp_path, perf_event, body,
                                                   evidence):
    if not perf_event:
        denying(perfsmith, "perf_event_open")
    (tmp_path / "hooks").write_text(f"/ {script(tmp_path / 'hook', body)}\n")
    assert evidence in optimize(perfsmith, *trying(program, COST=2), "--hooks", "hooks")["reason"]


def test_figure_of_a_plain_benchmark_decides_and_the_rest_is_compared(perfsmith, program, tmp_path):
    run = script(tmp_path / "run",
                 f'answer=$({program}); echo "score: 1,${{answer}}0.$(($$ % 2))"; '
                 'echo "sum: ${SUM:-$answer}"')
    arguments = [*trying(program, ANSWER=84), "--maximize", r"score: ([\d.]+)", "--", run]
    result = optimize(perfsmith, *arguments, env={"SUM": "7"})
    assert result["speedup"] == pytest.approx(1840 / 1420 - 1, abs=0.001)
    assert "output (but for its figures)" in result["reason"]
    assert "printed something else" in optimize(perfsmith, *arguments, status=3)["reason"]
    higher_bar = optimize(perfsmith, "--min-gain", "40", *arguments, env={"SUM": "7"}, status=3)
    assert "less than 40% faster" in higher_bar["reason"]
    done = perfsmith("optimize", "--guard", "p99", *arguments, status=1)
    assert "printed no number for 'p99'; it last printed: score" in done.stderr


@pytest.mark.parametrize("macros, body", [
    ({"COST": 2, "ANSWER": "(usleep(60000),42)"}, "exec {} 8000"),
    ({"COST": 2}, "{} 8000 & sleep 0.08; wait"),
])
def test_duet_rewards_neither_sleeping_nor_a_fixed_time(perfsmith, program, tmp_path, macros, body):
    run = script(tmp_path / "run", body.format(program))
    result = optimize(perfsmith, *trying(program, **macros), *DUET, "--", run, status=3)
    assert "finishes later" in result["reason"] or "leave out --duet" in result["reason"]


def scored(path, score):
    """A program whose figure is what it prints, so that a small gain is decided at once."""
    return planted(path, ANSWER=score)


def test_new_candidate_must_beat_the_deployed_one(perfsmith, tmp_path):
    program = scored(tmp_path / "program", 100)

    def deploy(score, status):
        return optimize(perfsmith, "--candidate", scored(tmp_path / "candidate", score),
                        "--maximize",
                        r"\d+", "--deploy", "--", program, status=status)

    deploy(150, 0)
    worse = deploy(120, 3)
    assert worse["speedup"] == pytest.approx(0.2) and "deployed file -20.0%" in worse["reason"]
    assert program.read_bytes() == scored(tmp_path / "expected", 150).read_bytes()
    assert deploy(180, 0)["speedup"] == pytest.approx(0.8)


def a_set(folder, scores):
    """Three programs worth 100 each, whose product is the figure, and their candidates."""
    arguments = []
    for name, score in zip("abc", scores):
        arguments += ["--binary", scored(folder / name, 100),
                      "--candidate", scored(folder / f"new-{name}", score)]
    run = script(folder / "run", "a=$(./a) && b=$(./b) && c=$(./c) && echo total $((a * b * c))")
    return [*arguments, "--maximize", "total", "--", run]


@pytest.mark.parametrize("namespaces", [True, False])
def test_small_gains_are_accepted_together_and_the_idle_member_dropped(perfsmith, tmp_path,
                                                                       namespaces):
    if not namespaces:
        denying(perfsmith, "unshare")
    arguments = a_set(tmp_path, [102, 100, 102])
    original = (tmp_path / "a").read_bytes()
    a, b, c = perfsmith.json("optimize", "--deploy", "-o", "out", *arguments)["results"]
    assert [(each["verdict"], each["deployed"]) for each in (a, b, c)] == [
        ("accepted", True), ("rejected", False), ("accepted", True)]
    assert a["speedup"] == c["speedup"] == pytest.approx(0.0404)
    assert a["set"] == c["set"] != b["set"]
    assert "together with c" in a["reason"] and "it adds nothing to a and c" in b["reason"]
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["a", "c"]
    perfsmith("rollback", tmp_path / "a")
    assert (tmp_path / "a").read_bytes() == (tmp_path / "c").read_bytes() == original


def test_wrong_or_harmful_member_does_not_take_the_set_with_it(perfsmith, tmp_path):
    results = perfsmith.json("optimize", *a_set(tmp_path, [80, 110, "(abort(),0)"]))["results"]
    assert [result["verdict"] for result in results] == ["rejected", "accepted", "rejected"]
    assert results[1]["speedup"] == pytest.approx(0.1) and "wrong" in results[2]["reason"]


def test_profile_of_an_expired_candidate_still_serves_for_the_original(perfsmith, program,
                                                                       tmp_path):
    record = ["record", "--branches", "--burst-rate", "997", "-o"]
    perfsmith(*record, "first", "--", program, 30000)
    optimize(perfsmith, "--from", "first", "-o", "fast")
    perfsmith(*record, "both", "--", script(tmp_path / "run", f"./fast 30000; {program} 30000"))
    with closing(sqlite3.connect(tmp_path / "store" / "catalog.sqlite")) as catalog, catalog:
        catalog.execute("DELETE FROM blobs")
    assert optimize(perfsmith, "--from", "both", "--binary", program)["verdict"] == "unverified"


@pytest.mark.parametrize("body, status, evidence", [
    ("{0} 30000; echo took 0.$$ s", 0, "same output (but for its timings)"),
    ("{0} 30000; echo process $$", 0, "same 1 repeating line of output"),
    ("{0} 30000; echo process $$; grep -c perfsmith.origin {0}; true", 3, "printed something else"),
])
def test_checked_rewrite_needs_no_test_for_output_that_varies(perfsmith, program, tmp_path, body,
                                                              status, evidence):
    # The figure is the file's size, which any rewrite makes larger.
    run = script(tmp_path / "run", f"stat -c 'size %s' {program} >&2; " + body.format(program))
    result = optimize(perfsmith, "--binary", program, "--maximize", "size", "--min-gain", "0",
                      "--profile", "instrument", "--", run, status=status)
    assert result["check"] == "checked" and evidence in result["reason"]


def test_unchecked_rewrite_is_neither_written_nor_deployed_unasked(perfsmith, program, tmp_path):
    original = program.read_bytes()
    run = script(tmp_path / "run", f"stat -c 'size %s' {program}; {program} 1000")
    arguments = ["--binary", program, "--bolt-flags=-inline-all", "--maximize", "size", "--profile",
                 "instrument", "--deploy", "-o", "out", "--", run]
    result = optimize(perfsmith, *arguments, status=3)
    assert (result["verdict"], result["check"]) == ("accepted", "unchecked")
    assert "only with --unchecked" in result["reason"]
    assert program.read_bytes() == original and not (tmp_path / "out").exists()
    result = optimize(perfsmith, "--unchecked", *arguments)
    assert result["deployed"] and "unchecked, as --bolt-flags" in result["reason"]
    assert program.read_bytes() == (tmp_path / "out").read_bytes() != original


def test_file_with_relocations_comes_before_a_hotter_one_without(perfsmith, program, tmp_path):
    stripped = build_once(tmp_path / "stripped", "planted.c", "-s")
    run = script(tmp_path / "run", f"{stripped} 100000; {program} 30000")
    perfsmith("record", "-o", "profile", "--", run)
    done = perfsmith("optimize", "--from", "profile", "-o", "out")
    assert (tmp_path / "out").exists() and f"\n{stripped} " not in done.stdout
    assert f"\n{program} " in done.stdout
    suggested = done.stderr.split("optimized too: perfsmith ")[1].splitlines()[0]
    assert suggested == f"optimize --binary {stripped} --binary {program} --from profile"
    assert len(perfsmith.json(*suggested.split())["results"]) == 2


def test_file_of_a_package_is_deployed_over_only_by_name(perfsmith, tmp_path):
    tool("dpkg-query")
    program = scored(tmp_path / "program[1]", 100)
    database = tmp_path / "dpkg"
    (database / "info").mkdir(parents=True)
    (database / "status").write_text("Package: scorer\nStatus: install ok installed\nVersion: 1\n"
                                     "Architecture: all\nMaintainer: none\nDescription: none\n")
    (database / "info" / "scorer.list").write_text(f"{program}\n")
    perfsmith.env["DPKG_ADMINDIR"] = str(database)
    original = program.read_bytes()

    ranking = perfsmith("optimize", "--deploy", "--", program, 100000, status=3).stderr
    assert "a package owns it" in ranking
    assert "optimized too: perfsmith optimize --binary" in ranking
    arguments = ["--candidate", scored(tmp_path / "candidate", 150), "--maximize", r"\d+",
                 "--deploy",
                 "--", program]
    assert "only if you name it" in perfsmith("optimize", *arguments, status=3).stderr
    assert program.read_bytes() == original
    said = perfsmith("optimize", "--binary", program, *arguments).stderr
    assert said.index("package scorer: other programs use it") < said.index("Deployed")
    assert sorted(path.name for path in database.iterdir()) == ["info", "status"]
