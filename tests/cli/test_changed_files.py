"""No name or line may come from a binary or a source that has changed since the recording."""
import json
import os
import shutil
import socket
import struct
import subprocess
import time
from pathlib import Path

import pytest

from harness import PARANOID, ROOT, SUBJECTS, build, needs_root, tool

pytestmark = pytest.mark.skipif(os.geteuid() != 0 and PARANOID > 2,
                                reason="kernel.perf_event_paranoid forbids recording")
HOUR = 3600


def perf_record(perfsmith, *words):
    subprocess.run([tool("perf"), "record", "-q", "-N", "-o", "perf.data", *map(str, words)],
                   cwd=perfsmith.home, env=perfsmith.env, check=True)
    return perfsmith.home / "perf.data"


def top(perfsmith, *words):
    done = perfsmith("report", *words, "--format", "json")
    return json.loads(done.stdout)["rows"][0]["name"], done.stderr


def date(path, seconds_from_now):
    os.utime(path, (time.time() + seconds_from_now,) * 2)


@pytest.fixture(scope="module")
def builds(tmp_path_factory):
    """Two programs that differ only in the name of the hot function."""
    folder = tmp_path_factory.mktemp("builds")
    return build(folder / "old", "spin.c"), build(folder / "new", "spin.c", "-Dleaf=false_name")


@pytest.fixture
def without_ids(perfsmith, builds):
    app = Path(shutil.copy(builds[0], perfsmith.home / "app"))
    perf_record(perfsmith, "-B", "-e", "cpu-clock:u", app, "main", 40)
    assert top(perfsmith, "perf.data") == ("leaf", "")
    return app


def test_a_binary_that_was_rewritten_gives_no_names(perfsmith, builds, without_ids):
    perfsmith("export", "perf.data", "--to", "pprof", "-o", "named.pprof")
    without_ids.write_bytes(builds[1].read_bytes())
    date(without_ids, 1)
    name, messages = top(perfsmith, "perf.data")
    assert name.startswith("0x") and "newer than the recording" in messages
    assert top(perfsmith, "perf.data", "--source-dir", ".")[0] == name
    assert "false_name" not in perfsmith("lnt", "getFunctions", "perf.data").stdout
    code = perfsmith.json("annotate", "named.pprof", "leaf")["functions"][0]["instructions"]
    assert not any(row.get("text") for row in code)


def test_the_inode_tells_where_the_times_do_not(perfsmith, builds, without_ids):
    kept = perfsmith.home / "kept" / without_ids.relative_to("/")
    kept.parent.mkdir(parents=True)
    without_ids.rename(kept)
    shutil.copy(builds[1], without_ids)
    date(perfsmith.home / "perf.data", HOUR)
    name, messages = top(perfsmith, "perf.data")
    assert name.startswith("0x") and "another file" in messages
    assert top(perfsmith, "perf.data", "--symfs", "kept")[0] == "leaf"


def test_a_binary_that_was_rebuilt_during_the_recording_names_only_its_own_samples(perfsmith,
                                                                                   builds):
    shutil.copy(builds[0], perfsmith.home / "app")
    shutil.copy(builds[1], perfsmith.home / "next")
    perf_record(perfsmith, "-e", "cpu-clock:u", "sh", "-c",
                "./app main 150; mv next app; ./app main 30")
    rows = perfsmith.json("report", "perf.data")["rows"]
    named = sum(row["samples"] for row in rows if row["name"] == "false_name")
    earlier = sum(row["samples"] for row in rows if row["binary"].endswith("app (deleted)"))
    assert earlier > 2 * named > 0


@pytest.mark.parametrize("host,options,is_named", [
    ("elsewhere", [], False), ("elsewhere", ["--symfs", "/"], True), (None, [], True)])
