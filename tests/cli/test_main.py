import re

import pytest


def test_every_command_has_help(perfsmith):
    for name in re.findall(r"^  (\S+(?: \S+)?)  ", perfsmith("--help").stdout, re.MULTILINE):
        assert f"perfsmith {name}" in perfsmith(*name.split(), "--help").stdout


def test_unknown_command_is_bad_usage(perfsmith):
    assert "unknown command 'no\\x1b'" in perfsmith("no\033", status=2).stderr


@pytest.mark.parametrize("command, option", [
    ("record", "--duration"), ("numa record", "--duration"), ("numa record", "--min-allocation"),
    ("optimize", "--budget"), ("optimize", "--bolt-memory-limit"), ("trace run", "--time-limit"),
    ("store tidy", "--keep-history"), ("store tidy", "--max-size"),
])
def test_a_bad_quantity_is_named_by_its_option(perfsmith, command, option):
    workload = [] if command == "store tidy" else ["--", "true"]
    done = perfsmith(*command.split(), option, "plenty", *workload, status=2)
    assert f"perfsmith: {option}: 'plenty' is not a" in done.stderr
