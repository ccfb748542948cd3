"""The check, on files that are wrong."""
import re
import struct

import pytest

from harness import PERFSMITH, SANITIZED, tool
from optimizing import RELOCATIONS, output_of, planted
from rewriting import (EXCEPTIONS, HAZARDS, bytes_at, compiled, instructions, move_all, moved,
                       overwrite, symbols)


@pytest.fixture
def pair(tmp_path):
    program = compiled(tmp_path / "hazards", "gcc", *HAZARDS)
    return program, move_all(program)


def faults(perfsmith, program, rewritten):
    report = perfsmith.json("verify", program, rewritten, status=3)
    assert not report["verified"]
    return [(fault["function"], fault["offset"], fault["rule"]) for fault in report["faults"]]


def jump(source, target):
    return b"\xe9" + struct.pack("<i", target - source - 5)


def test_a_right_file_is_verified_with_its_figures(perfsmith, pair):
    said = perfsmith("verify", *pair).stdout
    assert re.match(r"Verified: \d+ instructions in \d+ moved functions", said)
    assert perfsmith.json("verify", *pair)["functions"] == len(
        {name for name in moved(pair[1]) if not name.endswith(".cold")} | {"switches.cold"})


def test_a_changed_instruction_is_named_by_function_offset_and_rule(perfsmith, pair):
    program, rewritten = pair
    overwrite(rewritten, moved(rewritten)["marked"][0] + 5, b"\x47")
    assert faults(perfsmith, *pair) == [("marked", 4, "instruction")]
    assert re.search(r"marked +\+0x4 +instruction", perfsmith("verify", *pair, status=3).stdout)


def test_a_call_to_another_function_is_found(perfsmith, pair):
    program, rewritten = pair
    new = moved(rewritten)
    call = next(at for name in ("switches", "switches.cold") if name in new
                for at, text in instructions(rewritten, *new[name])
                if re.match(r"call .*<twice>", text))
    overwrite(rewritten, call + 1, struct.pack("<i", new["compared"][0] - call - 5))
    assert [(name, rule)
            for name, _, rule in faults(perfsmith, *pair)] == [("switches", "call-target")]


@pytest.mark.parametrize("name", ["entered_inside", "is_read", "tiny"])
def test_an_entry_jump_over_bytes_that_are_needed_is_found(perfsmith, pair, name):
    program, rewritten = pair
    old = symbols(program, ".text")[name][0]
    overwrite(rewritten, old, jump(old, moved(rewritten)[name][0]))
    assert "entry-jump" in [rule for _, _, rule in faults(perfsmith, *pair)]


def test_an_entry_jump_that_loops_is_found(perfsmith, pair):
    old = symbols(pair[0], ".text")["after_tiny"][0]
    overwrite(pair[1], old, jump(old, old))
    assert faults(perfsmith, *pair) == [("after_tiny", 0, "entry-jump")]


def test_an_address_that_moves_only_in_one_place_is_found(perfsmith, pair):
    program, rewritten = pair
    old, new = symbols(program, ".text")["compared"][0], moved(rewritten)["compared"][0]
    rewritten.write_bytes(rewritten.read_bytes().replace(struct.pack("<QQ", 8, new),
                                                         struct.pack("<QQ", 8, old), 1))
    assert faults(perfsmith, *pair) == [("compared", 0, "address")]


def test_two_functions_that_get_one_address_are_found(perfsmith, tmp_path):
    source = tmp_path / "twins.c"
    source.write_text("""
        __attribute__((noipa)) int inner(int x) { return x * 3; }
        __attribute__((noipa)) int outer(int x) { return inner(x); }
        int (*volatile pointers[])(int) = {inner, outer};
        int main(void) { return pointers[0] == pointers[1]; }""")
    program = compiled(tmp_path / "twins", "gcc", "-O2", source)
    rewritten = move_all(program)
    inner, outer = (struct.pack("<QQ", 8, moved(rewritten)[name][0]) for name in ("inner", "outer"))
    rewritten.write_bytes(rewritten.read_bytes().replace(outer, inner))
    assert [rule for _, _, rule in faults(perfsmith, program, rewritten)] == ["address"]


