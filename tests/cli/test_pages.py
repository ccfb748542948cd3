"""Clicks through every page, the one-file report and the SVG graph in headless Chromium."""
import json
import shutil
import subprocess

import pytest

from harness import SUBJECTS, Perfsmith, build, once, tool, wait_until
from test_serve import NUMA_FIXTURE
from web_support import HOSTILE, build_hostile_spin, serving

pytestmark = once
FLAME_ROW = 20


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    perfsmith = Perfsmith(tmp_path_factory.mktemp("recorded"))
    program = build_hostile_spin(perfsmith.home)
    for milliseconds in (30, 300):
        perfsmith("record", "-g", "--user-only", "--", program,
                  "main", 100, "thread", milliseconds)
    return perfsmith


@pytest.fixture(scope="module")
def url(recorded):
    with serving(recorded, "--source-root", SUBJECTS) as server:
        yield server.url


def test_empty_pages_say_what_to_run(perfsmith, page):
    commands = {"Overview": "record", "Profile": "record", "Diff": "record",
                "Optimizations": "optimize", "NUMA": "numa record", "Traces": "trace run"}
    with serving(perfsmith) as server:
        page.open(server.url)
        for title, command in commands.items():
            page.click("nav a", title)
            page.expect(".empty pre", f"perfsmith {command}")


def test_from_the_overview_to_a_range(page, url):
    page.open(url)
    assert sum(point["y"] for point in page.plots()["CPUs in use over time, by binary"]["spin"]) > 0
    canvas = page.find(".plot canvas")
    reach = canvas.size["width"] // 2 - 2
    page.actions().move_to_element_with_offset(canvas, -reach, 0).click_and_hold() \
        .move_by_offset(2 * reach, 0).release().perform()
    wait_until(lambda: "until=" in page.driver.current_url, "the range is chosen")
    page.settle()
    page.expect("td", "none")
    page.click("#to-diff")
    page.expect(".empty", "No samples before")
    page.driver.back()
    page.click("#to-profile")
    page.expect("#rows a", HOSTILE)


def zoom_search_and_sort(page):
    """On the second recording, where the thread has most of the time."""
    page.click("button", "Bottom-up")
    flame = page.find("#flame")
    page.actions().move_to_element_with_offset(
        flame, 0, int(1.5 * FLAME_ROW - flame.size["height"] / 2)).click().perform()
    page.expect("#flame-reset", "Reset")
    assert page.focus() == "leaf"
    page.actions().move_to_element(page.find("h1")).perform()
    page.press(page.keys.DOWN, page.keys.LEFT, page.keys.ENTER)
    assert page.focus() == HOSTILE
    page.open(page.driver.current_url)
    assert page.focus() == HOSTILE
    page.click("#flame-reset")
    assert page.focus() == "all"

    page.press("/", "onerror")
    page.expect("#flame-matched", "% match")
    wait_until(lambda: page.texts("#rows .name a") == [HOSTILE], "the table is searched")
    assert page.texts("#flame-matched") == [page.texts("#rows .share")[1] + " match"]
    page.press(*[page.keys.BACKSPACE] * len("onerror"))
    page.expect("#rows a", "leaf")
    page.click("#sort-self")
    wait_until(lambda: page.texts("#rows .name a")[-1] == "leaf", "the table is reversed")
    page.click("#sort-name")
    page.expect("[aria-sort=ascending]", "Function")
    names = page.texts("#rows .name a")
    assert names.index("in_thread") < names.index("leaf") < names.index("main")


def open_the_code(page):
    page.click("#rows a", "leaf")
    page.expect(".row.hot", "sink += i")
    page.click(".row.hot", "sink += i")
    assert len(page.texts(".row.marked")) > 1
    page.click("#next-hot")
    assert "at=0x" in page.driver.current_url
    page.expect("td a", HOSTILE)


def test_the_profile_page(page, url):
    page.open(f"{url}#/profile")
    zoom_search_and_sort(page)
    page.click("#sort-total")
    page.click("button", "Line")
    page.expect("#rows a", "spin.c:")
    page.click("button", "Thread")
    page.click("#rows a", "spin-worker")
    page.expect("summary", "Filtered by thread")
    assert HOSTILE not in page.texts("#rows a")
    page.open(f"{url}#/profile?id=2")
    open_the_code(page)
    page.click("td a", HOSTILE)
    page.expect("h1", HOSTILE)


