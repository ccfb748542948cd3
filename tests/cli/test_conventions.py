"""Holds every command and every route to docs/conventions.md."""
import collections
import csv
import io
import re
import sys

import pytest

from harness import PERFSMITH, ROOT, Perfsmith, build, once, tool
from rewriting import move_all
from web_support import serving

sys.path.append(str(ROOT / "scripts"))
from command_help import read_commands  # noqa: E402

NUMA_FIXTURE = ROOT / "tests" / "fixtures" / "numa" / "two-nodes.json"
# What each command needs beside the option that is tried. No file has the name `absent`.
OPERANDS = {
    "annotate": "absent f", "daemon": "--config absent", "deploy": "absent",
    "diff": "absent absent", "doctor": "absent", "export": "absent --to svg", "import": "absent",
    "jitmap": "-l absent -o -", "numa query": "absent getInfos", "numa record": "-- ./absent",
    "numa report": "absent", "optimize": "-- ./absent", "record": "--branches -- ./absent",
    "report": "absent", "rollback": "absent", "serve": "absent", "store copy": "absent copy",
    "trace compare": "absent", "trace list": "absent", "trace run": "-- ./absent",
    "trace select": "absent", "trace show": "absent", "worker": "--config absent",
    "verify": "absent absent", "lnt getCodeForFunction": "absent f", "lnt save": "profile.lnt out",
    "lnt upgrade": "absent out",
    **{f"lnt {word}": "absent" for word in ["getDisassemblyFormat", "getFunctions", "render",
                                            "getTopLevelCounters", "getVersion"]},
}
NUMBERS = {"N", "M", "ID", "HZ", "PORT", "PID", "P", "PERCENT", "DURATION", "SIZE"}
CHOICES = {"FORMAT", "KEY", "COLUMN", "WHAT", "KIND", "SOURCE", "METHOD", "TIME"}
ZERO_MEANS_SOMETHING = {"--limit", "--port", "--core", "--min-allocation", "--keep-windows",
                        "--keep-history", "--max-size", "--min-gain"}
INSTANT = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ")
KEY = re.compile(r"(parameters\.)?[a-z][a-z0-9_]*")
OTHER_SPELLINGS = re.compile(
    r"(.*_)?(at|date|ms|ns|us|secs|kb|kib|mb|pct|share|size|duration|start|attempt)"
    r"|percent|bytes|seconds")
# Objects whose keys are the user's or the profile's.
FREE_KEYS = {"self", "self_percent", "total", "parameters", "facts", "functions"}


@pytest.fixture(scope="module")
def commands():
    return read_commands(str(PERFSMITH))


def value_name(option):
    return (option.value or "").partition("[")[0]


def run(perfsmith, command, *words):
    operands, dashes, workload = OPERANDS.get(command.name, "").partition("-- ")
    return perfsmith(*command.name.split(), *operands.split(), *words, *(dashes + workload).split(),
                     status=None, timeout=60)


def is_refused(done, words):
    lines = done.stderr.splitlines()
    return (done.returncode == 2 and not done.stdout and len(lines) == 2 and words in lines[0]
            and re.fullmatch(r"perfsmith: [^A-Z].*[^.]", lines[0])
            and lines[1].startswith("Usage: perfsmith "))


def test_an_option_is_spelled_alike_in_every_command(commands):
    forms, meanings = collections.defaultdict(set), collections.defaultdict(set)
    for command in commands:
        for option in command.options:
            forms[option.long].add((option.short, value_name(option)))
            meanings[option.short or option.long].add(option.long)
            assert re.fullmatch(r"--[a-z0-9]+(-[a-z0-9]+)*", option.long)
    assert [item for item in [*forms.items(), *meanings.items()] if len(item[1]) > 1] == []


def test_an_unknown_option_is_bad_usage(perfsmith, commands):
    assert [command.name for command in commands
            if not is_refused(run(perfsmith, command, "--nonsense"), "--nonsense")] == []


def test_a_workload_without_dashes_is_told_so(perfsmith, commands):
    for command in commands:
        for words in [["./app"], ["./app", "--its-own"]] * command.takes_workload:
            assert is_refused(perfsmith(*command.name.split(), *words, status=None), "put --")


def wrong_values(option):
    if value_name(option) in CHOICES:
        return ["plenty"]
    if value_name(option) not in NUMBERS:
        return [""] if option.takes_path or option.takes_directory else []
    # As a filter, process 0 is the idle task.
    takes_zero = option.long in ZERO_MEANS_SOMETHING or option.text.startswith("Only samples")
    zero = [] if takes_zero else ["0"]
    return ["-1", "plenty", "", "0x10", "9" * 30, *zero]


@once
def test_a_wrong_value_is_refused_before_any_work(perfsmith, commands):
    perfsmith("export", "-", "--to", "lnt", "-o", "profile.lnt", input="main 1\n")
    taken = []
    for command in commands:
        for option in command.options:
            for value in wrong_values(option):
                done = run(perfsmith, command, f"{option.long}={value}")
                if not is_refused(done, option.long):
                    taken.append(f"{command.name} {option.long}={value}: {done.stderr}")
    assert not taken, "\n".join(taken)
    assert not (perfsmith.home / "store").exists()


