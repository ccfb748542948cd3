"""Spellings that the manual shows, and that the tests of their own features do not use."""
import json
import re
import sys

from harness import PERFSMITH, ROOT, build, once, tool

sys.path.append(str(ROOT / "scripts"))
from command_help import read_commands  # noqa: E402


@once
def test_every_command_has_the_short_form_of_help(perfsmith):
    for command in read_commands(str(PERFSMITH)):
        assert command.summary in perfsmith(*command.name.split(), "-h").stdout


def test_the_long_options_of_record(perfsmith):
    spin = build(perfsmith.home / "spin", "spin.c", "-fno-omit-frame-pointer", "-pthread")
    perfsmith("record", "--stacks", "--output", "r.pprof", "--", spin, "main", 50)
    assert "in_main;leaf " in perfsmith("export", "r.pprof", "--to", "folded").stdout
    # Refused for its two targets, and so without recording the machine.
    assert (perfsmith("record", "--all", "--", "true", status=2).stderr
            == perfsmith("record", "-a", "--", "true", status=2).stderr)


def test_a_region_goes_with_a_bucket(perfsmith):
    assert "needs a bucket" in perfsmith("store", "init", "--s3-region", "eu", status=2).stderr


def test_the_long_options_of_trace_run(perfsmith):
    (perfsmith.home / "work").mkdir()
    (perfsmith.home / "inputs.csv").write_text("n\n1.0\n")
    done = perfsmith("trace", "run", "--experiment", "e", "--inputs", "inputs.csv", "--literal",
                     "--param", "word=loud", "--repeat", 2, "--directory", "work", "--hide-output",
                     "--plain-only", "--format", "jsonl", "--",
                     "sh", "-c", 'echo "$0$1" | tee -a said', "{word}", "{n}")
    assert [json.loads(line)["experiment"] for line in done.stdout.splitlines()] == ["e", "e"]
    assert set((perfsmith.home / "work" / "said").read_text().split()) == {"loud1.0"}
    assert "loud1.0" not in done.stderr


@once
def test_the_options_that_choose_builds_and_functions(perfsmith):
    tool("uftrace")
    app = build(perfsmith.home / "app", "traced_phases.c", "-O0", "-pg")
    (perfsmith.home / "inputs.csv").write_text("a,b\n1,1\n8,2\n2,9\n6,6\n12,1\n")
    for revision in ["r1", "r2"]:
        perfsmith("trace", "run", "-i", "inputs.csv", "-r", 1, "--build-range", revision, "--",
                  app, "{a}", "{b}")
    model = perfsmith("trace", "select", "app", "--overhead", 100, "--max-functions", 1, "--flags")
    assert len(re.findall(r"-[PF] ", model.stdout)) == 1
    compare = ["trace", "compare", "app", "--build-range", "r1", "--baseline-range"]
    assert "too few" in perfsmith(*compare, "r2", "--alpha", "0.000001", status=1).stderr
    assert "no runs of a baseline" in perfsmith(*compare, "r9", status=1).stderr
