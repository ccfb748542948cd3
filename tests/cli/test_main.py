import re


def test_every_command_has_help(perfsmith):
    for name in re.findall(r"^  (\S+(?: \S+)?)  ", perfsmith("--help").stdout, re.MULTILINE):
        assert f"perfsmith {name}" in perfsmith(*name.split(), "--help").stdout


def test_unknown_command_is_bad_usage(perfsmith):
    assert "unknown command 'no\\x1b'" in perfsmith("no\033", status=2).stderr