def test_another_hosts_numaprof_file_is_not_named_from_our_files(perfsmith, builds, host, options,
                                                                 is_named):
    symbols = subprocess.run(["nm", builds[0]], capture_output=True, text=True, check=True).stdout
    offset = next(int(line.split()[0], 16) for line in symbols.splitlines() if " leaf" in line)
    base = 0x7f0000000000
    profile = json.loads((ROOT / "tests" / "fixtures" / "numa" / "two-nodes.json").read_text())
    profile["infos"].update(hostname=host or socket.gethostname(), date="2100-01-01 00:00")
    profile.update(instructions={hex(base + offset): {"firstTouch": 5}}, allocs={})
    profile["symbols"] = {"strings": [], "instr": {}, "map": [
        {"lower": hex(base), "upper": hex(base + 0x4000), "offset": "0x0", "file": str(builds[0])}]}
    (perfsmith.home / "numa.json").write_text(json.dumps(profile))
    assert top(perfsmith, "numa.json", *options)[0].startswith("leaf") == is_named


@needs_root
def test_an_unfinished_recording_of_this_boot_names_the_kernel(perfsmith):
    path = perf_record(perfsmith, "-e", "cpu-clock:k", "dd", "if=/dev/zero", "of=/dev/null",
                       "bs=1M", "count=1000", "status=none")
    name = top(perfsmith, "perf.data")[0]
    content = bytearray(path.read_bytes())
    offset, size = struct.unpack_from("<QQ", content, 40)
    struct.pack_into("<Q", content, 48, 0)
    path.write_bytes(content[:offset + size])
    assert top(perfsmith, "perf.data")[0] == name and not name.startswith("0x")
    os.utime(path, (HOUR, HOUR))
    name, messages = top(perfsmith, "perf.data")
    assert name.startswith("0x") and "does not say which kernel" in messages


def record_source(perfsmith, compiler):
    source = Path(shutil.copy(SUBJECTS / "spin.c", perfsmith.home))
    date(source, -2 * HOUR)
    app = build(perfsmith.home / "app", source, "-g", compiler=tool(compiler))
    date(app, -HOUR)
    perfsmith("record", "--user-only", "--", app, "main", 40)
    assert "sink += i" in annotated(perfsmith)
    return source, app


def annotated(perfsmith, *options):
    done = perfsmith("annotate", "store:1", "leaf", *options)
    return done.stdout + done.stderr


def test_dwarfs_md5_tells_an_edit_from_a_new_date(perfsmith):
    source, _ = record_source(perfsmith, "clang")
    date(source, HOUR)
    assert "sink += i" in annotated(perfsmith)
    source.write_text(source.read_text().replace("sink += i", "sink -= i"))
    date(source, -2 * HOUR)
    text = annotated(perfsmith, "--source-dir", ".")
    assert "sink -= i" not in text and "differs from the source that was built" in text


def test_without_an_md5_the_date_tells_even_once_the_binary_is_gone(perfsmith):
    source, app = record_source(perfsmith, "gcc")
    date(source, -HOUR / 2)
    for _ in range(2):
        text = annotated(perfsmith)
        assert "sink += i" not in text and "written after the build" in text
        assert "sink += i" in annotated(perfsmith, "--source-dir", ".")
        app.unlink(missing_ok=True)


def test_a_checkout_whose_lines_have_moved_is_refused(perfsmith):
    source, _ = record_source(perfsmith, "gcc")
    source.write_text("\n\n" + source.read_text())
    assert "differs from the source that was built" in annotated(perfsmith, "--source-dir", ".")


def test_a_fresh_copy_of_a_cxx_source_is_shown(perfsmith):
    source = perfsmith.home / "a.cpp"
    source.write_text("""#define MAKE(name) int name() { return 1; }
MAKE(made)
template <typename T> struct Box { long spin(); };
template <typename T> __attribute__((noinline)) long
Box<T>::
spin() { volatile long sink = 0; for (int i = 0; i < 50000000; i++) sink += i; return sink; }
int main() { Box<int>().spin(); }
""")
    perfsmith("record", "--user-only", "--", build(perfsmith.home / "app", source, "-g"))
    date(source, HOUR)
    assert "sink += i" in perfsmith("annotate", "store:1", "*spin*", "--source-dir", ".").stdout
