"""Real files to rewrite, each with one workload to train on and another to time."""
import os
import random
import shlex
import shutil
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import subjects
from common import CACHE

NOBODY = 65534
SQLITE_LIBRARY = Path("/usr/lib/x86_64-linux-gnu/libsqlite3.so.0")


@dataclass
class Subject:
    name: str
    file: Path
    # The shell command that runs a copy of the file, which is alone in its folder; and whether it
    # is to train.
    command: Callable[[Path, bool], str]
    rounds: int
    training_runs: int = 1


def linked(name: str, program: Path, training: list[str], timing: list[str], rounds: int,
           training_runs: int = 1) -> Subject:
    return Subject(name, program,
                   lambda copy, trains: shlex.join([str(copy), *(training if trains else timing)]),
                   rounds, training_runs)


def sqlite() -> Subject:
    return linked("SQLite", subjects.sqlite(), ["12000", "1"], ["1500", "2"], 16)


def lua() -> Subject:
    script = str(subjects.LUA_WORKLOAD)
    return linked("Lua", subjects.lua(), [script, "30000", "1"], [script, "5000", "2"], 16)


def clang() -> Subject:
    return linked("clang", subjects.clang(), subjects.clang_arguments("training"),
                  subjects.clang_arguments("timing"), 6, 4)


def libsqlite3() -> Subject:
    program = subjects.cached(
        "sqlite-shared", ["gcc", "-O2", subjects.TEST_SUBJECTS / "sqlite_workload.c", "-lsqlite3"])
    return Subject(
        "libsqlite3", SQLITE_LIBRARY, lambda copy, trains:
        f"LD_LIBRARY_PATH={copy.parent} {program} {'12000 1' if trains else '1500 2'}", 16)


def cc1plus() -> Subject:
    def command(copy: Path, trains: bool) -> str:
        name = "training" if trains else "timing"
        source = subjects.cached(f"gcc_{name}.ii", ["g++", "-std=c++17", "-E",
                                                    subjects.BENCH_SUBJECTS / f"clang_{name}.cpp"])
        return f"{copy} -quiet -fpreprocessed -std=c++17 -O2 -frandom-seed=1 {source} -o -"

    program = subprocess.check_output(["g++", "-print-prog-name=cc1plus"], text=True).strip()
    return Subject("cc1plus", Path(program), command, 6, 4)


def write_input(name: str, lines: list[str]) -> Path:
    CACHE.mkdir(parents=True, exist_ok=True)
    (CACHE / name).write_text("\n".join(lines) + "\n")
    return CACHE / name


def gdb() -> Subject:
    """It looks things up in the C library's debug info. Commands that fail throw exceptions."""
    library = "/lib/x86_64-linux-gnu/libc.so.6"
    listed = subprocess.check_output(["nm", "-D", "--defined-only", library], text=True)
    names = sorted({line.split()[2].split("@")[0] for line in listed.splitlines() if " T " in line})

    def command(copy: Path, trains: bool) -> str:
        chosen = random.Random(trains).sample(names, 150 if trains else 60)
        script = write_input(f"gdb-{trains}.txt", [
            f"{verb} {name}" for name in chosen
            for verb in ("ptype", "info line", "info scope", "disassemble", "print no_such +")])
        return (f"{copy} -nx -q --data-directory=/usr/share/gdb -iex 'maint set worker-threads 0' "
                f"{library} <{script}")

    return Subject("gdb", Path("/usr/bin/gdb"), command, 8, 1)


def statements(seed: int, count: int) -> list[str]:
    pick = random.Random(seed).randrange
    lines = ["CREATE TEMP TABLE a (id int PRIMARY KEY, kind int, note text);",
             "INSERT INTO a SELECT i, i % 50, md5(i::text) FROM generate_series(0, 9999) i;",
             "CREATE INDEX ON a (kind);", "ANALYZE a;"]
    for _ in range(count):
        lines += [f"SELECT note FROM a WHERE id = {pick(10000)};",
                  f"UPDATE a SET note = upper(note) WHERE id = {pick(10000)};",
                  f"SELECT count(*) FROM a x JOIN a y ON y.id = x.kind WHERE x.id = {pick(10000)};"]
    return lines


def postgres() -> Subject:
    """In single-user mode. It refuses to run as root."""
    programs = max(Path("/usr/lib/postgresql").glob("*/bin"))
    as_user = f"setpriv --reuid={NOBODY} --regid={NOBODY} --clear-groups " if os.geteuid(
    ) == 0 else ""

    def command(copy: Path, trains: bool) -> str:
        data = copy.parent / "data"
        data.mkdir(mode=0o700)
        if as_user:
            shutil.chown(data, NOBODY, NOBODY)
        subprocess.run(f"{as_user}{programs}/initdb --no-sync --locale=C {data}", shell=True,
                       check=True, cwd=data, capture_output=True)
        script = write_input(f"postgres-{trains}.sql", statements(trains,
                                                                  25000 if trains else 3000))
        return f"cd {data} && {as_user}{copy} --single -F -D {data} postgres <{script}"

    return Subject("postgres", programs / "postgres", command, 8)
