"""Each page's figures in Chromium, against those of its command."""
import contextlib
import datetime
import json
import re
import shlex
import shutil
import socket
import sqlite3
import urllib.parse

import pytest

from harness import SUBJECTS, Perfsmith, build, once, tool, wait_until
from made_pprof import save_pprof
from test_serve import NUMA_FIXTURE
from web_support import serving

pytestmark = once
CPU = {"cpu-clock": "nanoseconds"}
NOON = int(datetime.datetime(2026, 3, 2, 12, tzinfo=datetime.timezone.utc).timestamp())


def percent(value):
    return f"{value:.2f}%"


def address(page, /, **parameters):
    return f"#/{page}?{urllib.parse.urlencode(parameters)}"


def printed_rows(text, heading):
    """The cells of the table that a command prints beneath the line with `heading`."""
    lines = text.splitlines() + [""]
    first = next(number for number, line in enumerate(lines) if heading in line) + 1
    return [re.split(r" {2,}", line.strip()) for line in lines[first:lines.index("", first)]]


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    """One recording of two programs that are both called app, and both have a function work."""
    perfsmith = Perfsmith(tmp_path_factory.mktemp("shop"))
    for folder, customer in (("old", "browse"), ("new", "buy")):
        (perfsmith.home / folder).mkdir()
        build(perfsmith.home / folder / "app", "shop.cpp", "-g", "-O1", f"-DCUSTOMER={customer}",
              "-fno-omit-frame-pointer")
    perfsmith("record", "-g", "--user-only", "--", "sh", "-c", "old/app 150; new/app 300")
    return perfsmith


@pytest.fixture(scope="module", params=["serve", "file"])
def shop_url(request, shop):
    if request.param == "file":
        shop("export", "store:1", "--to", "html", "--source-root", SUBJECTS, "-o", "shop.html")
        yield (shop.home / "shop.html").as_uri()
    else:
        with serving(shop, "store:1", "--source-root", SUBJECTS) as server:
            yield server.url


def test_the_profile_page_is_report(shop, shop_url, page):
    for options, parameters in (([], {}), (["--inline", "--sort", "total"],
                                           {"inline": 1, "sort": "total"})):
        page.open(shop_url + address("profile", limit=999, **parameters))
        printed = printed_rows(shop("report", "store:1", "-n", 0, *options).stdout, "Self %")
        assert page.rows("#rows") == [[f"{own}%", amount, f"{share}%", total, name, binary]
                                      for own, amount, share, total, _, binary, name in printed]
    assert [row[5] for row in page.rows("#rows") if row[4] == "work"] == ["new/app", "old/app"]


def test_a_function_is_that_of_one_binary(shop, shop_url, page):
    old = shop.home / "old" / "app"
    page.open(shop_url + address("code", name="work", **{"in": old}))
    (caller,) = [row for row in shop.json("report", "store:1", "--callers", "work", "--in",
                                          old)["rows"] if row["name"] != "main"]
    assert (percent(caller["total_percent"]), "browse", "old/app") in [
        (row[0], row[2], row[3]) for row in page.rows("#callers")]
    assert "buy" not in page.texts("#callers a")
    assert "2 binaries" in shop("report", "store:1", "--callers", "work").stderr

    # Its hottest instructions are a system header's, but it opens on the line that they are for.
    (body,) = [one for one in shop.json("annotate", "store:1", "work")["functions"]
               if one["binary"] == str(old)]
    hot = [line for line in body["lines"] if line["self"]]
    assert any("/usr/include/" in line["file"] for line in hot)
    assert page.texts(".code .file")[0] == str(SUBJECTS / "shop.cpp")
    assert re.search(r"accumulate|weigh\(\);", page.texts("[aria-label=Source] .marked")[0])
    assert page.texts("[aria-label=Source] .hot .heat") == [
        percent(*line["self_percent"].values()) for line in hot]

    page.click("#callers a", "browse")
    page.expect("h1", "browse")
    assert "work(prices)" in page.texts("[aria-label=Source] .sought.marked")[0]
    assert "call" in page.texts("[aria-label=Instructions] .sought")[0]
    page.click("#callers a", "main")
    page.expect(".sought", "CUSTOMER(atol")


