"""The one rule for every -o, and the files of several recorders."""
import os
import shutil

import pytest

from harness import ROOT, tool, wait_until

RECORDERS = [["record"], ["numa", "record"]]
STACKS = "main;work 5\n"


def refuses(perfsmith, path, words, *arguments, **options):
    content = path.read_bytes()
    assert words in perfsmith(*arguments, status=2, **options).stderr
    assert path.read_bytes() == content


@pytest.mark.parametrize("recorder", RECORDERS)
def test_a_recorder_replaces_neither_its_program_nor_what_that_may_read(perfsmith, recorder):
    app, data = perfsmith.home / "app", perfsmith.home / "in.txt"
    shutil.copy(tool("true"), app)
    (perfsmith.home / "link").symlink_to("app")
    data.write_text("apples 3\n")
    refuses(perfsmith, app, "the input app", *recorder, "-o", "app", "--", "./app")
    refuses(perfsmith, app, "the input link", *recorder, "-o", "link", "--", "sh", "-c", "./app -v")
    refuses(perfsmith, app, "the program app", *recorder, "-o", "app", "--", "true")
    refuses(perfsmith, data, "the input", *recorder, "-o", data, "--", "true", "--from=in.txt")
    refuses(perfsmith, data, "may be an input", *recorder, "--output", data, "--", "true")


@pytest.mark.parametrize("recorder", RECORDERS)
def test_a_recorder_replaces_an_empty_file_or_a_recording_that_it_does_not_use(perfsmith, recorder):
    output = perfsmith.home / "out.json"
    output.touch()
    for word in ["first", "second"]:
        assert "warning: some" not in perfsmith(*recorder, "-o", output, "--", "true", word).stderr
    assert sorted(path.name for path in perfsmith.home.glob("out*")) == ["out.json"]
    refuses(perfsmith, output, "the input", *recorder, "-o", output, "--", "cat", "out.json")
    with output.open() as standard_input:
        refuses(perfsmith, output, "the input", *recorder, "-o", output, "--", "cat",
                stdin=standard_input)


def test_what_the_command_itself_writes_there_stays(perfsmith):
    done = perfsmith("record", "-o", "out.txt", "--", "sh", "-c", "echo result > out.txt")
    (recording,) = perfsmith.home.glob("out.*.txt")
    assert (perfsmith.home / "out.txt").read_text() == "result\n"
    assert recording.name in done.stdout and recording.name in done.stderr


def test_export_and_jitmap_follow_the_rule(perfsmith):
    stacks, script, log = (perfsmith.home / name for name in ["stacks", "run.sh", "pypy.log"])
    stacks.write_text(STACKS)
    script.write_text("#!/bin/sh\n")
    shutil.copy(ROOT / "tests" / "fixtures" / "jit" / "pypy.log", log)
    os.link(stacks, perfsmith.home / "alias")
    perfsmith("import", stacks)
    catalog = perfsmith.home / "store" / "catalog.sqlite"
    export = ["export", "--to", "svg", "--output"]
    refuses(perfsmith, stacks, "the input", *export, "alias", "stacks")
    refuses(perfsmith, stacks, "the input", *export, "stacks", "store:1", "stacks")
    refuses(perfsmith, stacks, "the input", *export, "stacks", "store:1", "--baseline", "stacks")
    refuses(perfsmith, script, "the program", *export, script, "stacks")
    refuses(perfsmith, catalog, "which perfsmith keeps", *export, catalog, "store:1")
    refuses(perfsmith, log, "the input", "jitmap", "-l", log, "--output", log)
    refuses(perfsmith, script, "the program", "jitmap", "--quiet", "-l", log, "-o", script)
    for _ in range(2):
        perfsmith(*export, "graph.svg", "stacks")


def record_together(perfsmith, recorder, output, count=3):
    """No command ends before all have begun."""
    script = "touch began.$$; while [ ! -e go ]; do sleep 0.01; done"
    runs = [perfsmith.start(*recorder, "-o", output, "--", "sh", "-c", script)
            for _ in range(count)]
    wait_until(lambda: len(list(perfsmith.home.glob("began.*"))) == count, "all have begun")
    (perfsmith.home / "go").touch()
    messages = [run.communicate()[1] for run in runs]
    assert [run.returncode for run in runs] == [0] * count, messages
    return runs, messages


@pytest.mark.parametrize("recorder", RECORDERS)
def test_each_recorder_fills_in_its_own_process_id(perfsmith, recorder):
    runs, _ = record_together(perfsmith, recorder, "run.%p.json")
    assert {path.name for path in perfsmith.home.glob("run.*")} == {
        f"run.{run.pid}.json" for run in runs}


@pytest.mark.parametrize("has_earlier", [False, True])
def test_recorders_that_are_given_one_name_lose_nothing(perfsmith, has_earlier):
    if has_earlier:
        perfsmith("record", "-o", "run.pprof", "--", "true")
    _, messages = record_together(perfsmith, ["record"], "run.pprof")
    assert len(list(perfsmith.home.glob("run*.pprof"))) == 3
    assert sum("%p" in message for message in messages) == 2


def test_several_files_are_reported_as_one(perfsmith):
    files = {"r[1].7": STACKS, "r[1].80": STACKS + "main;rest 1\n", "r[1].7.old": "main;old 9\n"}
    for name, text in files.items():
        (perfsmith.home / name).write_text(text)
    for operands in [["r[1].7", "r[1].80"], ["r[1].%p"]]:
        assert perfsmith("export", *operands, "--to", "folded").stdout.splitlines() == [
            "main;work 10", "main;rest 1"]
        assert perfsmith.json("report", *operands)["rows"][0]["self"] == 10
    assert "no file matches" in perfsmith("report", "none.%p", status=1).stderr
    assert "range" in perfsmith("report", "r[1].7", "store:1d..", status=2).stderr


def test_the_numa_report_of_several_ranks_adds_them_up(perfsmith):
    for rank in [1, 2]:
        shutil.copy(ROOT / "tests" / "fixtures" / "numa" / "two-nodes.json",
                    perfsmith.home / f"rank{rank}.json")
    one = perfsmith.json("numa", "report", "rank1.json")
    both = perfsmith.json("numa", "report", "rank%p.json")
    assert both == perfsmith.json("numa", "report", "rank1.json", "rank2.json")
    assert both["threads"] == 2 * one["threads"]
    assert [(row["function"], row["remote"]) for row in both["functions"]] == [
        (row["function"], 2 * row["remote"]) for row in one["functions"]]
