"""Builds the real programs that the benchmarks use, from Debian's static archives."""
import subprocess
from pathlib import Path

from common import CACHE, ROOT, Command

TEST_SUBJECTS = ROOT / "tests" / "subjects"
BENCH_SUBJECTS = ROOT / "bench" / "subjects"
LUA_WORKLOAD = TEST_SUBJECTS / "lua_workload.lua"
RELOCATIONS = "-Wl,--emit-relocs"

CLANG_PARTS = ["CodeGen", "Frontend", "Driver", "Parse", "Sema", "Serialization", "Analysis",
               "ASTMatchers", "AST", "Edit", "Lex", "Basic"]
LLVM_PARTS = ["x86", "passes", "lto", "coverage", "option", "frontendopenmp", "coroutines",
              "objcarcopts"]


def cached(name: str, command: Command) -> Path:
    """The output of a compiler command, made on first use."""
    output = CACHE / name
    if not output.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        partial = output.with_name(name + ".partial")
        subprocess.run([*command, "-o", partial], check=True)
        partial.rename(output)
    return output


def sqlite() -> Path:
    """Arguments: ROUNDS SEED [THREADS]."""
    return cached("sqlite", ["gcc", "-O2", TEST_SUBJECTS / "sqlite_workload.c", RELOCATIONS,
                             "-l:libsqlite3.a", "-lm"])


def lua() -> Path:
    """Position-independent. Arguments: LUA_WORKLOAD ROUNDS SEED."""
    return cached("lua", ["gcc", "-O2", "-fPIE", "-pie", "-I/usr/include/lua5.4",
                          TEST_SUBJECTS / "lua_driver.c", RELOCATIONS, "-l:liblua5.4.a", "-lm"])


def llvm_config(*arguments: str) -> list[str]:
    return subprocess.check_output(["llvm-config-14", *arguments], text=True).split()


def clang() -> Path:
    """Arguments: those of clang_arguments()."""
    archives = [f"-lclang{part}" for part in CLANG_PARTS]
    archives += [flag for flag in llvm_config("--link-static", "--libs", *LLVM_PARTS)
                 if "Polly" not in flag]
    return cached("clang", ["g++", "-O1", "-no-pie", *llvm_config("--cxxflags", "--ldflags"), "-w",
                            BENCH_SUBJECTS / "clang_driver.cpp", RELOCATIONS,
                            "-Wl,--start-group", *archives, "-Wl,--end-group",
                            "-lz", "-ltinfo", "-l:libz3.so.4"])


def clang_arguments(name: str) -> list[str]:
    """Compiles the "training" or the "timing" input at -O2, to standard output."""
    source = cached(f"clang_{name}.ii",
                    ["clang++-14", "-std=c++17", "-E", BENCH_SUBJECTS / f"clang_{name}.cpp"])
    return ["-triple", "x86_64-pc-linux-gnu", "-O2", "-std=c++17", "-fgnuc-version=4.2.1", "-w",
            "-fcxx-exceptions", "-fexceptions", "-o", "-", str(source)]