def test_a_line_leads_to_that_line_of_its_inlined_function(shop, shop_url, page):
    new = str(shop.home / "new" / "app")
    lines = [row for row in shop.json("report", "store:1", "--by", "line")["rows"]
             if row["function"] == "weigh" and row["binary"] == new]
    page.open(shop_url + address("profile", by="line", limit=999))
    links = page.driver.find_elements("link text", f"shop.cpp:{lines[-1]['line']}")
    (link,) = [one for one in links
               if urllib.parse.quote("new/app", safe="") in one.get_attribute("href")]
    link.click()
    page.expect("h1", "weigh")
    assert page.texts("[aria-label=Source] .marked .place") == [str(lines[-1]["line"])]
    (row,) = [row for row in shop.json("report", "store:1", "--inline")["rows"]
              if row["name"] == "weigh" and row["binary"] == new]
    assert percent(row["self_percent"]) in page.texts(".figures strong")[0]
    page.expect(".body .note", "Inlined into work")
    page.expect(".body .note", f"{percent(row['self_percent'])} of the profile")
    hot = page.texts("[aria-label=Source] .hot .place")
    assert hot == sorted(str(one["line"]) for one in lines)


def test_typing_survives_a_redraw_and_going_back_loses_nothing(shop, page):
    with serving(shop) as server:
        page.open(server.url + address("profile", id=1, limit=1))
        page.click("summary", "Filters")
        page.find("#function").send_keys("tou")
        page.click_by_script("#direction-1")
        page.press("cher")
        assert page.find("#function").get_attribute("value") == "toucher"
        page.click_by_script("#direction-0")
        page.press(page.keys.ENTER)
        page.expect(".empty", "No samples of")
        assert "function=toucher" in page.driver.current_url

        page.open(server.url + address("profile", id=1, limit=1))
        page.find("#flame").send_keys(page.keys.DOWN, page.keys.ENTER)
        page.press("/", "w")
        page.expect("#flame-matched", "match")
        page.click("#more-limit")
        view = (page.driver.current_url, page.rows("#rows"), page.focus())
        assert len(view[1]) > 1 and view[2] != "all"
        for go_back in (page.driver.back, lambda: page.click(".back")):
            page.click("#rows a", "work")
            page.expect("h1", "work")
            go_back()
            page.expect("#flame-matched", "match")
            assert (page.driver.current_url, page.rows("#rows"), page.focus()) == view


def test_a_report_file_has_every_function_its_filter_and_its_warnings(perfsmith, page, tmp_path):
    stacks = [f"main;caller{number};shared {5000 - number}" for number in range(3500)]
    (tmp_path / "stacks").write_text("\n".join(["A title", "other 9", *stacks]))
    options = ["stacks", "--function", "sha*"]
    warning = perfsmith("export", *options, "--to", "html", "-o", "all.html").stderr
    last = perfsmith.json("report", *options)["rows"][-1]
    with serving(perfsmith, *options) as server:
        for url in (server.url, (tmp_path / "all.html").as_uri()):
            page.open(url)
            assert page.texts("#selection code") == ["--function 'sha*'"]
            assert page.texts(".warning") == [warning.removeprefix("warning: ").strip()]
            page.press("/", last["name"])
            wait_until(lambda: page.texts("#rows .name a") == ["caller3499"], "it is found")
            page.expect("#flame-matched", f"{percent(last['total_percent'])} match")
            page.click("#rows a")
            page.click("#callees a", "shared")
            page.expect("#callers .more", "3,480 not shown")
            page.click("#more-callers")
            assert page.texts("#callers a") == [f"caller{number}" for number in range(80)]
            page.click("#callers a", "caller79")
            page.click("#callers a", "main")
            page.expect(".figures", "(100.00%)")


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    """For 15 minutes from noon, in profiles of 45 s, host a uses one CPU and host b a half."""
    perfsmith = Perfsmith(tmp_path_factory.mktemp("history"))
    for host, binary, share in (("a", "/old/app", 1), ("b", "/new/app", 0.5)):
        paths = [save_pprof(perfsmith.home / f"{host}{start}", CPU,
                            [(binary, "main;work", int(45e9 * share))], NOON + start, 45)
                 for start in range(0, 900, 45)]
        perfsmith("import", "--host", host, *paths)
    return perfsmith


