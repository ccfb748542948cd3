"""The rules of docs/architecture.md that a program can check."""
import graphlib
import re
import subprocess

import pytest

from harness import PERFSMITH, ROOT

LAYERS = ["base", "sandbox", "stats", "profile", "symbols", "events", "lookahead", "formats",
          "record", "store", "rewrite", "trace", "trial", "deploy", "optimize", "views", "web",
          "daemon", "cli"]


def sources():
    for path in sorted((ROOT / "src").rglob("*.[ch]")):
        yield path.relative_to(ROOT / "src").parts[0], path, path.read_text()


def test_a_folder_includes_only_folders_above_it():
    for layer, path, text in sources():
        allowed = LAYERS[:LAYERS.index(layer) + 1]
        for included in re.findall(r'^#include "(\w+)/', text, re.MULTILINE):
            assert included in allowed, f"{path} includes {included}/"


def test_only_the_command_line_prints_or_exits():
    # Comments and messages may mention "exit()"; a call has arguments.
    forbidden = re.compile(r"\b(printf|puts|perror|exit|g_print|g_printerr|g_warning|g_error)\([^)]"
                           r"|\bf\w+\(.*\bstd(out|err)\b")
    for layer, path, text in sources():
        assert layer == "cli" or not forbidden.search(text), path


def test_the_architecture_page_has_each_folder_in_the_order_of_the_layers():
    page = (ROOT / "docs" / "architecture.md").read_text()
    assert re.findall(r"^\| `src/(\w+)`", page, re.MULTILINE) == LAYERS
    assert {layer for layer, _, _ in sources()} == set(LAYERS)


def symbols(objects, option):
    """Pairs of an object file and a symbol."""
    listing = subprocess.run(["nm", "--extern-only", "--print-file-name", "--portability", option,
                              *objects], check=True, capture_output=True, text=True)
    return re.findall(r"\.dir/(src/.*)\.o: (\S+)", listing.stdout)


def test_no_source_files_need_each_other():
    """A file needs another if it uses a function or constant that the other defines."""
    built = PERFSMITH.parent / "CMakeFiles"
    if not built.exists():
        pytest.skip("the program is not in its build folder")
    objects = [built / ("perfsmith.dir" if layer == "cli" else "core.dir")
               / f"{path.relative_to(ROOT)}.o"
               for layer, path, _ in sources() if path.suffix == ".c"]
    homes = {symbol: source for source, symbol in symbols(objects, "--defined-only")}
    needs = [(source, homes[symbol]) for source, symbol in symbols(objects, "--undefined-only")
             if symbol in homes]
    assert len(needs) > len(objects)
    order = graphlib.TopologicalSorter()
    for source, needed in needs:
        order.add(source, needed)
    order.prepare()  # names the files of a cycle


def test_the_check_shares_only_the_readers_with_the_rewriter():
    for path in (ROOT / "src" / "rewrite" / "check").iterdir():
        for included in re.findall(r'^#include "(.*)"', path.read_text(), re.MULTILINE):
            assert included.startswith(("rewrite/check/", "rewrite/elf/", "base/")), path
