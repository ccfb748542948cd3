"""Rewritten programs do what their originals do, whatever built them."""
import os
import re
import shutil
import signal
import struct

import pytest

from harness import SUBJECTS, once, tool
from optimizing import output_of
from rewriting import (EXCEPTIONS, HAZARDS, behaviour, bytes_at, compiled, instructions, move_all,
                       moved, symbols)

NOT_PIE = ["-fno-pie", "-no-pie"]
BUILDS = {
    "pie": ["gcc"],
    "not-pie": ["gcc", *NOT_PIE],
    "relocations": ["gcc", *NOT_PIE, "-Wl,--emit-relocs"],
    "packed-relocations": ["gcc", "-Wl,-z,pack-relative-relocs", "-rdynamic"],
    "hardened": ["gcc", "-fcf-protection", "-Wl,-z,now,-z,ibtplt", "-fexceptions"],
    "unoptimized": ["gcc", "-O0"],
    "large-model": ["gcc", "-mcmodel=large"],
    "one-segment": ["gcc", "-Wl,-z,noseparate-code,--hash-style=sysv,--build-id=none"],
    "static": ["gcc", "-static", "-fexceptions"],
    "static-pie": ["gcc", "-static-pie"],
    "musl": ["musl-gcc", "-static"],
    "clang": ["clang", "-fuse-ld=lld"],
    "clang-not-pie": ["clang", "-fuse-ld=lld", *NOT_PIE],
}
STAYING = {"adds_to_label", "holds_data", "counts_down", "calls_itself", "returns_past",
           "restartable", "falls_off"}
MOVING = {"switches", "threads_code", "comes_back", "uses_thread_storage", "exits_thread", "tiny",
          "entered_inside", "is_read", "table_then_data", "main"}


def hazards(tmp_path, build="pie"):
    compiler, *flags = BUILDS[build]
    return compiled(tmp_path / "hazards", compiler, *HAZARDS, *flags)


@pytest.mark.parametrize("build", BUILDS)
def test_hazards_behave_alike_stripped_or_not(tmp_path, build):
    program = hazards(tmp_path, build)
    expected = behaviour(program)
    assert expected[0] == 0 and "equal: 1 1 1" in expected[1] and "cleaned up" in expected[1]
    rewritten = move_all(program)
    assert behaviour(rewritten) == expected
    if build != "large-model":
        assert MOVING <= moved(rewritten).keys()
    assert not STAYING & moved(rewritten).keys()
    output_of("strip", program)
    for seed in (2, 3):
        assert behaviour(move_all(program, seed)) == expected


@pytest.mark.parametrize("build", [["gcc", "-O2", "-DNOTES"], ["gcc", "-O2", "-DNOTES", *NOT_PIE],
                                   ["clang", "-O0"]], ids=" ".join)
def test_a_program_that_knows_its_own_addresses_behaves_alike(tmp_path, build):
    program = compiled(tmp_path / "own", *build, "-D_GNU_SOURCE", SUBJECTS / "own_addresses.c")
    expected = behaviour(program)
    assert expected[1].startswith("-1\nwarning\nafter it") and expected[1].endswith("done\n")
    assert ("noted: 1" in expected[1]) == ("-DNOTES" in build)
    for seed in range(6):
        assert behaviour(move_all(program, seed)) == expected


def test_a_number_after_a_table_of_pointers_is_no_slot(tmp_path):
    source = tmp_path / "after.c"
    source.write_text("""
        #include <stdio.h>
        const long limits[] = {NUMBER, 7};
        __attribute__((noipa)) int choose(int k, int x) {
            switch (k) {
            case 0: return x * 3 + puts("a");   case 1: return x - puts("b");
            case 2: return x ^ puts("c");       case 3: return x * puts("d");
            case 4: return x | puts("e");       default: return 0;
            }
        }
        int main(int n, char **words) {
            return choose(n, n) * 0 * printf("%ld\\n", *(volatile long *)&limits[n - 1]);
        }""")
    program = compiled(tmp_path / "after", "gcc", "-O2", *NOT_PIE, "-DNUMBER=1", source)
    number = instructions(program, *symbols(program, ".text")["choose"])[8][0]
    compiled(program, "gcc", "-O2", *NOT_PIE, f"-DNUMBER={number}", source)
    assert behaviour(move_all(program)) == (0, f"b\n{number}\n")