def test_the_timeline_is_level_and_times_are_the_browsers(history, page):
    with serving(history, env={"TZ": "America/New_York"}) as server, page.in_zone("Asia/Kolkata"):
        page.open(server.url + address("overview", since="2026-03-02 16:30",
                                       until="2026-03-02 18:30"))
        page.expect("#span", "2026-03-02 16:30:00 to 2026-03-02 18:30:00")
        plot = page.plots()["CPUs in use over time, by binary"]
        busy = {name: [point["y"] for point in points if point["y"]]
                for name, points in plot.items()}
        assert busy == {"old/app": pytest.approx([1] * 15), "new/app": pytest.approx([0.5] * 15)}

        page.open(server.url + address("overview", since="2026-03-02 17:35"))
        rows = history.json("report", "--since", "2026-03-02T12:05Z", "--by", "binary")["rows"]
        assert [(row[0], row[2]) for row in page.rows("#hottest")] == [
            (percent(row["self_percent"]), row["name"]) for row in rows]
        page.find("#host").send_keys("b", page.keys.ENTER)
        wait_until(lambda: len(page.rows("#hottest")) == 1, "one host is shown")
        page.click("#to-profile")
        printed = history("report", "--since", "2026-03-02T12:05Z", "--host", "b").stdout
        page.expect("#summary", printed.splitlines()[0])


def assert_is_diff(page, printed):
    assert page.texts("#summary") == [printed.partition("\n\n")[0]]
    assert page.rows("#rows") == [[*row[:4], f"{row[4]}%", f"{row[5]}%", row[7], row[6]]
                                  for row in printed_rows(printed, "Verdict")]


def test_ranges_are_compared_as_diff_compares_them(history, page):
    ranges = {"base_since": "2026-03-02T11:00Z", "base_until": "2026-03-02T12:03Z",
              "since": "2026-03-02T12:03Z", "until": "2026-03-02T13:00Z"}
    operands = ["store:{base_since}..{base_until}".format(**ranges),
                "store:{since}..{until}".format(**ranges)]
    with serving(history) as server:
        for compare in ("auto", "amounts"):
            page.open(server.url + address("diff", compare=compare, **ranges))
            assert_is_diff(page, history("diff", *operands, "--compare", compare).stdout)
            assert ("recorded second" in page.texts("#summary")[0]) == (compare == "auto")


def test_events_stay_and_a_diff_finds_the_common_one(perfsmith, page, tmp_path):
    before = [("/bin/app", "main;work", 4000), ("/bin/tool", "main;work", 1000)]
    after = [("/bin/app", "main;work", 9000, 7), ("/bin/tool", "main;work", 1000, 0)]
    perfsmith("import", save_pprof(tmp_path / "before", {"faults": "count"}, before, NOON))
    events = {"faults": "count", "misses": "count"}
    perfsmith("import", save_pprof(tmp_path / "after", events, after, NOON + 60))
    perfsmith("export", "store:2", "--baseline", "store:1", "--to", "html", "-o", "diff.html")
    printed = perfsmith("diff", "store:1", "store:2").stdout
    with serving(perfsmith) as server:
        for url in (server.url + address("diff", base_id=1, id=2),
                    (tmp_path / "diff.html").as_uri()):
            page.open(url)
            assert_is_diff(page, printed)

        page.open(server.url + address("profile", id=2))
        page.expect("#summary", "misses")
        page.click("summary", "Filters")
        page.find("#binary").send_keys("tool", page.keys.ENTER)
        page.expect(".empty", "No samples of misses")
        assert page.texts("#event option") == ["faults", "misses (no samples)"]


def last_two(path):
    return "/".join(str(path).split("/")[-2:])


def change_store(perfsmith, *statements):
    path = perfsmith.home / "store" / "catalog.sqlite"
    with contextlib.closing(sqlite3.connect(path)) as database, database:
        for statement in statements:
            database.execute(statement)


