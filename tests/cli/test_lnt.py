"""`perfsmith lnt` against LNT's own answers, Python's pickle and json, and real recordings."""
import base64
import json
import pickle
import random
import shutil
import struct
import subprocess
import zlib

import pytest

from harness import build, shared, tool

RECORDED = ["fib-aarch64", "fib2-aarch64", "segments-dyn", "segments-exec", "segments-shifted"]
STORED = [*RECORDED, "test", "edge", "empty"]
SAMPLE = {
    "counters": {"cycles": 1000000, "misses": 2000.0},
    "functions": {
        "hot": {"counters": {"cycles": 60.0, "misses": 25.0},
                "data": [[{"cycles": 75.0}, 4096, "\tadd x0"], [{}, 4100, "\tnop"],
                         [{"cycles": 25.0, "misses": 100.0}, 4104, "\tret"]]},
        "warm": {"counters": {"cycles": 12.5}, "data": [[{"cycles": 100.0}, 4096, "\tret"]]},
    },
}
STAND_IN_OBJDUMP = """#!/bin/sh
stem=$1
case "$2 $4" in
-p*) cat "$stem.p.out" ;;
-t*) cat "$stem.out" ;;
*) cat "$stem.${4#--start-address=}.out" ;;
esac
"""


def write_v1(path, content, protocol=4):
    path.write_bytes(zlib.compress(pickle.dumps(content, protocol)))
    return path


def ask(perfsmith, *arguments, **options):
    return json.loads(perfsmith("lnt", *arguments, **options).stdout)


def answers(perfsmith, path, *options):
    result = {query: ask(perfsmith, query, path, *options)
              for query in ("getVersion", "getTopLevelCounters", "getFunctions")}
    result["getCodeForFunction"] = {
        name: ask(perfsmith, "getCodeForFunction", *options, "--", path, name)
        for name in result["getFunctions"]}
    return result


def assert_matches(found, expected_name):
    """Compares as text, so that an integer does not pass for a float."""
    expected = json.loads(shared(f"lnt/{expected_name}").read_text())
    assert json.dumps(found, sort_keys=True) == json.dumps(expected, sort_keys=True)


@pytest.mark.parametrize("name", STORED)
def test_both_versions_answer_and_upgrade_as_in_lnt(perfsmith, tmp_path, name):
    first, second = (shared(f"lnt/{name}.v{version}.lntprof") for version in (1, 2))
    assert_matches(answers(perfsmith, first), f"{name}.v1.json")
    assert_matches(answers(perfsmith, second), f"{name}.v2.json")
    for source in (first, second):
        perfsmith("lnt", "upgrade", source, "out")
        assert (tmp_path / "out").read_bytes() == second.read_bytes()


@pytest.mark.parametrize("name, expected", [
    ("edge-protocol0.v1.lntprof", "edge.v1.json"), ("edge-protocol3.v1.lntprof", "edge.v1.json"),
    ("edge-protocol5.v1.lntprof", "edge.v1.json"), ("test.v1.b64", "test.v1.json"),
    ("test.v2.b64", "test.v2.json")])
def test_other_protocols_and_rendered_forms(perfsmith, name, expected):
    assert_matches(answers(perfsmith, shared(f"lnt/{name}")), expected)


@pytest.mark.parametrize("name", RECORDED)
def test_perf_data_imports_as_in_lnt(perfsmith, tmp_path, name):
    recording = shared(f"lnt/{name}.perf_data")
    (tmp_path / "objdump").write_text(STAND_IN_OBJDUMP)
    objdump = f"sh objdump {recording.with_suffix('.objdump')}"
    assert_matches(answers(perfsmith, recording, "--objdump", objdump), f"{name}.v1.json")
    perfsmith("lnt", "upgrade", recording, "out", env={"CMAKE_OBJDUMP": objdump})
    assert (tmp_path / "out").read_bytes() == shared(f"lnt/{name}.v2.lntprof").read_bytes()


def random_profile(rng):
    def text():
        return "".join(rng.choices("ab \t\\\"'é\x7f\x1bλ😀u", k=rng.randrange(6)))

    def number():
        bits = struct.unpack("d", struct.pack("Q", rng.getrandbits(62)))[0]
        return rng.choice([bits, rng.random() * 10 ** rng.randrange(-7, 20), 1e16, 1e-4, 100.0,
                           rng.getrandbits(rng.choice([7, 15, 31, 64])), -rng.getrandbits(40)])

    def counters():
        return {text(): number() for _ in range(rng.randrange(4))}

    data = [(counters(), rng.getrandbits(64), text()) for _ in range(40)]
    functions = {text(): {"counters": counters(), "data": []} for _ in range(5)}
    return {"counters": counters(),
            "functions": {**functions, "f": {"counters": counters(), "data": data}}}


