"""`numa query` and `numa report` on numaprof's files, and on ones made for real binaries."""
import json
import re
import shutil
import subprocess

import pytest

from harness import ROOT, build, shared, tool

PROFILES = ["generated-3node", "generated-3node-pruned", "numaprof-test-112688"]
FIXTURE = ROOT / "tests" / "fixtures" / "numa" / "two-nodes.json"
BASE = 0x7f0000000000


def query(perfsmith, path, *words):
    return json.loads(perfsmith("numa", "query", path, *words).stdout)


def public(name):
    expected = json.loads(shared(f"numaprof/{name}.expected.json").read_text())
    return shared(f"numaprof/{name}.json"), expected


def spread(mapping, count=12):
    """Some of the items, from all over: each query reads the file anew."""
    items = list(mapping.items())
    return items[::max(1, len(items) // count)]


@pytest.fixture
def profile():
    return json.loads(FIXTURE.read_text())


def save(perfsmith, content):
    path = perfsmith.home / "profile.json"
    path.write_text(json.dumps(content))
    return path


@pytest.mark.parametrize("name", PROFILES)
def test_answers_are_numaprofs(perfsmith, name):
    path, expected = public(name)
    for key, answer in expected.items():
        if key in ("hasFile", "hasBinary"):
            assert all(query(perfsmith, path, key, value) for value in answer)
            assert query(perfsmith, path, key, "/no/such/file") is False
        elif key in ("getFileStats", "getSoRelativeAddr"):
            for argument, value in spread(answer):
                assert query(perfsmith, path, key, argument, "--stored-bases") == value
        elif key == "getOneAddrOfSymbol":
            for binary, functions in answer.items():
                for function, value in spread(functions):
                    assert query(perfsmith, path, key, binary, function, "--stored-bases") == value
        elif key != "getAsmFileStats":
            assert query(perfsmith, path, key) == answer


@pytest.mark.parametrize("name", PROFILES[:2])
def test_instructions_are_on_numaprofs_lines(perfsmith, name):
    path, expected = public(name)
    objdump = f"sh -c 'cat \"$0\"' {shared('numaprof/generated-3node.objdump.txt')}"
    for binary, functions in expected["getAsmFileStats"].items():
        for function, rows in functions.items():
            assert query(perfsmith, path, "getAsmFileStats", binary, binary, function,
                         "--objdump", objdump) == rows


def test_without_the_binary_rows_are_known_by_address(perfsmith):
    path, expected = public(PROFILES[2])
    [(binary, functions)] = expected["getAsmFileStats"].items()
    assert functions.pop("??") == {"error": "KeyError"}
    assert query(perfsmith, path, "getAsmFileStats", binary, "??")
    for function, rows in spread(functions):
        found = query(perfsmith, path, "getAsmFileStats", binary, function)
        assert list(found.values()) == list(rows.values())
    assert query(perfsmith, path, "getSoRelativeAddr", "0x7f3f3e63a3cb") == "3a3cb"


def listing_of(binary):
    """Each function's block of `objdump -d`, as address to line number."""
    text = subprocess.check_output([tool("objdump"), "-d", binary], text=True)
    blocks = {}
    for block in text.split("\n\n"):
        if label := re.match(r"[0-9a-f]+ <(.*)>:", block):
            blocks[label[1]] = {line.split(":")[0].strip(): number
                                for number, line in enumerate(block.splitlines(), 1)
                                if line.count("\t") == 2}
    return blocks


def describe(profile, binary, base, addresses):
    """Makes the profile one of `binary`, loaded through a symlink, with all in one function."""
    segments = subprocess.check_output([tool("readelf"), "-lW", binary], text=True)
    loads = [[int(word, 16) for word in found] for found in
             re.findall(r"LOAD +(\S+) (\S+) \S+ (\S+)", segments)]
    keys = [hex(base + int(address, 16)) for address in addresses]
    profile["symbols"] = {
        "lowAddrMap": {"/lib/link": base + loads[0][1], "/old/bin/app": 0 if base else loads[0][1]},
        "map": [{"lower": hex(base + address & ~0xfff), "upper": hex(base + address + size),
                 "offset": hex(offset & ~0xfff), "file": "/old/bin/app"}
                for offset, address, size in loads],
        "strings": ["??", "/old/src/../app.c", "inlined", "/old/bin/app"],
        "instr": {key: {"file": 1, "function": 2, "binary": 3, "line": 1} for key in keys}}
    profile["instructions"] = {key: {"remoteAccess": 7} for key in keys}
    profile["allocs"] = {}


@pytest.mark.parametrize("flags, base", [(["-no-pie"], 0), (["-pie"], BASE),
                                         (["-pie", "-fuse-ld=lld"], BASE)])
def test_moved_binaries_and_inlined_functions(perfsmith, tmp_path, profile, flags, base):
    (tmp_path / "bin").mkdir()
    binary = build(tmp_path / "bin" / "app", "numa_first_touch.c", "-pthread", *flags)
    (tmp_path / "app.c").write_text("int moved;\n")
    blocks = listing_of(binary)
    in_main, in_worker = list(blocks["main"])[-8], list(blocks["work"])[3]
    describe(profile, binary, base, [in_main, in_worker])
    path = save(perfsmith, profile)
    subject = ["/old/bin/app", "inlined"]
    assert query(perfsmith, path, "getOneAddrOfSymbol", *subject) == "0x" + in_main
    for options in (["--substitute", f"/old={tmp_path}"], ["-S", tmp_path],
                    ["-S", tmp_path, "--objdump", "objdump"]):
        rows = query(perfsmith, path, "getAsmFileStats", *subject, *options)
        text = query(perfsmith, path, "loadBinaryDesass", *subject, *options).splitlines()
        lines = query(perfsmith, path, "loadBinaryDesassMap", *subject, *options)
        assert [row["addr"] for row in rows.values()] == [in_main, in_worker]
        assert lines[in_main] == blocks["main"][in_main] and text[0].endswith(" <main>:")
        for number, row in rows.items():
            assert text[int(number) - 1].lstrip().startswith(row["addr"] + ":")
        assert query(perfsmith, path, "getSource", "/old/app.c", *options) == "int moved;\n"
    assert "--substitute" in perfsmith("numa", "query", path, "loadBinaryDesass", *subject,
                                       status=1).stderr
    annotated = perfsmith("annotate", path, "inlined", "--substitute", f"/old={tmp_path}").stdout
    assert re.search(rf"\b{in_main}\b.*\b[a-z]{{3}}", annotated) and "ret" in annotated
    shutil.move(binary, tmp_path / "elsewhere")
    assert query(perfsmith, path, "loadBinaryDesassMap", subject[0], "elsewhere", subject[1])


def test_version_1_and_call_stacks(perfsmith, profile):
    functions = query(perfsmith, FIXTURE, "getFuncList")
    profile["infos"]["formatVersion"] = 1
    del profile["symbols"]["lowAddrMap"]
    profile["threads"][0]["stats"]["mcdramAccess"] = 5
    for table in ("instructions", "allocs"):
        profile[table] = [{"stack": ["0x555500001300", key], "stats": stats}
                          for key, stats in profile[table].items()]
    path = save(perfsmith, profile)
    assert query(perfsmith, path, "getFuncList") == functions
    assert query(perfsmith, path, "getSoRelativeAddr", "0x555500001200") == "1200"
    assert query(perfsmith, path, "getProcessSummary")["metrics"]["remoteMcdramAccess"] == 5
    rows = perfsmith.json("report", path, "--event", "remoteAccess")["rows"]
    assert {row["name"]: (row["self"], row["total"]) for row in rows} == {
        "sum": (9000, 9000), "main": (0, 9000)}


def test_counters_and_names_stay_exact(perfsmith, profile):
    profile["instructions"]["0x555500001200"]["remoteAccess"] = 2**64 - 1
    path = save(perfsmith, profile)
    path.write_text("\ufeff" + path.read_text().replace('"sum"', '"a\\d\tb"'))
    assert query(perfsmith, path, "getFuncList")["a\\d\tb"]["access"]["remoteAccess"] == 2**64 - 1


@pytest.mark.parametrize("keys, value, words", [
    (["infos", "formatVersion"], 3, "infos.formatVersion is 3"),
    (["symbols", "instr", "0x555500001200", "file"], 99, "symbols.instr.0x555500001200.file: 99"),
    (["topo"], {str(node): {} for node in range(5000)}, "topo: 5000 nodes"),
    (["topo"], {"0": {}, "4000000000": {}}, "topo.4000000000: no such node"),
    (["threads", 1, "accessMatrix", "0"], [1, 2, 3], "threads[1].accessMatrix.0: 3 values"),
    (["threads", 0, "numa"], 2, "threads[0].numa"),
    (["allocs", "0x555500001300", "remoteAccess"], 2**64, "allocs.0x555500001300.remoteAccess"),
    (["instructions"], 5, "instructions: expected an object"),
    (["process"], {}, "process: the key 'maxAllocatedPages' is missing"),
    (["config"], json.loads("[" * 100 + "]" * 100), "limit of 64 levels")])
def test_errors_name_the_key(perfsmith, profile, keys, value, words):
    parent = profile
    for key in keys[:-1]:
        parent = parent[key]
    parent[keys[-1]] = value
    assert words in perfsmith("numa", "report", save(perfsmith, profile), status=1).stderr


def test_malformed_json_and_bad_usage(perfsmith, tmp_path):
    text = FIXTURE.read_text()
    (tmp_path / "cut").write_text(text[:text.index('"distanceCnt"') + 15])
    assert "threads[0].distanceCnt" in perfsmith("report", "cut", status=1).stderr
    perfsmith("numa", "query", FIXTURE, "getNothing", status=2)
    perfsmith("numa", "query", FIXTURE, "getFileStats", status=2)


def test_report_names_the_mistake(perfsmith, profile):
    report = perfsmith.json("numa", "report", FIXTURE)
    assert (report["lines"][0]["place"], report["lines"][0]["remote_percent"]) == ("app.c:20", 90)
    assert report["allocation_sites"][0]["place"] == "app.c:30"
    assert report["matrix"][2] == {"thread_node": "node 1", "node_0": 9000, "node_1": 1000}
    assert [finding["kind"] for finding in report["findings"]] == ["first-touch"]
    assert "app.c:10 (fill)" in report["findings"][0]["text"]
    profile["threads"][1]["numa"] = -1
    text = perfsmith("numa", "report", save(perfsmith, profile)).stdout
    assert "not pinned" in text and "Remedy:" in text


def test_a_file_is_an_input_like_any_other(perfsmith, tmp_path):
    assert "sum" in perfsmith("diff", FIXTURE, FIXTURE, "-e", "remoteAccess", "--format",
                              "csv").stdout
    perfsmith("export", FIXTURE, "--to", "pprof", "-o", "recording")
    assert query(perfsmith, "recording", "getFuncList") == query(perfsmith, FIXTURE, "getFuncList")


def test_an_export_that_would_ignore_a_filter_is_refused(perfsmith):
    export = ["export", FIXTURE, "--to", "numaprof"]
    assert json.loads(perfsmith(*export).stdout) == json.loads(FIXTURE.read_text())
    for option in (["--function", "sum"], ["-e", "remoteAccess"]):
        refused = perfsmith(*export, *option, status=2)
        assert "takes no filter" in refused.stderr and not refused.stdout


def callgrind_totals(text):
    events = re.search(r"^events: (.*)", text, re.MULTILINE)[1].split()
    totals = dict.fromkeys(events, 0)
    for line in re.findall(r"^\d.*", text, re.MULTILINE):
        for event, count in zip(events, line.split()[1:]):
            totals[event] += int(count)
    return {event: total for event, total in totals.items() if total}


def test_callgrind_totals_are_the_converters(perfsmith):
    ours = perfsmith("export", shared(f"numaprof/{PROFILES[2]}.json"), "--to", "callgrind").stdout
    theirs = shared(f"numaprof/{PROFILES[2]}.callgrind").read_text()
    assert callgrind_totals(ours) == callgrind_totals(theirs)
