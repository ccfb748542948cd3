"""What counts as correct and as faster: written files, tests that prove nothing, duets and sets."""
import pytest

from optimizing import denying, optimize, planted, script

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