def test_the_diff_page(page, url):
    page.open(f"{url}#/diff?compare=amounts")
    page.expect("#summary", "changed by more than sampling noise")
    page.click("#total")
    page.expect("#rows tr", "in_thread")
    assert [row for row in page.texts("#rows tr") if "in_thread" in row][0].startswith("grew")
    page.find("#flame").send_keys(page.keys.DOWN)
    page.expect("#flame-details", "before")
    page.open(f"{url}#/diff?base_id=1&id=2&total=1&limit=1")
    page.press("/", "onerror")
    page.click("#rows a", HOSTILE)
    page.expect("#flame-matched", "% match")
    page.expect("dd", "spin")


def test_unlike_profiles_are_not_compared_unasked(recorded, perfsmith, page, tmp_path):
    shutil.copytree(recorded.home / "store", tmp_path / "store")
    perfsmith("import", "-", "--service", "shop", input="main;busy 1000000\n")
    with serving(perfsmith) as server:
        page.open(f"{server.url}#/diff")
        assert "base_id=1&id=2" in page.driver.current_url
        page.click("nav a", "Overview")
        assert page.find("#event").get_attribute("value") in ("cpu-clock", "cycles")
        page.find("#service").send_keys("shop", page.keys.ENTER)
        page.expect(".empty", "No samples of")
        page.find("#event").send_keys("samples")
        wait_until(lambda: "samples a second over time, by binary" in page.plots(),
                   "the service is plotted")


def test_a_narrow_dark_window(page, url):
    page.emulate(380, 700, "dark")
    try:
        page.open(f"{url}#/code?id=2&name=leaf")
        assert not page.overflows()
        for title in ("Overview", "Profile", "Diff"):
            page.click("nav a", title)
            assert not page.overflows(), title
        page.click("nav a", "Profile")
        name = page.find("#rows .name")
        assert name.location["x"] + 100 < 380
        dark = page.find("body").value_of_css_property("background-color")
        page.click("#theme", "Light")
        page.open(page.driver.current_url)
        assert page.find("body").value_of_css_property("background-color") != dark
    finally:
        page.script("localStorage.clear()")
        page.emulate()


def test_a_missing_token_is_asked_for(page, url):
    page.driver.get(url.partition("?")[0] + "#/profile?id=1")
    field = page.find("#token")
    assert all("401" in entry["message"] for entry in page.driver.get_log("browser"))
    field.send_keys(url, page.keys.ENTER)
    page.expect("#rows a", "leaf")


def test_a_report_is_one_file_that_needs_nothing(recorded, page, tmp_path):
    recorded("export", "store:2", "--baseline", "store:1", "--to", "html", "--title", HOSTILE,
             "--source-root", SUBJECTS, "-o", tmp_path / "report.html")
    page.open((tmp_path / "report.html").as_uri())
    page.expect("#summary", "Comparing")
    page.click("nav a", "Profile")
    page.expect("h1", HOSTILE)
    zoom_search_and_sort(page)
    page.click("button", "Function")
    open_the_code(page)
    assert page.script("return performance.getEntriesByType('resource')") == []


def test_the_svg_graph_zooms_and_searches(recorded, page, tmp_path):
    recorded("export", "store:2", "--to", "svg", "-o", tmp_path / "graph.svg")
    page.open((tmp_path / "graph.svg").as_uri())
    page.click("#frames g", HOSTILE)
    labels = page.texts("#frames g:not(.hidden) text")
    assert HOSTILE in labels and "in_thread" not in labels
    page.click("#reset")
    assert "in_thread" in page.texts("#frames g:not(.hidden) text")
    page.find("#search").click()
    page.driver.switch_to.alert.send_keys("IN_THREAD")
    page.driver.switch_to.alert.accept()
    (row,) = [row for row in recorded.json("report", "store:2")["rows"]
              if row["name"] == "in_thread"]
    shown = float(page.texts("#matched")[0].split()[1].rstrip("%"))
    assert shown == pytest.approx(row["total_percent"], abs=0.06)


