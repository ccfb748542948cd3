"""The server's API and its guards. test_pages.py has the browser."""
import concurrent.futures
import json
import re
import shutil
import socket
import urllib.parse

import pytest

from harness import ROOT, SUBJECTS, Perfsmith, once, shared, wait_until
from web_support import HOSTILE, build_hostile_spin, report_answers, serving

NUMA_FIXTURE = ROOT / "tests" / "fixtures" / "numa" / "two-nodes.json"
NUMAPROF_ROUTES = {
    "index/infos": "getInfos", "index/numa-topo": "getNumaTopo",
    "index/process-summary": "getProcessSummary", "index/numa-page-stats": "getNumaPageStats",
    "index/process-access-matrix": "getProcessAccessMatrix",
    "index/process-distance-cnt": "getProcessDistanceCnt",
    "threads/infos": "getThreadInfos", "details/threads": "getThreadInfos",
    "sources/functions": "getFuncList", "asm/functions": "getAsmFuncList",
}


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    """The command, with two recordings in its store."""
    perfsmith = Perfsmith(tmp_path_factory.mktemp("recorded"))
    program = build_hostile_spin(perfsmith.home)
    for milliseconds in (30, 200):
        perfsmith("record", "-g", "--", program, "main", 60, "thread", milliseconds)
    return perfsmith


@pytest.fixture(scope="module")
def server(recorded):
    with serving(recorded, "--allow-host", "perf.example") as started:
        yield started


def test_the_api_gives_what_the_commands_give(recorded, server):
    def same(route, words, **parameters):
        answer = server.get(f"/api/v1/{route}", limit=0, **parameters)["rows"]
        assert answer and answer == recorded.json(*words)["rows"]

    same("report", ["report", "store:2"], id=2)
    same("report", ["report", "store:2", "--by", "line", "--inline"], id=2, by="line", inline=1)
    same("report", ["report", "store:2", "--callers", "leaf"], id=2, callers="leaf")
    same("report", ["report", "store:2", "--command", "spin"], id=2, command="spin")
    same("diff", ["diff", "store:1", "store:2", "--total"], base_id=1, id=2, total=1)
    (worker,) = [row["tid"] for row in recorded.json("report", "store:2", "--by", "thread")["rows"]
                 if row["command"] == "spin-worker"]
    same("diff", ["diff", "store:1", "store:2", "--thread", worker], base_id=1, id=2, thread=worker)
    assert "taken by name" in str(server.get("/api/v1/warnings", base_id=1, id=2, thread=worker))
    totals = [server.get("/api/v1/profile", id=id)["events"][0]["total"] for id in (1, 2)]
    assert server.get("/api/v1/profile", since="1h")["events"][0]["total"] == sum(totals)
    for route, key in (("timeline", "rows"), ("binaries", "binaries")):
        assert sum(row["self"] for row in server.get(f"/api/v1/{route}")[key]) == sum(totals)
    assert server.get("/api/v1/profiles") == recorded.json("list")
    assert server.get("/api/v1/binaries") == recorded.json("list", "--binaries")


def test_a_report_file_has_the_servers_answers(recorded):
    options = ["store:2", "--baseline", "store:1", "--command", "spin*", "--source-root", SUBJECTS]
    answers = report_answers(recorded("export", *options, "--to", "html").stdout)
    assert {path.removeprefix("api/v1/") for path, _, _ in answers} == {
        "site", "profile", "warnings", "report", "flame", "calls", "annotate", "diff",
        "diff-events", "diff-flame", "moments", "tracks"}
    with serving(recorded, *options) as server:
        for path, parameters, answer in answers:
            if path != "api/v1/warnings":  # It has those of the questions so far.
                query = urllib.parse.urlencode({**parameters, "whole": 1})
                assert json.loads(server.request(f"/{path}?{query}").text) == answer, parameters