@pytest.mark.parametrize("protocol", range(6))
def test_output_is_pythons_to_the_byte(perfsmith, tmp_path, protocol):
    content = random_profile(random.Random(protocol))
    path = write_v1(tmp_path / "in", content, protocol)
    functions = {name: {"counters": function["counters"], "length": len(function["data"])}
                 for name, function in content["functions"].items()}
    for arguments, expected in [
            (["getTopLevelCounters", path], json.dumps(content["counters"])),
            (["getFunctions", path], json.dumps(functions)),
            (["getFunctions", "--sortkeys", path], json.dumps(functions, sort_keys=True)),
            (["getCodeForFunction", path, "f"], json.dumps(content["functions"]["f"]["data"]))]:
        assert perfsmith("lnt", *arguments).stdout == expected + "\n"


def test_version_1_is_written_for_python_to_load(perfsmith, tmp_path):
    perfsmith("lnt", "upgrade", write_v1(tmp_path / "in", SAMPLE), "second")
    assert perfsmith("lnt", "getDisassemblyFormat", "second").stdout == "raw\n"
    assert perfsmith("lnt", "getFunctions", "second").stdout.startswith('{"hot": {"length": 3, ')
    perfsmith("lnt", "save", "second", "first", "--as-version", "1")
    written = (tmp_path / "first").read_bytes()
    assert written.startswith(b"\x78\x9c")
    loaded = pickle.loads(zlib.decompress(written))
    assert loaded["counters"] == SAMPLE["counters"]
    assert loaded["functions"]["warm"] == SAMPLE["functions"]["warm"]


def test_render_and_save(perfsmith, tmp_path):
    path = write_v1(tmp_path / "in", SAMPLE)
    rendered = perfsmith("lnt", "render", path).stdout
    assert rendered == base64.b64encode(path.read_bytes()).decode()
    name = perfsmith("lnt", "save", path, "--dir", "new/dir", "--prefix", "t-").stdout.strip()
    assert name.startswith("t-") and name.endswith(".lntprof")
    full = perfsmith("lnt", "save", rendered, "new/dir").stdout.strip()
    wrapped = '"' + base64.encodebytes(path.read_bytes()).decode().replace("\n", "\r\n") + '"'
    perfsmith("lnt", "save", "-", "piped", input=wrapped)
    for saved in (f"new/dir/{name}", full, "piped"):
        assert (tmp_path / saved).read_bytes() == path.read_bytes()


def test_exit_codes(perfsmith, tmp_path):
    path = write_v1(tmp_path / "in", SAMPLE)
    (tmp_path / "empty").touch()
    (tmp_path / "cut").write_bytes(path.read_bytes()[:-10])
    perfsmith("lnt", "getVersion", "absent", status=2)
    perfsmith("lnt", "upgrade", path, status=2)
    perfsmith("lnt", "getVersion", "empty", status=1)
    assert "cut short" in perfsmith("lnt", "upgrade", "cut", "out", status=1).stderr
    assert "'cold'" in perfsmith("lnt", "getCodeForFunction", path, "cold", status=1).stderr
    write_v1(path, {"counters": {}, "functions": {"f": {"counters": {"c": -1.0}}}})
    assert "negative" in perfsmith("lnt", "upgrade", path, "out", status=1).stderr
    assert not (tmp_path / "out").exists()


def test_a_pickle_that_calls_is_refused(perfsmith, tmp_path):
    path = write_v1(tmp_path / "in", {"counters": {}, "functions": {}, "extra": complex(1, 2)})
    assert "never run" in perfsmith("lnt", "getVersion", path, status=1).stderr


def test_shared_lists_count_against_the_limit(perfsmith, tmp_path):
    function = {"data": [[{}, 0, ""]] * 10000}
    functions = {str(number): function for number in range(10000)}
    path = write_v1(tmp_path / "in", {"counters": {}, "functions": functions})
    assert "limit of 10000000" in perfsmith("lnt", "getVersion", path, status=1).stderr


def test_version_2_is_read_lazily(perfsmith, tmp_path):
    perfsmith("lnt", "upgrade", write_v1(tmp_path / "in", SAMPLE), "out")
    path = tmp_path / "out"
    path.write_bytes(path.read_bytes().replace(b"BZh9", b"????"))
    assert ask(perfsmith, "getFunctions", path)["hot"]["length"] == 3
    assert "bzip2" in perfsmith("lnt", "getCodeForFunction", path, "hot", status=1).stderr