def test_what_is_not_there_is_a_failure_that_names_it(perfsmith, commands):
    for command in commands:
        if command.name in OPERANDS and not command.name.startswith("lnt "):
            done = run(perfsmith, command)
            assert done.returncode == (125 if command.name.endswith("record") else 1), command.name
            assert not done.stdout and "absent" in done.stderr, command.name
            assert done.stderr.splitlines()[-1].startswith("perfsmith: "), command.name


def faults_of(value, key="", has_free_keys=False):
    """Where a JSON value breaks the conventions."""
    if isinstance(value, list):
        return [fault for item in value for fault in faults_of(item, key)]
    if isinstance(value, dict):
        names = [] if has_free_keys else list(value)
        return [name for name in names
                if not KEY.fullmatch(name) or OTHER_SPELLINGS.fullmatch(name)] + [
            fault for name, item in value.items()
            for fault in faults_of(item, key if has_free_keys else name, name in FREE_KEYS)]
    if value is None:
        return []
    is_instant = isinstance(value, str) and bool(INSTANT.fullmatch(value))
    last_word = key.rpartition("_")[2]
    kinds = {"seconds": (int, float), "percent": (int, float), "bytes": int,
             "id": str if key.endswith("build_id") else int}
    fits = is_instant == (last_word == "time") and isinstance(value, kinds.get(last_word, object))
    return [] if fits else [f"{key}: {value!r}"]


@pytest.fixture(scope="module")
def answers(tmp_path_factory):
    """The command, with something of each kind in its store, and what it said in JSON."""
    tool("uftrace")
    perfsmith = Perfsmith(tmp_path_factory.mktemp("answers"))
    home = perfsmith.home
    build(home / "app", "traced_phases.c", "-O0", "-g", "-Wl,--emit-relocs")
    build(home / "new", "traced_phases.c", "-O1")
    (home / "inputs.csv").write_text("a,b\n1,1\n8,2\n2,9\n6,6\n12,1\n")
    (home / "daemon.conf").write_text(f"user = nobody\n[binary {home}/app]\nbenchmark = true\n")
    perfsmith("record", "-g", "--", build(home / "spin", "spin.c", "-g", "-pthread"), "main", 50)
    said = {}

    def ask(*lines):
        for line in lines:
            said[line] = perfsmith.json(*line.split(), status=None)

    ask(f"import {NUMA_FIXTURE}", "optimize --candidate new --test true --budget 1ms -- ./app 1 1",
        "trace run -x old -i inputs.csv -r 2 -- ./app {a} {b}", "trace select old --overhead 100",
        "trace run -x new -i inputs.csv -r 2 -- ./app {a} {b}", "trace compare old new")
    perfsmith("deploy", "app", "--candidate", "new")
    ask(f"verify spin {move_all(home / 'spin')}")
    ask("status", "attempts", "attempts 1", "doctor", "list", "list --binaries", "list --jobs",
        "daemon --config daemon.conf --check", "store copy store copy", "numa report store:2",
        "report store:1", "report store:1 --by line", "report store:1 --by thread",
        "annotate store:1 leaf", "diff store:1 store:1", "trace list", "trace list old",
        *(f"trace show old --by {by}" for by in ["build", "function", "input", "model"]))
    return perfsmith, said


@once
def test_every_command_spells_its_json_alike(commands, answers):
    _, said = answers
    with_rows = [command.name for command in commands
                 if any(option.long == "--format" for option in command.options)]
    assert [name for name in with_rows if not any(line.startswith(name) for line in said)] == []
    assert all(isinstance(answer, dict) for answer in said.values())
    assert {line: faults_of(answer) for line, answer in said.items() if faults_of(answer)} == {}


@once
@pytest.mark.parametrize("line", ["status", "attempts", "doctor", "list", "list --binaries",
                                  "report store:1", "diff store:1 store:1", "trace list"])
def test_csv_has_the_keys_of_json(answers, line):
    perfsmith, said = answers
    (rows,) = said[line].values()
    done = perfsmith(*line.split(), "--format", "csv", status=None)
    assert next(csv.reader(io.StringIO(done.stdout))) == list(rows[0])


@once
def test_every_route_spells_its_json_alike(answers):
    perfsmith, said = answers
    sources = "".join(path.read_text() for path in (ROOT / "src" / "web").glob("*.c"))
    # These two hold numaprof's own keys.
    routes = set(re.findall(r'\{"/api/v1/([^"]+)"', sources)) - {"numa-source", "numa-listing"}
    with serving(perfsmith) as server:
        given = {route: server.get(f"/api/v1/{route}", id=2 if "numa" in route else 1, base_id=1,
                                   ranking="lines",
                                   name="old" if route == "experiment" else "leaf")
                 for route in routes}
    assert {route: faults_of(answer) for route, answer in given.items() if faults_of(answer)} == {}
    same = {"attempts": "attempts", "attempt": "attempts 1", "profiles": "list",
            "binaries": "list --binaries", "experiments": "trace list"}
    assert {route: given[route] for route in same} == {
        route: said[line] for route, line in same.items()}
