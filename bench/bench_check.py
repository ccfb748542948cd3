"""How much the check catches, and how the rewriter fares on a distribution's files."""
import os
import random
import re
import shutil
import subprocess
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

import subjects
from bench_rewrite import open_folder
from common import PERFSMITH, Command, figure, measure, run_cases
from rewrite_subjects import NOBODY, SQLITE_LIBRARY

SWEPT_FILES = 200
LARGEST_SWEPT_FILE = 20 << 20
REFUSED = 3
PYTHON_TESTS = """
    array ast bigmem binascii bisect builtin bytes call class cmath codecs collections compile
    complex contextlib copy coroutines csv ctypes dataclasses decimal deque descr dict dis enum
    exceptions float format fractions fstring functools gc generators grammar hashlib heapq int
    itertools json list long marshal math memoryview operator patma pickle pyexpat random range re
    scope set sort sqlite3 string struct super sys_settrace threading_local time traceback tuple
    types typing unicode unicodedata weakref with xml_etree_c zlib""".split()


def tool(name: str) -> Path:
    subprocess.run(["cmake", "--build", PERFSMITH.parent, "--target", name], check=True,
                   stdout=subprocess.DEVNULL)
    return PERFSMITH.parent / name


def mutations() -> None:
    move_all, mutate = tool("move-all"), tool("mutate")
    source: Command = [
        "g++", "-O2", "-std=c++14", "-w", "-DLARGE", subjects.TEST_SUBJECTS / "exceptions.cpp"
    ]
    files = [subjects.cached("exceptions-not-pie", [*source, "-fno-pie", "-no-pie"]),
             subjects.cached("exceptions-clang", ["clang++-14", *source[1:], "-fuse-ld=lld"])]
    caught: Counter[str] = Counter()
    tried: Counter[str] = Counter()
    with open_folder() as folder:
        for seed, file in enumerate(files):
            measure([move_all, file, folder / "moved", str(seed)])
            for line in measure([mutate, file, folder / "moved", "1000",
                                 str(seed)]).stdout.splitlines():
                kind, found, count = line.split()
                caught[kind] += int(found)
                tried[kind] += int(count)
    for kind in tried:
        figure(f"mutations of {kind} caught", f"{caught[kind]} of {tried[kind]}", "all of 400",
               caught[kind] == tried[kind] == 400)


def is_elf(path: Path) -> bool:
    if path.is_symlink() or not path.is_file() or path.stat().st_size > LARGEST_SWEPT_FILE:
        return False
    with path.open("rb") as file:
        return file.read(4) == b"\x7fELF"


def choose_files() -> tuple[list[Path], list[Path]]:
    """Programs at random, and the libraries that they load."""
    candidates = sorted(filter(is_elf, Path("/usr/bin").iterdir()))
    random.Random(1).shuffle(candidates)
    programs: list[Path] = []
    libraries: dict[str, Path] = {}
    while len(programs) + len(libraries) < SWEPT_FILES:
        programs.append(candidates.pop())
        for name in re.findall(r"=> (/\S+)", measure(["ldd", programs[-1]], check=False).stdout):
            if is_elf(Path(name).resolve()) and len(programs) + len(libraries) < SWEPT_FILES:
                libraries[Path(name).name] = Path(name)
    return programs, list(libraries.values())


def behaviour(folder: Path, name: str) -> list[tuple[int, bytes, bytes]] | None:
    """What a program answers, as nobody and without a network; None if it does not end."""
    confine = [
        "unshare", "--net", "setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"
    ]
    try:
        runs = [
            subprocess.run([*confine, "env", "-i", "LD_LIBRARY_PATH=lib", f"bin/{name}", option],
                           cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, timeout=10,
                           start_new_session=True) for option in ("--version", "--help")
        ]
    except subprocess.TimeoutExpired:
        return None
    here = bytes(folder)
    return [(run.returncode, run.stdout.replace(here, b""), run.stderr.replace(here, b""))
            for run in runs]


def move_files(files: list[Path], part: str, folder: Path, totals: Counter[str]) -> None:
    move_all = tool("move-all")
    for side in ("old", "new"):
        (folder / side / part).mkdir(parents=True)
    for file in files:
        old = shutil.copy(file, folder / "old" / part / file.name)
        os.chmod(old, 0o755)
        done = measure([move_all, old, folder / "new" / part / file.name, "1"], check=False)
        if done.status == 0:
            totals["checked"] += 1
            totals["instructions"] += int(done.stdout.split("checked ")[-1].split()[0])
            totals["alarms"] += done.stdout.count("fails the check")
            totals["functions"] += int(done.stdout.split()[-2])
            continue
        shutil.copy(old, folder / "new" / part / file.name)
        totals["refused" if done.status == REFUSED else "crashed"] += 1
        figure(f"  {file.name}", done.stdout.strip()[:100] or f"status {done.status}")


def sweep() -> None:
    programs, libraries = choose_files()
    totals: Counter[str] = Counter()
    with open_folder() as folder:
        move_files(programs, "bin", folder, totals)
        move_files(libraries, "lib", folder, totals)
        for program in programs if os.geteuid() == 0 else []:
            before = behaviour(folder / "old", program.name)
            if before is None or before != behaviour(folder / "old", program.name):
                continue
            is_same = before == behaviour(folder / "new", program.name)
            totals["same" if is_same else "differ"] += 1
            if not is_same:
                figure(f"  {program.name}", "behaves differently")
    figure(f"{len(programs)} programs and {len(libraries)} libraries",
           f"{totals['checked']} checked, {totals['refused']} refused, {totals['crashed']} crashes",
           "no crash", totals["crashed"] == 0)
    figure("moved", f"{totals['functions']} functions, {totals['instructions']} instructions")
    figure("functions that stay for the check", str(totals["alarms"]))
    figure("programs that answer as before",
           f"{totals['same']} of {totals['same'] + totals['differ']}", "all", totals["differ"] == 0)


def python_results(folder: Path) -> dict[str, list[str]]:
    """For each test case, how it ended."""
    measure(
        [
            folder / "python3.11", "-m", "test", "--junit-xml", folder / "results.xml",
            *(f"test_{name}" for name in PYTHON_TESTS)
        ], {
            "LD_LIBRARY_PATH": str(folder),
            "PYTHONHOME": "/usr",
            "PYTHONDONTWRITEBYTECODE": "1",
            "PYTHONHASHSEED": "1",
            "PATH": os.environ["PATH"],
            "TMPDIR": str(folder)
        }, folder, check=False)
    return {
        case.get("name", ""):
        [part.tag for part in case if part.tag in ("failure", "error", "skipped")]
        for case in ElementTree.parse(folder / "results.xml").iter("testcase")
    }


def cpython() -> None:
    move_all = tool("move-all")
    with open_folder() as old, open_folder() as new:
        for file in (Path("/usr/bin/python3.11"), SQLITE_LIBRARY):
            measure([move_all, shutil.copy(file, old), new / file.name, "1"])
        before, after = python_results(old), python_results(new)
    differing = [
        name for name in before.keys() | after.keys() if before.get(name) != after.get(name)
    ]
    passed = sum(not ending for ending in before.values())
    figure(f"CPython, {len(PYTHON_TESTS)} modules: cases that end otherwise",
           f"{len(differing)} of {len(before)} ({passed} pass)", "none", not differing
           and passed > 0)
    for name in differing[:10]:
        figure(f"  {name}", f"{before.get(name)} / {after.get(name)}")


if __name__ == "__main__":
    run_cases({"mutations": mutations, "sweep": sweep, "cpython": cpython})