@pytest.fixture
def fleet(perfsmith, tmp_path):
    """Three deployed programs called app: one tried again, one replaced, one on another host."""
    original = build(tmp_path / "original", "two_moods.c")
    candidate = build(tmp_path / "candidate", "two_moods.c", "-O1")
    paths = [tmp_path / name / "app" for name in ("kept", "replaced", "far")]
    for number, path in enumerate(paths, 1):
        path.parent.mkdir()
        shutil.copy(original, path)
        perfsmith("optimize", "--binary", path, "--test", "true", "--candidate", candidate,
                  status=None)
        change_store(perfsmith, f"UPDATE attempts SET verdict = 'accepted', speedup = 0.{number}, "
                                "speedup_low = 0.05, speedup_high = 0.5, check_state = 'checked' "
                                f"WHERE id = {number}")
        state = {"PERFSMITH_STATE": str(tmp_path / "far-state")} if number == 3 else {}
        perfsmith("deploy", path, "--attempt", number, env=state)
    perfsmith("optimize", "--binary", paths[0], "--test", "false", "--candidate", candidate,
              status=None)
    change_store(perfsmith, "UPDATE attempts SET verdict = 'rejected', speedup = -0.41, "
                            "speedup_low = -0.5, speedup_high = -0.3, check_state = 'checked' "
                            "WHERE id = 4",
                 "UPDATE attempt_evidence SET figures = 'throughput\t/s\t12345.6\t7283.9\n"
                 "memory\tbytes\t3e6\t4e6\nlatency\tms\t0.25\t0.4237' WHERE id = 4",
                 "UPDATE attempts SET host = 'far' WHERE id = 3",
                 "UPDATE events SET host = 'far' WHERE attempt_id = 3")
    paths[1].unlink()
    shutil.copy(original, paths[1])
    samples = [(str(path), "main", (9 - number) * 10**9) for number, path in enumerate(paths)]
    perfsmith("import", save_pprof(tmp_path / "profile", CPU, samples, NOON, 60))
    return paths


def test_the_overview_is_status_and_optimizations_is_attempts(perfsmith, fleet, page):
    here = socket.gethostname()
    status = {last_two(row["binary"]): row for row in perfsmith.json("status")["binaries"]}
    assert [status[last_two(path)]["state"] for path in fleet[:2]] == ["deployed", "replaced"]
    with serving(perfsmith) as server:
        page.open(server.url)
        assert [row[:5] for row in page.rows("#status")] == [
            *([here, path, row["state"], "+10.0%" * (row["state"] == "deployed"),
               f"#{row['attempt_id']}"] for path, row in status.items()),
            ["far", "far/app", "deployed", "+30.0%", "#3"]]
        assert [row[3:] for row in page.rows("#hottest")] == [
            [f"deployed+10.0% on {here}", "#4 rejected"], [f"replacedon {here}", "#2 accepted"],
            ["deployed+30.0% on far", "#3 accepted"]]

        page.click("nav a", "Optimizations")
        assert [[row[0], *row[2:6]] for row in page.rows("#attempts")] == [
            [f"#{row['id']}", last_two(row["binary"]), row["host"], row["verdict"],
             f"{row['speedup']:+.1%}"] for row in perfsmith.json("attempts")["attempts"]]
        page.click("#attempts a", "#4")
        assert page.rows("#figures") == printed_rows(perfsmith("attempts", 4).stdout, "Figure ")


def test_other_hosts_are_as_they_last_told_the_store(perfsmith):
    perfsmith("import", "-", input="main 1\n")
    change_store(
        perfsmith,
        "INSERT INTO events (time_ns, host, path, action, attempt_id) VALUES "
        "(1, 'kept', '/app', 'deployed', 0), (2, 'kept', '/app', 'healthy', 0), "
        "(1, 'undone', '/app', 'deployed', 0), (3, 'undone', '/app', 'rolled back', 0), "
        "(1, 'upgraded', '/app', 'deployed', 0), (3, 'upgraded', '/app', 'replaced', 0)",
        "INSERT INTO standings (time_ns, host, path, state, attempt_id) VALUES "
        "(3, 'kept', '/app', 'rejected', 0), (2, 'undone', '/app', 'deployed', 0), "
        "(2, 'untried', '/app', 'ineligible', 0)")
    with serving(perfsmith) as server:
        states = {row["host"]: row["state"] for row in server.get("/api/v1/status")["other_hosts"]}
    assert states == {"kept": "deployed", "undone": "rolled back", "upgraded": "replaced",
                      "untried": "ineligible"}


