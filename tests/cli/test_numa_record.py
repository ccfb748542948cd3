"""`numa record` on this machine. tests/numa has what needs several nodes."""
import json
import platform
import re
import shutil
import sys
from pathlib import Path

import pytest

from harness import SUBJECTS, build

PAGES = 16 * 256
on_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="addresses need x86-64")
pytestmark = pytest.mark.skipif(
    int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) > 2,
    reason="an ordinary user may not record here")


def place_of(mark):
    lines = (SUBJECTS / "numa_first_touch.c").read_text().splitlines()
    return next(f"numa_first_touch.c:{number}" for number, line in enumerate(lines, 1)
                if f"/* {mark} */" in line)


@pytest.fixture(scope="module")
def subject(tmp_path_factory):
    folder = tmp_path_factory.mktemp("numa")
    return build(folder / "subject", "numa_first_touch.c", "-g", "-pthread")


@on_x86
def test_an_ordinary_user_finds_the_planted_mistake(unprivileged, subject):
    program = shutil.copy(subject, unprivileged.home)
    done = unprivileged("numa", "record", "--", program, "mistake", 16, 8000000)
    assert done.stdout == "perfsmith numa report store:1\n"
    report = unprivileged.json("numa", "report", "store:1")
    assert ("one NUMA node" in done.stderr) == (report["summary"]["nodes"] == 1)
    assert report["summary"]["unit"] == "samples of CPU time"
    assert report["lines"][0]["place"] == place_of("ACCESS")
    assert report["allocation_sites"][0]["place"] == place_of("ALLOCATION")
    assert report["first_touches"][0]["place"] == place_of("FIRST TOUCH")
    assert report["allocation_sites"][0]["first_touches"] >= 0.99 * PAGES
    assert "first-touch" in [finding["kind"] for finding in report["findings"]]
    assert "perfsmith-allocations" not in json.dumps(report)
    rows = unprivileged.json("report", "store:1")["rows"]
    assert not any("Access" in row["event"] for row in rows)
    assert "mov" in unprivileged("annotate", "store:1", "chase").stdout


@on_x86
def test_numaprofs_json_adds_up(perfsmith, subject, tmp_path):
    perfsmith("numa", "record", "-o", "out.json", "--no-allocations", "--", "sh", "-c",
              f"{subject} fixed 16 5000000; exit 7", status=7)
    profile = json.loads((tmp_path / "out.json").read_text())
    assert profile["infos"]["formatVersion"] == 2 and profile["allocs"] == {}
    assert len(profile["threads"][-1]["binding"]) == 1
    sampling = profile["infos"]["sampling"]
    placed = sum(sum(row) for thread in profile["threads"]
                 for row in thread["accessMatrix"].values())
    assert placed == sum(count for stats in profile["instructions"].values()
                         for name, count in stats.items() if name.endswith("Access")) > 0
    assert sampling["samples"] == placed + sum(
        sampling[key] for key in ("withoutAddress", "withoutNode", "onStack"))
    assert sum(profile["unrecovered"].values()) == sampling["withoutAddress"]
    report = perfsmith.json("numa", "report", "out.json")
    assert "first-touch" not in [finding["kind"] for finding in report["findings"]]
    ask = ["numa", "query", "out.json"]
    rows = json.loads(perfsmith(*ask, "getAsmFileStats", subject, "chase").stdout)
    text = json.loads(perfsmith(*ask, "loadBinaryDesass", subject, "chase").stdout).splitlines()
    hottest = max(rows, key=lambda line: sum(rows[line]["access"].values()))
    assert re.search(r"mov\w* \(%\w+, ?%\w+, ?8\)", text[int(hottest) - 1])


@pytest.mark.skipif("[always]" in "".join(
    path.read_text() for path in Path("/sys/kernel/mm").glob("transparent_hugepage/enabled")),
    reason="huge pages reach across the blocks")
@pytest.mark.parametrize("as_plugin", [False, True])
def test_every_allocator_has_its_site(perfsmith, tmp_path, as_plugin):
    flags = ["-shared", "-fPIC"] if as_plugin else []
    program = build(tmp_path / "program", "numa_allocators.cpp", "-g", *flags)
    command = [program]
    if as_plugin:
        script = f"import ctypes; assert not ctypes.CDLL('{program}').allocate()"
        command = [sys.executable, "-Sc", script]
    perfsmith("numa", "record", "-o", "out", "--", *command)
    found = {row["line"]: row["first_touches"]
             for row in perfsmith.json("numa", "report", "out")["allocation_sites"]
             if row["binary"] == str(program)}
    for number, line in enumerate((SUBJECTS / "numa_allocators.cpp").read_text().splitlines(), 1):
        if pages := re.search(r"// (\d+)$", line):
            assert found[number] == pytest.approx(int(pages[1]), rel=0.05), line


def test_bad_requests_and_other_profiles(perfsmith, tmp_path):
    perfsmith("numa", "record", status=2)
    perfsmith("numa", "record", "-F", "0", "--", "true", status=2)
    perfsmith("numa", "record", "-o", "out", "--", "./absent", status=125)
    perfsmith("numa", "record", "-o", "out", "--duration", "0.1", "--", "sleep", "100")
    (tmp_path / "stacks").write_text("main 1\n")
    assert "no NUMA data" in perfsmith("numa", "report", "stacks", status=1).stderr