def test_bytes_that_look_like_a_lea_do_not_cut_a_table_short(tmp_path):
    source = tmp_path / "lookalike.s"
    source.write_text("""
            .globl main
            .type main, @function
        main:
            .cfi_startproc
            # A movabs, whose number ends like a lea of the table's second slot.
            .byte 0x48, 0xb8, 0x90, 0x90, 0x8d, 0x05
            .long table + 4 - 1f
        1:  lea table(%rip), %rdx
            mov %edi, %edi
            movslq (%rdx, %rdi, 4), %rax
            add %rdx, %rax
            jmp *%rax
        2:  mov $10, %eax
            ret
        3:  mov $11, %eax
            ret
        4:  mov $12, %eax
            ret
            .cfi_endproc
            .size main, . - main
            .section .rodata
            .p2align 2
        table:
            .long 2b - table, 3b - table, 4b - table
            .section .note.GNU-stack, "", @progbits
        """)
    rewritten = move_all(compiled(tmp_path / "lookalike", "gcc", source))
    assert "main" in moved(rewritten)
    assert [behaviour(rewritten)[0], behaviour(rewritten, "more")[0]] == [11, 12]


def test_an_entry_gets_a_jump_only_where_nothing_else_needs_its_bytes(tmp_path):
    program = hazards(tmp_path)
    rewritten = move_all(program)
    old = symbols(program, ".text")
    for name in ("tiny", "entered_inside", "pointed_inside", "is_read"):
        assert bytes_at(rewritten, *old[name]) == bytes_at(program, *old[name]), name
    assert bytes_at(rewritten, old["after_tiny"][0], 1) == b"\xe9"
    assert bytes_at(rewritten, old["marked"][0], 5) == b"\xf3\x0f\x1e\xfa\xe9"


@pytest.mark.parametrize("build, moves", [("pie", True), ("packed-relocations", True),
                                          ("relocations", True), ("not-pie", False)])
def test_addresses_and_slots_move_where_all_of_them_are_known(perfsmith, tmp_path, build, moves):
    program = hazards(tmp_path, build)
    rewritten = move_all(program)
    report = perfsmith.json("verify", program, rewritten)
    assert report["verified"] and report["table_slots"] >= 5
    table = int(re.search(r"(\w+) d pointers$", output_of("nm", program), re.MULTILINE)[1], 16)
    shown = output_of(tool("gdb"), "-q", "-batch", "-ex", "break main", "-ex", "run", "-ex",
                      "x/3gx &pointers", "-ex", "p/x &pointers", rewritten)
    *pointers, place = [int(word, 16) for word in re.findall(r"[\t=] ?(0x\w+)", shown)[-4:]]
    old, new = symbols(program, ".text"), moved(rewritten)
    assert [pointer - (place - table) for pointer in pointers] == [
        (new if moves else old)["compared"][0], old["compared_in_bare_code"][0],
        old["compared_by_distance"][0]]


def test_without_relocations_only_tables_of_functions_are_taken_for_pointers(tmp_path):
    program = hazards(tmp_path, "not-pie")
    rewritten = move_all(program)
    table = int(re.search(r"(\w+) d tables$", output_of("nm", program), re.MULTILINE)[1], 16)
    words = struct.unpack("<8Q", bytes_at(rewritten, table, 64))
    assert words[1] == moved(rewritten)["in_table"][0]
    assert words[5] == symbols(program, ".text")["beside_a_number"][0]


@pytest.mark.parametrize("build", [["g++"], ["g++", *NOT_PIE], ["g++", "-static"],
                                   ["clang++", "-fuse-ld=lld"]], ids=" ".join)