def test_a_zoom_path_holds_in_another_profile(server):
    whole = server.get("/api/v1/flame", id=1, bottom_up=1)
    (leaf,) = [one for one in whole["functions"] if one["name"] == "leaf"]
    zoomed = server.get("/api/v1/flame", id=2, bottom_up=1, zoom=leaf["key"], search="IN_THREAD")
    names = [zoomed["functions"][frame[0]]["name"] for frame in zoomed["frames"][1:]]
    assert names[0] == "leaf" and HOSTILE in names and zoomed["frames"][2][1] == 1
    (row,) = server.get("/api/v1/report", id=2, search="in_thread")["rows"]
    assert zoomed["matched"] == row["total"]


@pytest.mark.parametrize("path, status, words", [
    ("/api/v1/nothing", 404, "no such route"),
    ("/../../etc/passwd", 404, "no such route"),
    ("/api/v1/report?id=99", 404, "99"),
    ("/api/v1/report?id=-1", 400, "id takes a number"),
    ("/api/v1/report?id=1&sort=%ff%00", 400, "sort takes"),
    ("/api/v1/timeline?since=soon", 400, "soon"),
    ("/api/v1/timeline?since=1h&until=2h", 400, "ends before"),
    ("/api/v1/timeline?since=14:00&zone=../../etc/passwd", 400, "zone takes"),
    ("/api/v1/report?since=1h&pid=1", 400, "no pids"),
    ("/api/v1/flame?id=1&resolution=99999999", 400, "up to"),
    ("/api/v1/diff?id=1", 400, "baseline"),
    ("/api/v1/annotate?id=1&name=nothing", 404, "no function"),
    ("/api/index/infos.json?id=1", 404, "no NUMA profile"),
])
def test_a_bad_request_is_told_why(server, path, status, words):
    response = server.request(path)
    assert response.status == status and words in json.loads(response.text)["error"]


def test_the_token_and_the_host_are_checked(server):
    assert server.address[0] == "127.0.0.1" and len(server.token) == 32
    for path in ("/", "/api/v1/profiles"):
        assert server.request(f"{path}?token={server.token}", {}).status == 200
        for wrong in ("", "?token", "?token=", f"?token={server.token[:-1]}x"):
            assert server.request(path + wrong, {}).status == 401
        assert server.request(path, {"Authorization": "Bearer "}).status == 401
    statuses = {"localhost:9000": 200, "[::1]": 200, "PERF.example": 200, "evil.example": 403,
                "localhost.evil.example": 403, "127.0.0.1:80@evil.example": 403, "": 403}
    for host, status in statuses.items():
        assert server.request(f"/?token={server.token}", {"Host": host}).status == status, host


def test_it_only_reads_and_only_so_much(server):
    for method in ("POST", "PUT", "DELETE"):
        assert server.request("/api/v1/profiles", method=method).status == 405
    assert server.request("/api/v1/profiles", body="x").status == 413
    try:
        assert server.request("/?" + "x" * 70000).status == 414
    except ConnectionError:
        pass  # The refusal may overtake the request.
    page = server.request("/")
    policy = page.getheader("Content-Security-Policy")
    assert "default-src 'none'" in policy and "unsafe" not in policy
    assert page.getheader("Set-Cookie") is None


@once
def test_a_request_that_never_ends_is_cut_off(server):
    def is_cut_off():
        try:
            client.send(b"x")
            return False
        except ConnectionError:
            return True

    with socket.create_connection(server.address) as client:
        client.send(b"GET /?")
        assert server.get("/api/v1/site")["shows"] == "store"
        wait_until(is_cut_off, "the server hangs up", seconds=60)


def test_the_options_of_access(perfsmith, tmp_path):
    assert "needs a token" in perfsmith("serve", "--listen", "0.0.0.0", "--no-token",
                                        status=2).stderr
    (tmp_path / "token").write_text("short\n")
    assert "16" in perfsmith("serve", "--token-file", "token", status=1).stderr
    (tmp_path / "token").write_text("\ufeffa+longer/token&word=\r\n")
    with serving(perfsmith, "--token-file", "token") as server:
        assert server.token == "a+longer/token&word="
        assert server.get("/api/v1/extent") == {"first_time": None, "last_time": None}
        assert "--port 0" in perfsmith("serve", "--port", server.address[1], status=1).stderr
    with serving(perfsmith, "--no-token") as server:
        assert server.request("/", {}).status == 200
    assert not (tmp_path / "store").exists()