def numa_of_two_binaries(folder):
    """The fixture, sampled, with a worse `sum` in a library and a loop that has no addresses."""
    profile = json.loads(NUMA_FIXTURE.read_text())
    profile["infos"]["sampling"] = {"frequency": 1000, "samples": 90000, "withoutAddress": 59000,
                                    "onStack": 500}
    profile["threads"][1]["stats"]["remoteAccess"] += 20000
    symbols = profile["symbols"]
    symbols["strings"] += ["/opt/lib/app", "/opt/lib/sum.c", "chase"]
    symbols["instr"].update({"0x7f0000001000": {"file": 7, "function": 4, "line": 5, "binary": 6},
                             "0x7f0000001010": {"file": 7, "function": 8, "line": 9, "binary": 6}})
    profile["instructions"]["0x7f0000001000"] = {"remoteAccess": 20000}
    profile["unrecovered"] = {"0x7f0000001010": 59000}
    (folder / "numa.json").write_text(json.dumps(profile))
    return folder / "numa.json"


def test_the_numa_page_is_numa_report(perfsmith, page, tmp_path):
    path = numa_of_two_binaries(tmp_path)
    perfsmith("export", path, "--to", "html", "-o", "numa.html")
    printed = perfsmith("numa", "report", path).stdout
    remote = f"{perfsmith.json('numa', 'report', path)['summary']['remote_percent']:.1f}%"
    assert re.search(rf"remote +29,000 +{remote}", printed)
    titles = {"functions": "Functions, most", "lines": "Lines",
              "allocation_sites": "Allocation sites", "first_touches": "First touches, in"}
    with serving(perfsmith, path) as server:
        for url in (server.url, (tmp_path / "numa.html").as_uri()):
            page.open(url)
            for ranking, title in titles.items():
                assert [[cell.replace("–", "-") for cell in row] for row in page.rows(f"#{ranking}")
                        ] == printed_rows(printed, title)[1:]
            assert page.texts(".figures strong")[0] == remote
            assert ["no address", "59,000"] in page.rows(".pie")
            page.click("#lines a", "sum.c:5")
            page.expect("h2", "Instructions: /opt/lib/app")
            assert page.texts(".marked .heat") == ["20,000"]
            page.open(url + address("numa", tab="functions"))
            assert [row[1:] for row in page.rows("#rows")][:3] == [
                ["59,000", "chase", "sum.c:9", "lib/app"], ["20,000", "sum", "sum.c:5", "lib/app"],
                ["10,000", "sum", "app.c:20", "app/app"]]
            page.expect("#code-details", "no address 59,000")


def test_the_traces_page_is_trace_show(perfsmith, page, tmp_path):
    tool("uftrace")
    name = "Bob's $first; try"
    program = build(tmp_path / "phases", "traced_phases.c", "-O0")
    for label, command in (("small", [program, 1, 2]), ("large", [program, 7, 3]),
                           ("broken", ["false"])):
        perfsmith("trace", "run", "-x", name, "--build-type", label, "-r", 1, "--", *command,
                  status=None)
    with serving(perfsmith) as server:
        page.open(server.url + address("traces"))
        for label in ("large", "small"):
            printed = perfsmith("trace", "show", name, "--by", "function", "--build-type", label)
            assert page.rows("#rows") == printed_rows(printed.stdout, "Self min")
            page.click("#builds a", "small")
        (failed,) = [run for run in perfsmith.json("trace", "show", name)["runs"]
                     if run.get("failure")]
        (row,) = page.rows("#failures")
        assert (row[1], row[3]) == ("broken", failed["failure"])
        assert shlex.split(page.texts(".note code")[0]) == ["perfsmith", "trace", "select", name]
