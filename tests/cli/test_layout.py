"""The rules of docs/architecture.md that a program can check."""
import re

from harness import ROOT

LAYERS = ["base", "sandbox", "stats", "profile", "symbols", "events", "lookahead", "formats", "record",
          "store", "rewrite", "trace", "trial", "deploy", "optimize", "views", "web", "daemon",
          "cli"]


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
