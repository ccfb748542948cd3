"""The trace commands, with the real uftrace."""
import csv
import io
import json
import os
import signal
import sqlite3
import subprocess
from pathlib import Path

import pytest

from harness import ROOT, build, tool, wait_until

INPUTS = "parses,sorts\n1,1\n8,2\n2,9\n6,6\n12,1\n3,12\n10,8\n5,3\n"


@pytest.fixture(scope="module")
def phases(tmp_path_factory):
    tool("uftrace")
    return build(tmp_path_factory.mktemp("phases") / "phases", "traced_phases.c", "-O0")


def records(perfsmith, *arguments):
    lines = perfsmith("trace", "list", *arguments, "--format", "jsonl").stdout.splitlines()
    return [json.loads(line) for line in lines]


def test_a_record_has_every_figure_in_its_unit(perfsmith, phases):
    core = min(os.sched_getaffinity(0))
    done = perfsmith("trace", "run", "-x", "demo", "--build-type", "full", "--build-range", "v1",
                     "-r", 2, "--core", core, "-D", "n=3", "-D", "note==1+1", "--",
                     phases, "{n}", 2, "hello")
    assert done.stderr.count("hello\n") == 4 and "hello" not in done.stdout
    first, second = records(perfsmith, "demo")
    assert (first["round"], second["round"], first["status"]) == (1, 2, "ok")
    assert (first["build"]["type"], first["build"]["range"]) == ("full", "v1")
    assert first["parameters"] == {"n": 3, "note": "=1+1"}
    assert first["stats"]["core"] == core
    assert len(first["stats"]["cpu_utilization"]) > core
    functions, times, sizes = first["functions"], first["times"], first["sizes"]
    assert [functions[name]["calls"] for name in ("parse", "next_token", "sort")] == [3, 30000, 2]
    assert not any(name.startswith("linux:") for name in functions)
    assert functions["sort"]["self"] == sum(functions["sort"][key]
                                            for key in ("self_min", "self_max"))
    assert 0 < functions["main"]["total"] / 1e9 <= times["span"] < times["full"]
    assert first["overhead_percent"] == pytest.approx(100 * (times["full"] / times["vanilla"] - 1))
    assert sizes["full"] == sizes["full_bytes"] / 1024
    assert 0 <= sizes["full_bytes"] - 32 * sum(one["calls"] for one in functions.values()) < 50000
    assert not list(perfsmith.tmp.iterdir())

    rows = list(csv.DictReader(io.StringIO(perfsmith("trace", "list", "demo", "--format",
                                                     "csv").stdout)))
    assert float(rows[0]["times.vanilla"]) == times["vanilla"]
    assert rows[0]["parameters.note"] == "'=1+1"
    assert perfsmith.json("trace", "show", "demo", second["id"])["runs"] == [second]
    assert "next_token" in perfsmith("trace", "show", "demo").stdout
    assert perfsmith.json("trace", "list")["experiments"][0]["runs"] == 2


def test_modes_and_flags(perfsmith, phases, tmp_path):
    def one_run(*options, program=phases):
        return perfsmith.json("trace", "run", "-r", 1, "--no-store", *options, "--",
                              program, 1, 1)["runs"][0]

    plain = one_run("--plain-only")
    assert plain["times"]["full"] is None and plain["sizes"]["full"] is None
    traced = one_run("--traced-only", "--uftrace", "-P sort --no-libcall")
    assert traced["times"]["vanilla"] is None and list(traced["functions"]) == ["sort"]
    (tmp_path / "there").mkdir()
    build(tmp_path / "there" / "pg", "traced_phases.c", "-pg")
    apart = one_run("-C", "there", "--plain", "touch marker", program="./pg")
    assert apart["tracing"] == "" and apart["functions"]["parse"]["calls"] == 1
    assert sorted(path.name for path in (tmp_path / "there").iterdir()) == ["marker", "pg"]
    assert not (tmp_path / "store").exists()


