import re
import shutil
import struct

import pytest

from harness import build, tool
from optimizing import denying, optimize, output_of, planted, script
from rewriting import HAZARDS, compiled, move_all


def checks(perfsmith, *arguments, status=0):
    rows = perfsmith.json("doctor", *arguments, status=status)["checks"]
    return {row["check"]: row for row in rows}


def by_bolt(path):
    output_of(tool("/usr/lib/llvm-19/bin/llvm-bolt"), planted(path.with_name("input")), "-o", path)


def with_go_note(path):
    output_of("objcopy", "--add-section", ".note.go.buildid=/dev/null", planted(path))


def changed(change):
    return lambda path: path.write_bytes(change(planted(path).read_bytes()))


def with_field(offset, layout, value):
    field = struct.pack(layout, value)
    return changed(lambda content: content[:offset] + field + content[offset + len(field):])


def with_lying_section(content):
    """The address of the first section is not where its bytes are loaded."""
    address = struct.unpack_from("<Q", content, 40)[0] + 64 + 16
    return content[:address] + struct.pack("<Q", 0x2000) + content[address + 8:]


def copy_of(name):
    return lambda path: shutil.copy(
        re.search(rf"(/\S*{name}\S*)", output_of("ldd", tool("sh")))[1], path)


def with_text_relocations(path):
    build(path, "planted.c", "-DLIBRARY=1", "-shared", "-fno-pic", "-mcmodel=large",
          "-fstack-protector-all", "-Wl,-z,notext")


REFUSED = {
    "already optimized": lambda path: shutil.move(move_all(planted(path)), path),
    "start from its original": by_bolt,
    "Go program": with_go_note,
    "another machine": with_field(18, "<H", 243),
    "not an ELF": lambda path: script(path, "true"),
    "part of glibc": copy_of("libc.so"),
    "dynamic loader": copy_of("ld-linux"),
    "text relocations": with_text_relocations,
    "no unwind tables": lambda path: planted(path, "-fno-asynchronous-unwind-tables"),
    "patched while it runs": lambda path: planted(path, "-fpatchable-function-entry=5"),
    "packed": with_field(60, "<H", 0),
    "cut short": changed(lambda content: content[:len(content) // 2]),
    "headers do not agree": changed(with_lying_section),
    "data appended": changed(lambda content: content + b"PK\5\6" + bytes(18)),
}


@pytest.mark.parametrize("words", REFUSED)
def test_doctor_and_optimize_give_one_true_reason(perfsmith, tmp_path, words):
    path = tmp_path / "subject"
    REFUSED[words](path)
    result = optimize(perfsmith, "--binary", path, "--", "true", status=3)
    assert result["verdict"] == "ineligible" and words in result["reason"]
    assert "link" not in result["reason"]
    assert result["reason"] in checks(perfsmith, path, status=1)["binary"]["detail"]


def test_it_says_how_much_of_a_stripped_file_could_move(perfsmith, tmp_path):
    path = compiled(tmp_path / "subject", "gcc", *HAZARDS, "-s")
    rows = perfsmith.json("doctor", path)["checks"]
    details = {
        check: [row["detail"] for row in rows if row["check"] == check]
        for check in ("movable", "stays")
    }
    movable, functions = re.match(r"([\d.]+)% of its code, in (\d+) ",
                                  details["movable"][0]).groups()
    assert int(functions) == perfsmith.json("verify", path, move_all(path))["functions"]
    assert any("labels" in detail for detail in details["stays"])
    shares = [float(movable), *(float(detail.split("%")[0]) for detail in details["stays"])]
    assert sum(shares) == pytest.approx(100, abs=1)


def test_machine_checks_name_what_is_missing(perfsmith):
    assert {"BOLT", "perf_event", "PMU", "LBR"} <= checks(perfsmith).keys()
    assert "/no/bolt" in checks(perfsmith, "--bolt", "/no/bolt", status=1)["BOLT"]["detail"]
    denying(perfsmith, "perf_event_open")
    denying(perfsmith, "unshare")
    found = checks(perfsmith)
    assert "perf_event_paranoid" in found["perf_event"]["detail"]
    assert found["stand-in"]["result"] == "limited"