def test_sources_come_only_from_beneath_the_roots(recorded, server):
    (leaf,) = server.get("/api/v1/annotate", id=2, name="leaf")["functions"]
    assert {line["text"] for line in leaf["lines"]} == {None}
    assert "--source-root" in leaf["notes"][0]
    for folder in (recorded.home, SUBJECTS):
        html = recorded("export", "store:2", "--to", "html", cwd=folder).stdout
        assert ("sink += i" in str(report_answers(html))) == (folder == SUBJECTS)
    with serving(recorded, "--source-root", SUBJECTS) as allowed:
        assert allowed.get("/api/v1/annotate", id=2, name="leaf") == recorded.json(
            "annotate", "store:2", "leaf")


def test_a_profile_cannot_name_its_way_to_other_files(perfsmith, tmp_path):
    (tmp_path / "root").mkdir()
    for name in ("root/app.c", "root/other.c", "secret"):
        (tmp_path / name).write_text(f"text of {name}")
    profile = json.loads(NUMA_FIXTURE.read_text())
    profile["symbols"]["strings"][1] = "../app.c"
    profile["symbols"]["strings"].append(str(tmp_path / "secret"))
    next(iter(profile["symbols"]["instr"].values()))["file"] = 6
    (tmp_path / "numa.json").write_text(json.dumps(profile))
    with serving(perfsmith, "numa.json", "--source-dir", "root") as server:
        assert server.get("/api/sources/no-path-file/{..}/app.c") == "text of root/app.c"
        server.get(f"/api/sources/file{tmp_path}/secret", status=403)
        server.get(f"/api/sources/file{tmp_path}/root/other.c", status=404)
        assert server.get("/api/v1/numa-source", file=tmp_path / "secret")["text"] is None


@pytest.mark.parametrize("name", ["generated-3node", "numaprof-test-112688"])
def test_numaprofs_routes_give_its_answers(perfsmith, name):
    path = shared(f"numaprof/{name}.json")
    expected = json.loads(path.with_suffix(".expected.json").read_text())
    with serving(perfsmith, path) as server:
        for route, query in NUMAPROF_ROUTES.items():
            assert server.get(f"/api/{route}.json") == expected[query], route
        for file, lines in expected["getFileStats"].items():
            tail = re.sub(r"(?<![^/])(\.\.?)(?=/)", r"{\1}", file).removeprefix("/")
            route = "file-stats" if "/" in file else "no-path-file-stats"
            assert server.get(f"/api/sources/{route}/{tail}") == lines, file
        for binary, functions in expected.get("getAsmFileStats", {}).items():
            for function, rows in functions.items():
                answer = server.get(f"/api/asm/file-stats{binary}", func=function)
                assert "error" in rows or {row["addr"]: row for row in answer.values()} == {
                    row["addr"]: row for row in rows.values()}


def test_fifty_clients_while_the_store_is_written(recorded, perfsmith, tmp_path):
    shutil.copytree(recorded.home / "store", tmp_path / "store")
    routes = ["timeline", "profiles", "flame", "report", "attempts"]

    def ask_until_written(number):
        while True:
            was_written = writer.done()
            server.get(f"/api/v1/{routes[number % len(routes)]}", since=f"{number % 12 + 1}h")
            if was_written:
                return

    def write():
        for number in range(5):
            (tmp_path / "stacks").write_text(f"main;f{number} 1\n")
            perfsmith("import", "stacks")

    with serving(perfsmith) as server, concurrent.futures.ThreadPoolExecutor(51) as pool:
        writer = pool.submit(write)
        list(pool.map(ask_until_written, range(50)))
        writer.result()
        assert len(server.get("/api/v1/profiles")["profiles"]) == 7