@pytest.mark.parametrize("mode", ["plain", "traced"])
def test_failed_runs_are_recorded_and_the_campaign_goes_on(perfsmith, phases, tmp_path, mode):
    (tmp_path / "inputs.csv").write_text("sorts,ending\n9,crash\n9,three\n9,ERROR\n1,fine\n")
    options = ["trace", "run", f"--{mode}-only", "-r", 1]
    perfsmith(*options, "-i", "inputs.csv", "--fail-pattern", "^ERR", "--",
              phases, 1, "{sorts}", "{ending}")
    perfsmith(*options, "--time-limit", "1.5s", "--", phases, 0, 0, "hang", status=1)
    assert [record["failure"] for record in records(perfsmith)] == [
        f"the {mode} run was killed by SIGABRT", f"the {mode} run exited with status 3",
        f"the {mode} run printed 'ERROR'", None, f"the {mode} run ran out of time"]
    pids = tmp_path / "pids"
    left = pids.read_text().split() if pids.exists() else []
    assert not any(Path("/proc", pid).exists() for pid in left)
    summary, = perfsmith.json("trace", "show", "phases", "--by", "build")["rows"]
    key = "vanilla" if mode == "plain" else "full"
    assert summary["failed"] == 4
    assert summary[f"{mode}_seconds"] == records(perfsmith)[3]["times"][key]


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGKILL])
def test_a_campaign_resumes(perfsmith, phases, tmp_path, stop):
    (tmp_path / "inputs.jsonl").write_text('{"n": 1, "end": "a"}\n{"n": 1, "end": "a"}\n'
                                           '{"n": 2, "end": "wait"}\n{"n": 3, "end": "b"}\n')
    command = ["trace", "run", "-r", 1, "--plain-only", "-i", "inputs.jsonl", "--time-limit", 90,
               "--", phases, "{n}", 1, "{end}"]
    with perfsmith.start(*command, stderr=subprocess.DEVNULL) as campaign:
        try:
            wait_until(lambda: len(records(perfsmith)) == 2, "two runs are stored")
        finally:
            campaign.send_signal(stop)
    before = records(perfsmith)
    (tmp_path / "go").touch()
    assert "Resuming after 2" in perfsmith(*command).stderr
    after = records(perfsmith)
    assert after[:2] == before
    assert [record["parameters"]["n"] for record in after] == [1, 1, 2, 3]
    assert "stored already" in perfsmith(*command).stderr
    perfsmith(*command[:2], "--again", *command[2:])
    assert len(records(perfsmith)) == 8


def test_a_cell_in_another_encoding_gets_a_warning(perfsmith, tmp_path):
    for encoding, is_warned in ("utf-8", False), ("cp1252", True):
        (tmp_path / "inputs.csv").write_text("file,note\nplain,naïve\ncafé,\n", encoding=encoding)
        done = perfsmith("trace", "run", "-i", "inputs.csv", "-r", 1, "--plain-only", "--no-store",
                         "--", "true", "{file}")
        assert ("line 3, column file is not UTF-8" in done.stderr) == is_warned


def test_select_and_compare(perfsmith, phases, tmp_path):
    (tmp_path / "inputs.csv").write_text(INPUTS)
    slow = build(tmp_path / "slow", "traced_phases.c", "-O0", "-DSLOW_SORT=20")

    def campaign(name, program, *options):
        perfsmith("trace", "run", "-x", name, "-i", "inputs.csv", "-r", 2, *options, "--",
                  program, "{parses}", "{sorts}")

    campaign("app", phases)
    chosen = perfsmith.json("trace", "select", "app", "--overhead", "4%")
    names = {function["name"] for function in chosen["functions"]}
    # `parse` may go as the twin of `main`, if noise makes it nearly all of the time.
    assert {"main", "sort"} <= names and "next_token" not in names
    assert chosen["overhead_percent"] <= 4
    assert len(perfsmith.json("trace", "show", "app", "--by", "model")["rows"]) == 8
    flags = perfsmith("trace", "select", "app", "--overhead", "4", "--flags").stdout.split()
    assert flags == chosen["flags"]

    campaign("app", phases, "--selection", "app")
    campaign("new", slow, "--selection", "app")
    assert set(records(perfsmith, "new")[0]["functions"]) == names
    result = perfsmith.json("trace", "compare", "app", "new", status=3)
    assert (result["verdict"], result["functions"][0]["name"]) == ("regressed", "sort")
    assert "Regressed" in perfsmith("trace", "compare", "app", "new", status=3).stdout


def test_a_delay_in_main_is_placed_between_its_calls(perfsmith, phases, tmp_path):
    (tmp_path / "inputs.csv").write_text(INPUTS)
    slow = build(tmp_path / "slow", "traced_phases.c", "-O0", "-DSTEPS_BETWEEN=50000000")
    for program in phases, slow:
        perfsmith("trace", "run", "-i", "inputs.csv", "-r", 2, "--traced-only", "-u",
                  "-P ^(main|parse|sort)$ --no-libcall", "--", program, "{parses}", "{sorts}")
    first = perfsmith.json("trace", "compare", "phases", "slow", status=3)["functions"][0]
    assert (first["name"], first["after"], first["before"]) == ("main", "parse", "sort")

    record = next(run for run in records(perfsmith, "slow") if run["input"].count("=6") == 2)
    assert list(record["functions"]) == ["main", "parse", "sort"]
    main, parse, sort = 1, 2, 3
    rows = {tuple(row[2:]): row[:2] for row in record["stretches"]}
    assert rows[main, parse, -parse, parse, -parse, sort][1] == 1
    in_sort = [figures for key, figures in rows.items() if key[0] == sort]
    assert list(map(sum, zip(*in_sort))) == [record["functions"]["sort"]["self"], 6]


