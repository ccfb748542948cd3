"""When things happened: ranges and slices in the commands, the exports and the pages."""
import json
import os
import struct
import subprocess

import pytest

from harness import PARANOID, Perfsmith, build, once, tool, wait_until
from test_record import pytestmark  # noqa: F401
from web_support import serving

BEFORE_MS = 400


@pytest.fixture(scope="module")
def spiked(tmp_path_factory):
    """The same spike as a recording, in the store, as perf.data and as a trace."""
    perfsmith = Perfsmith(tmp_path_factory.mktemp("spiked"))
    command = [build(perfsmith.home / "waits", "waits.c"), "spike", str(BEFORE_MS)]
    perfsmith("record", "--wall", "-o", "wall.pprof", "--", *command)
    perfsmith("record", "-g", "--", *command)
    options = {"cwd": perfsmith.home, "env": perfsmith.env, "check": True}
    subprocess.run([tool("perf"), "record", "-qNo", "perf.data", "--switch-events", *command],
                   **options)
    command[0] = build(perfsmith.home / "traced", "waits.c", "-pg")
    subprocess.run([tool("uftrace"), "record", "--no-libcall", *command], **options)
    return perfsmith


def selves(perfsmith, source, *options):
    rows = perfsmith.json("report", source, *options)["rows"]
    return {(row["event"], row["name"]): row["self"] for row in rows if row["self"]}


def spike_range(perfsmith, source):
    rows = perfsmith.json("report", source, "--by", "time")["rows"]
    rows = [row for row in rows if row["hottest"] == "spike" and row["start_seconds"] > 0.2]
    return rows[0]["start_seconds"], rows[-1]["end_seconds"]


@pytest.mark.parametrize("source", ["wall.pprof", "store:1", "perf.data", "uftrace.data"])
def test_the_spike_is_where_it_was_planted_and_ranges_add_up(spiked, source):
    start, end = spike_range(spiked, source)
    assert start > 0.95 * BEFORE_MS / 1000 and end - start < 0.3
    parts = [selves(spiked, source, "--time", text)
             for text in ("..200ms", "0.2..0.43s", "0.43 - ")]
    # The first sample of wall time also stands for the unsampled end of the start-up.
    assert all(value < 1e7 for (_, name), value in parts[0].items() if name == "spike")
    whole = {key: value for key, value in selves(spiked, source).items()
             if key[1] != "[not sampled]"}
    assert {key: sum(part.get(key, 0) for part in parts) for key in whole} == whole


def test_time_outlives_import_export_and_filters(spiked):
    spiked("export", "perf.data", "--to", "pprof", "--command", "waits", "-o", "copy.pprof")
    spiked("import", "perf.data")
    expected = spike_range(spiked, "perf.data")
    assert spike_range(spiked, "copy.pprof") == spike_range(spiked, "store:2") == expected


def test_what_keeps_no_time_says_so(spiked):
    (spiked.home / "stacks").write_text("main 1\n")
    for inputs in (["stacks"], ["wall.pprof", "store:1"]):
        for options in (["--time", "1..2"], ["--by", "time"]):
            assert "does not say when" in spiked("report", *inputs, *options, status=1).stderr
    for text in ("3", "2..1", "a..b"):
        spiked("report", "wall.pprof", "--time", text, status=2)


def test_speedscope_has_threads_in_time_order(spiked):
    document = json.loads(spiked("export", "wall.pprof", "--to", "speedscope").stdout)
    (thread,) = document["profiles"]
    assert thread["name"].startswith("wall: waits (")
    leaves = [document["shared"]["frames"][stack[-1]]["name"] for stack in thread["samples"]]
    first, second = [at for at, weight in enumerate(thread["weights"]) if weight > 1.5e8]
    asleep = "[blocked: sleep]" if os.geteuid() == 0 or PARANOID < 2 else "[blocked]"
    assert leaves[first] == leaves[second] == asleep and "spike" in leaves[first:second]
    assert thread["weights"][first] > 0.95 * BEFORE_MS * 1e6


def drag(page, first, last):
    """From and to shares of the tracks' width."""
    before = page.driver.current_url
    tracks = page.find("#tracks")
    width = tracks.size["width"]
    page.actions().move_to_element_with_offset(tracks, round((first - 0.5) * width), 0) \
        .click_and_hold().move_by_offset(round((last - first) * width), 0).release().perform()
    wait_until(lambda: page.driver.current_url != before, "the range is chosen")
    page.expect("#whole-time", "Whole")


def running_shares(page):
    """Where the first track is mostly in the colour of running, as shares of its width."""
    return page.script("""
        const canvas = document.querySelector("#tracks");
        const row = canvas.getContext("2d").getImageData(0, 42, canvas.width, 1).data;
        return [...Array(canvas.width).keys()]
            .filter((x) => row[4 * x] > 200 && row[4 * x + 2] < 90)
            .map((x) => x / canvas.width)""")


@once
@pytest.mark.parametrize("is_file", [False, True])
def test_a_spike_in_a_minute_is_found_by_dragging(perfsmith, page, is_file):
    minute_with_spike(perfsmith.home / "minute.data")
    perfsmith("export", "minute.data", "--to", "html", "-o", "report.html")
    with serving(perfsmith, "minute.data") as server:
        page.open((perfsmith.home / "report.html").as_uri() if is_file else server.url)
        seen = running_shares(page)
        assert seen and all(share == pytest.approx(41 / 60, abs=0.003) for share in seen)
        drag(page, seen[0] - 0.004, seen[-1] + 0.004)
        page.open(page.driver.current_url)
        text = page.find("#time").get_attribute("value")
        assert f"time={text}" in page.driver.current_url
        expected = perfsmith.json("report", "minute.data", "-e", "wall", "--time", text)["rows"]
        shown = page.rows("#rows")
        assert [row[-2] for row in shown] == [row["name"] for row in expected]
        assert [float(row[0].rstrip("%")) for row in shown] == pytest.approx(
            [row["self_percent"] for row in expected], abs=0.06)
        assert 5 < expected[1]["self_percent"] < 20 and page.focus() == "all"
        page.click("#whole-time")
        wait_until(lambda: "time=" not in page.driver.current_url, "the range is dropped")


def minute_with_spike(path):
    """perf.data of a thread that sleeps for a minute, but for 50 ms after 41 s."""
    sample_type = 0x6  # thread and time
    sample_id_all, context_switch = 1 << 18, 1 << 26
    dummy_event = struct.pack("<IIQQQQQ", 1, 128, 9, 1, sample_type, 0,
                              sample_id_all | context_switch).ljust(128, b"\0")
    switch, out = 14, 1 << 13
    records = [struct.pack("<IHH", 64, 0, 8 + 128) + dummy_event]
    records += [struct.pack("<IHHIIQ", switch, misc, 24, 7, 7, round((1 + seconds) * 1e9))
                for seconds, misc in [(0, out), (41, 0), (41.05, out), (60, 0)]]
    path.write_bytes(b"PERFILE2" + struct.pack("<Q", 16) + b"".join(records))