def test_the_optimizations_page(perfsmith, page, tmp_path):
    program = build(tmp_path / "moods", "two_moods.c", "-Wl,--emit-relocs")
    (result,) = perfsmith.json(
        "optimize", "--binary", program, "--profile", "samples", "--training-budget", "1s",
        "--budget", "1s", "--test", "echo '<img src=x> says the hook'",
        "--", program, "a", 10, status=None)["results"]
    perfsmith("optimize", "--binary", program, "--test", "true", "--candidate",
              build(tmp_path / "new", "two_moods.c", "-O1"), status=None)
    perfsmith("deploy", program, "--attempt", 2)
    perfsmith("rollback", program)
    with serving(perfsmith) as server:
        page.open(f"{server.url}#/optimizations")
        assert page.texts(".badge:first-child") == ["unverified", result["verdict"], "rolled back",
                                                    "deployed"]
        page.open(f"{server.url}#/optimizations?limit=1")
        assert page.texts(".badge") == ["unverified", "rolled back"]
        page.click("#more-limit")
        page.click("td a", "#1")
        page.expect("pre", "<img src=x> says the hook")
        page.click("summary", "BOLT's log")
        page.expect("pre", "BOLT-INFO")
        pairs = server.get("/api/v1/attempt", id=1)["pairs"]
        plots = page.plots()
        assert pairs and [point["y"] for point in plots["The time of each run"]["candidate"]] == [
            pair["candidate_seconds"] for pair in pairs]
        estimate = plots["The speedup of each pair"]["estimate"][0]["y"]
        assert estimate == pytest.approx(result["speedup"])


def numa_profile(folder):
    """The fixture, moved onto the first instruction of a real function with a hostile name."""
    program = build_hostile_spin(folder)
    symbols = subprocess.check_output(["nm", program], text=True).splitlines()
    address = next(int(line.split()[0], 16) for line in symbols if line.endswith(" leaf"))
    text = NUMA_FIXTURE.read_text().replace("0x555500001200", hex(0x555500000000 + address))
    text = text.replace("/opt/app/./app.c", str(SUBJECTS / "spin.c"))
    text = text.replace("/opt/app/app", str(program)).replace('"sum"', json.dumps(HOSTILE))
    text = text.replace('"hostname": "unknown", "date": "2026-01-02 03:04", ', "")
    (folder / "numa.json").write_text(text)
    return folder / "numa.json"


def tour_numa(page):
    page.expect("li", "touched")
    assert page.plots()["Accesses"]["Accesses"][:2] == [1500, 9000]
    assert page.texts(".matrix td") == ["0", "0", "500", "0", "9,000", "1,000"]
    page.click("button", "Threads")
    page.expect("h2", "Accesses by thread")
    assert page.plots()["Accesses by thread"]["remote"] == [0, 9000]
    page.click("td a", "1")
    page.expect("dd", "10.00% to 90.00%")
    page.click("button", "Functions")
    page.click("#rows a", HOSTILE)
    page.expect(".row.hot", "push")
    page.expect("#code-details", "local 1,000 · remote 9,000")
    page.click("button", "Where allocated")
    page.expect(".row.hot", "static void leaf")
    assert page.texts("#rows .name a") == ["main"]


def test_the_numa_pages(perfsmith, page, tmp_path):
    path = numa_profile(tmp_path)
    perfsmith("import", path)
    with serving(perfsmith, "--source-root", SUBJECTS) as server:
        page.open(f"{server.url}#/numa")
        tour_numa(page)
    perfsmith("export", path, "--to", "html", "--source-root", SUBJECTS, "-o", "numa.html")
    page.open((tmp_path / "numa.html").as_uri())
    tour_numa(page)


def test_the_traces_page(perfsmith, page, tmp_path):
    tool("uftrace")
    program = build(tmp_path / "phases", "traced_phases.c", "-O0")
    (tmp_path / "inputs.csv").write_text("parses,sorts\n1,1\n8,2\n2,9\n6,6\n12,1\n3,12\n")
    perfsmith("trace", "run", "-x", HOSTILE, "--build-type", "full", "-i", "inputs.csv", "-r", 1,
              "--", program, "{parses}", "{sorts}")
    perfsmith("trace", "select", HOSTILE)
    with serving(perfsmith) as server:
        page.open(f"{server.url}#/traces?figure=calls")
        page.click("td a", "parse")
        wait_until(lambda: list(page.plots().get("Functions across inputs", ())) == ["parse"],
                   "one function is plotted")
        plots = page.plots()
        assert plots["Functions across inputs"]["parse"] == [1, 8, 2, 6, 12, 3]
        assert plots["Trace size by build"]["Trace size by build"][0] > 0
        assert len(plots["Predicted against measured run time"]["input"]) == 6