def test_a_way_through_memory_that_cannot_run_is_found(perfsmith, pair):
    program, rewritten = pair
    build_id = re.search(r"\.note\.gnu\.build-id +NOTE +(\w+)",
                         output_of("readelf", "-SW", rewritten))
    detour, old = int(build_id[1], 16) + 16, symbols(program, ".text")["after_tiny"][0]
    overwrite(rewritten, detour, jump(detour, moved(rewritten)["after_tiny"][0]))
    overwrite(rewritten, old, jump(old, detour))
    assert faults(perfsmith, *pair) == [("after_tiny", 0, "entry-jump")]


def test_program_headers_out_of_order_or_less_aligned_are_found(perfsmith, pair):
    right = pair[1].read_bytes()
    headers = [right[64 + 56 * index:][:56] for index in range(right[56])]
    first_load = next(header for header in headers if header[0] == 1)
    for wrong in (right.replace(b"".join(headers), b"".join([*headers[1:], headers[0]])),
                  right.replace(first_load, first_load[:48] + struct.pack("<Q", 16))):
        pair[1].write_bytes(wrong)
        assert faults(perfsmith, *pair) == [(None, None, "headers")]


def test_data_that_was_taken_for_a_slot_is_found(perfsmith, pair):
    program, rewritten = pair
    code = instructions(program, *symbols(program, ".text")["table_then_data"])
    table = next(
        int(text.split("# ")[1].split()[0], 16) for _, text in code if text.startswith("lea"))
    overwrite(rewritten, table + 8, bytes_at(rewritten, table + 4, 4))
    assert faults(perfsmith, *pair) == [("table_then_data", 0, "table-slot")]


def test_other_changes_are_found(perfsmith, pair):
    program, rewritten = pair
    right = rewritten.read_bytes()
    rewritten.write_bytes(right.replace(b"cleaned up", b"cleaned on", 1))
    assert [rule for _, _, rule in faults(perfsmith, *pair)] == ["unlisted-change"]
    stack = struct.pack("<II", 0x6474e551, 6)
    rewritten.write_bytes(right.replace(stack, struct.pack("<II", 0x6474e551, 7), 1))
    assert faults(perfsmith, *pair) == [(None, None, "headers")]
    rewritten.write_bytes(right.replace(b"\0rand\0", b"\0time\0", 1))
    assert faults(perfsmith, *pair) == [(None, None, "headers")]


def test_a_lost_probe_is_found(perfsmith, tmp_path):
    program = compiled(tmp_path / "exceptions", "g++", *EXCEPTIONS)
    rewritten = move_all(program)
    output_of("objcopy", "--remove-section", ".note.stapsdt", rewritten)
    assert [rule for _, _, rule in faults(perfsmith, program, rewritten)] == ["probe"]


@pytest.mark.parametrize("flags", [[], ["-fno-pie", "-no-pie"]], ids=str)
def test_every_seeded_mutation_is_caught(tmp_path, flags):
    each = 20 if SANITIZED else 100
    tried = {}
    for program in (compiled(tmp_path / "exceptions", "g++", *EXCEPTIONS, *flags),
                    compiled(tmp_path / "hazards", "gcc", *HAZARDS, *flags)):
        said = output_of(PERFSMITH.with_name("mutate"), program, move_all(program), 5 * each, 1)
        for kind, caught, count in map(str.split, said.splitlines()):
            assert caught == count, kind
            tried[kind] = tried.get(kind, 0) + int(count)
    assert len(tried) == 5 and min(tried.values()) >= each


def test_files_that_cannot_be_compared_are_refused_with_the_cause(perfsmith, pair, tmp_path):
    program, rewritten = pair
    other = planted(tmp_path / "other", RELOCATIONS)
    output_of(tool("/usr/lib/llvm-19/bin/llvm-bolt"), other, "-o", tmp_path / "bolted")
    (tmp_path / "cut").write_bytes(rewritten.read_bytes()[:9000])
    for files, words in [((other, rewritten), "another build"), ((rewritten, program), "no note"),
                         ((other, "bolted"), "BOLT's own output"), ((program, "cut"), "cut short")]:
        assert words in perfsmith("verify", *files, status=1).stderr