def test_experiments_of_the_first_release_still_serve(perfsmith, phases, tmp_path):
    (tmp_path / "store").mkdir()
    catalog = sqlite3.connect(tmp_path / "store" / "catalog.sqlite")
    for name in "version-1.sql", "trace-version-1.sql":
        catalog.executescript((ROOT / "tests" / "fixtures" / "store" / name).read_text())
    stored = [json.loads(text) for text, in catalog.execute(
        "SELECT json FROM runs WHERE experiment = 'old' ORDER BY id")]
    catalog.close()
    listed = records(perfsmith, "old")
    assert len(listed) == 12
    for before, now in zip(stored, listed):
        for key in "overhead_percent", "times":
            assert now[key] == pytest.approx(before.pop(key))
        assert {key: now[key] for key in before} == before
    result = perfsmith.json("trace", "compare", "old", "new", status=3)
    assert result["functions"][0]["name"] == "spin"
    run, = perfsmith.json("trace", "run", "-s", "old", "-r", 1, "--", phases, 1, 1)["runs"]
    assert "sort" in run["functions"] and "next_token" not in run["functions"]


def test_two_builds_take_turns(perfsmith, phases, tmp_path):
    (tmp_path / "inputs.csv").write_text(INPUTS)
    slow = build(tmp_path / "slow", "traced_phases.c", "-O0", "-DSLOW_SORT=20")
    run = ["trace", "run", "-x", "ci", "-i", "inputs.csv", "-r", 2, "-u", "-P sort --no-libcall"]
    turns = [*run, "--baseline-command", f"{phases} {{parses}} {{sorts}}", "--",
             slow, "{parses}", "{sorts}"]
    perfsmith(*turns)
    runs = records(perfsmith)
    pairs = list(zip(runs[::2], runs[1::2]))
    assert len(pairs) == 16 and len({run["pairing"] for run in runs}) == 1
    assert all(first["input"] == second["input"] and first["baseline"] != second["baseline"]
               for first, second in pairs)
    assert sum(first["baseline"] for first, _ in pairs) == 8
    assert all(run["command"].startswith(str(phases if run["baseline"] else slow)) for run in runs)
    assert "stored already" in perfsmith(*turns).stderr
    (shown,) = [row for row in perfsmith.json("trace", "show", "ci", "--by", "function")["rows"]
                if row["name"] == "sort"]
    page = perfsmith("trace", "show", "ci").stdout
    assert f"Functions of the latest build, last run as: {slow} " in page
    own = [run["functions"]["sort"]["self"] for run in runs if not run["baseline"]]
    assert shown["self"] == pytest.approx(sum(own) / len(own), abs=1)

    result = perfsmith.json("trace", "compare", "ci", status=3)
    assert result["took_turns"] and result["baseline"]["type"] == "baseline"
    assert result["functions"][0]["name"] == "sort"
    assert perfsmith.json("trace", "compare", "ci", "--baseline-type", "baseline",
                          status=3) == result


def test_pandas_takes_the_records(perfsmith, phases):
    pandas = pytest.importorskip("pandas")
    perfsmith("trace", "run", "-r", 2, "-D", "n=3", "--", phases, "{n}", 2)
    lines = perfsmith("trace", "list", "phases", "--format", "jsonl").stdout
    nested = pandas.read_json(io.StringIO(lines), lines=True)
    frame = pandas.json_normalize(nested.to_dict("records"))
    assert frame["functions.parse.calls"].tolist() == [3, 3]
    assert frame["start_time"].dt.tz is not None
    table = pandas.read_csv(io.StringIO(perfsmith("trace", "list", "phases", "--format",
                                                  "csv").stdout))
    for column in ("times.vanilla", "times.full", "sizes.full", "parameters.n"):
        assert table[column].tolist() == pytest.approx(frame[column].tolist())


@pytest.mark.parametrize("arguments, status, words", [
    ("run", 2, "after --"),
    ("run -- ./absent", 1, "absent"),
    ("run --plain-only --traced-only -- true", 2, "does not go with"),
    ("run --plain true --baseline-command true -- true", 2, "does not go with"),
    ("run --core 100000 -- true", 2, "CPU 100000"),
    ("run --fail-pattern ( -- true", 2, "--fail-pattern"),
    ("run -D size -- true", 2, "NAME=VALUE"),
    ("run -r 1 --uftrace=--no-such-flag -- true", 1, "uftrace failed"),
    ("run -s other -- true", 1, "trace select"),
    ("run -i inputs.csv -- true", 2, "{NAME}"),
    ("run -i inputs.csv -- true {size}", 1, "(size)"),
    ("show nothing", 1, "no experiment 'nothing'"),
    ("select nothing --overhead 0", 2, "percentage"),
    ("list --format xml", 2, "jsonl"),
])
def test_bad_requests(perfsmith, phases, tmp_path, arguments, status, words):
    (tmp_path / "inputs.csv").write_text(INPUTS)
    assert words in perfsmith("trace", *arguments.split(), status=status).stderr