def test_a_profile_is_an_input_like_any_other(perfsmith, tmp_path):
    path = write_v1(tmp_path / "in", SAMPLE)
    perfsmith("lnt", "upgrade", path, "second")
    (tmp_path / "rendered").write_text(perfsmith("lnt", "render", "second").stdout)
    for name in ("in", "second", "rendered"):
        rows = {(row["name"], row["event"]): (row["samples"], row["self"], row["self_percent"])
                for row in perfsmith.json("report", name)["rows"]}
        assert rows["hot", "cycles"] == (None, 600000, 60)
        assert rows["warm", "cycles"] == (None, 125000, 12.5)
        assert rows["hot", "misses"] == (None, 500, 25)
    lines = perfsmith("annotate", "rendered", "hot").stdout.splitlines()
    assert any("add x0" in line and "75.0" in line and "1000" in line for line in lines)
    assert "hot" in perfsmith("diff", "in", "second", "--format", "csv").stdout
    perfsmith("export", "in", "--to", "lnt", "-o", "exported")
    assert (tmp_path / "exported").read_bytes() == (tmp_path / "second").read_bytes()


def test_functions_that_sum_past_the_total_keep_their_values(perfsmith, tmp_path):
    alias = {"counters": {"cycles": 80.0}}
    write_v1(tmp_path / "in", {"counters": {"cycles": 100}, "functions": {"a": alias, "b": alias}})
    assert [row["self"] for row in perfsmith.json("report", "in")["rows"]] == [80, 80]


@pytest.mark.parametrize("protocol", [0, 4])
def test_a_cut_file_gives_its_whole_functions(perfsmith, tmp_path, protocol):
    pickled = pickle.dumps(SAMPLE, protocol)
    (tmp_path / "cut").write_bytes(zlib.compress(pickled[:pickled.index(b"warm") + 20]))
    done = perfsmith("report", "cut", "--format", "json")
    assert "cut short" in done.stderr
    assert {row["name"] for row in json.loads(done.stdout)["rows"]} == {"hot", "[unknown]"}


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    """A program that is run twice, at a fixed period: both of which LNT's importer gets wrong."""
    folder = tmp_path_factory.mktemp("lnt")
    program = build(folder / "spin; x", "lnt_spin.cpp", "-rdynamic")
    done = subprocess.run([tool("perf"), "record", "-qN", "-e", "cpu-clock:u", "-c", "500000", "-o",
                           folder / "perf.data", "sh", "-c", '"$0"; "$0"', program])
    if done.returncode != 0:
        pytest.skip("perf cannot record here")
    return folder


def hottest(perfsmith, path, *options, **more):
    functions = ask(perfsmith, "getFunctions", path, *options, **more)
    assert sum(function["counters"]["cpu-clock:u"] for function in functions.values()) < 100.001
    name = max(functions, key=lambda name: functions[name]["counters"]["cpu-clock:u"])
    code = ask(perfsmith, "getCodeForFunction", path, name, *options, **more)
    assert functions[name]["counters"]["cpu-clock:u"] > 80
    assert sum(line[0].get("cpu-clock:u", 0) for line in code) == pytest.approx(100, abs=0.01)
    return name, code


def test_a_real_recording_in_process_by_objdump_and_exported(perfsmith, recorded):
    path = recorded / "perf.data"
    name, code = hottest(perfsmith, path, env={"PATH": "/nonexistent"})
    assert name in ("work::spin(unsigned long)", "spin_alias")
    other_name, other_code = hottest(perfsmith, path, "--objdump", tool("objdump"))
    assert (other_name, [line[:2] for line in other_code]) == (name, [line[:2] for line in code])
    perfsmith("export", path, "--to", "lnt", "-o", "exported")
    assert [line[1] for line in hottest(perfsmith, "exported")[1]] == [line[1] for line in code]


def test_the_binary_cache_root_and_neighbouring_files(perfsmith, recorded, tmp_path):
    for name in ("perf.data", "perf.data.old", "perf.data.copy"):
        shutil.copy(recorded / "perf.data", tmp_path / name)
    (tmp_path / "perf.data.txt").write_text("notes")
    env = {"LNT_BINARY_CACHE_ROOT": str(tmp_path / "cache")}
    done = perfsmith("lnt", "getFunctions", "perf.data", env=env)
    assert done.stdout == "{}\n"
    assert "its functions are left out" in done.stderr and "perf.data.copy" in done.stderr
    shutil.copytree(recorded, f"{tmp_path}/cache{recorded}")
    hottest(perfsmith, "perf.data", env=env)
