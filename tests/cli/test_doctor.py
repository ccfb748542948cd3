import pytest

from harness import build, tool
from optimizing import denying, optimize, output_of, planted, script


def checks(perfsmith, *arguments, status=0):
    rows = perfsmith.json("doctor", *arguments, status=status)["checks"]
    return {row["check"]: row for row in rows}


def stripped(path):
    output_of("strip", planted(path))


def optimized(path):
    output_of(tool("/usr/lib/llvm-19/bin/llvm-bolt"), planted(path.with_name("input")), "-o", path)


def with_go_note(path):
    output_of("objcopy", "--add-section", ".note.go.buildid=/dev/null", planted(path))


def for_another_machine(path):
    content = bytearray(planted(path).read_bytes())
    content[18:20] = (243).to_bytes(2, "little")  # e_machine: RISC-V
    path.write_bytes(content)


@pytest.mark.parametrize("make, words", [
    (lambda path: build(path, "planted.c"), "no relocations"),
    (lambda path: planted(path, "-static"), "-Wl,--eh-frame-hdr"),
    (stripped, "stripped"),
    (optimized, "already optimized"),
    (with_go_note, "Go program"),
    (for_another_machine, "another machine"),
    (lambda path: script(path, "true"), "not an ELF"),
])
def test_doctor_and_optimize_give_one_verdict(perfsmith, tmp_path, make, words):
    path = tmp_path / "subject"
    make(path)
    result = optimize(perfsmith, "--binary", path, "--", "true", status=3)
    assert result["verdict"] == "ineligible" and words in result["reason"]
    assert result["reason"] in checks(perfsmith, path, status=1)["binary"]["detail"]


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_the_advised_flag_makes_a_binary_eligible(perfsmith, tmp_path, compiler):
    path = build(tmp_path / "subject", "planted.c")
    advice = checks(perfsmith, path, status=1)
    assert {"CMake", "cargo"} <= advice.keys()
    build(path, "planted.c", advice[compiler]["detail"].split()[-1],
          compiler=tool("clang-14" if compiler == "clang" else compiler))
    assert checks(perfsmith, path)["binary"]["result"] == "ok"


def test_machine_checks_name_what_is_missing(perfsmith):
    assert {"BOLT", "perf_event", "PMU", "LBR"} <= checks(perfsmith).keys()
    assert "/no/bolt" in checks(perfsmith, "--bolt", "/no/bolt", status=1)["BOLT"]["detail"]
    denying(perfsmith, "perf_event_open")
    denying(perfsmith, "unshare")
    found = checks(perfsmith)
    assert "perf_event_paranoid" in found["perf_event"]["detail"]
    assert found["stand-in"]["result"] == "limited"