def test_exceptions_are_caught_and_forbidden_as_before(tmp_path, build):
    program = compiled(tmp_path / "exceptions", build[0], *EXCEPTIONS, *build[1:])
    assert "101" in behaviour(program)[1] and "caught 4" in behaviour(program)[1]
    for seed in (1, 2):
        rewritten = move_all(program, seed)
        assert {"_Z6sealedi", "_Z6listedi", "_Z7catchesi"} <= moved(rewritten).keys()
        assert behaviour(rewritten) == behaviour(program)
        for how in ("sealed", "listed"):
            assert behaviour(rewritten, how) == behaviour(program, how)
            assert behaviour(rewritten, how)[0] == -signal.SIGABRT


@once
def test_rust_panics_and_unwinds(tmp_path):
    source = tmp_path / "panics.rs"
    source.write_text("""
        struct Noisy(u32);
        impl Drop for Noisy { fn drop(&mut self) { println!("dropped {}", self.0); } }
        fn main() {
            for index in 0..3 {
                let caught = std::panic::catch_unwind(|| {
                    let _kept = Noisy(index);
                    vec![7, 8][index as usize]
                });
                println!("{:?}", caught.ok());
            }
        }""")
    program = compiled(tmp_path / "panics", "rustc", "-O", "-Cstrip=symbols", source)
    assert "dropped 2\nNone" in behaviour(program)[1]
    assert behaviour(move_all(program)) == behaviour(program)


def test_split_stacks_grow_as_before(tmp_path):
    source = tmp_path / "deep.c"
    source.write_text("""
        __attribute__((noipa)) int deep(int n) { volatile char room[999]; room[0] = 1;
                                                 return n ? deep(n - 1) + room[0] : 0; }
        int main(void) { return deep(100000) != 100000; }""")
    program = compiled(tmp_path / "deep", "gcc", "-O2", "-fsplit-stack", source)
    rewritten = move_all(program)
    assert behaviour(rewritten) == (0, "") and "deep" not in moved(rewritten)


@pytest.mark.parametrize("binding", ["now", "lazy"])
def test_a_library_calls_through_the_got_and_can_still_be_interposed(tmp_path, binding):
    sources = {
        "library.c": "int inner(void) { return 1; } int outer(void) { return inner() + 10; }"
                     "void *address(void) { return inner; }",
        "other.c": "int inner(void) { return 2; }",
        "main.c": "int inner(void), outer(void); void *address(void);"
                  "int main(void) { return outer() + 100 * (address() == inner); }",
    }
    for name, text in sources.items():
        (tmp_path / name).write_text(text)
    shared = ["gcc", "-O2", "-shared", "-fPIC", f"-Wl,-z,{binding}", "-o"]
    library = tmp_path / "library.so"
    output_of(*shared, library, tmp_path / "library.c")
    output_of(*shared, tmp_path / "other.so", tmp_path / "other.c")
    output_of("gcc", tmp_path / "main.c", library, "-o", tmp_path / "main")
    shutil.move(move_all(library), library)
    assert any(
        re.match(r"call +\*.*%rip", text) for _, text in instructions(library,
                                                                      *moved(library)["outer"]))
    assert behaviour(tmp_path / "main")[0] == 111
    interposed = {**os.environ, "LD_PRELOAD": str(tmp_path / "other.so")}
    assert behaviour(tmp_path / "main", env=interposed)[0] == 112


@once
def test_a_distributions_library_and_program_work_with_every_function_moved(tmp_path):
    program = compiled(tmp_path / "sqlite", "gcc", "-O2", SUBJECTS / "sqlite_workload.c",
                       "-lsqlite3")
    library = tmp_path / "libsqlite3.so.0"
    shutil.copy(re.search(r"=> (\S+libsqlite3\S+)", output_of("ldd", program))[1], library)
    shutil.move(move_all(library), library)
    private = {**os.environ, "LD_LIBRARY_PATH": str(tmp_path)}
    assert str(library) in behaviour("ldd", program, env=private)[1]
    assert behaviour(program, 50, 1, env=private) == behaviour(program, 50, 1)

    shell = move_all(tmp_path / os.path.basename(shutil.copy(tool("bash"), tmp_path)))
    script = "f() { case $1 in a*) echo $((6 * 7));; *) return 3;; esac; }; f abc; f x; exit $?"
    assert behaviour(shell, "-c", script) == (3, "42\n")
