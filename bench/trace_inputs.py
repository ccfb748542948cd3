"""One table of inputs, saved in the ways of spreadsheets, must give one campaign."""
import collections
import csv
import io
import itertools
import json
import re
import tempfile
from collections.abc import Callable
from pathlib import Path

from common import PERFSMITH, figure, isolated, measure

Table = list[list[str]]

TABLE = [["rows", "ratio", "file"], ["1200", "0.5", "my data, part 1"], ["30", "2.25", "café"]]
LAYOUTS: list[Callable[[Table], Table]] = [
    lambda table: table,
    lambda table: [["Inputs for the nightly run", "", ""], ["", "", ""], *table],
    lambda table: [table[0], [], table[1], ["", "", ""], *table[2:], ["", "", ""]],
    lambda table: [[name.upper() for name in table[0]], *table[1:]],
    lambda table: [[*row, "", ""] for row in table],
    lambda table: [row[::-1] for row in table],
    lambda table: [table[0], *([f"{int(row[0]):.2E}", *row[1:]] for row in table[1:])],
]
SEPARATORS = [",", ";", "\t"]
LINE_ENDINGS = ["\n", "\r\n", "\r"]
QUOTINGS = [csv.QUOTE_MINIMAL, csv.QUOTE_ALL]
ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "cp1252"]


def save(table: Table, separator: str, ending: str, quoting: int) -> str:
    """Semicolons come from the countries that write a decimal comma."""
    if separator == ";":
        table = [[cell.replace(".", ",") for cell in row] for row in table]
    text = io.StringIO()
    csv.writer(text, delimiter=separator, lineterminator=ending, quoting=quoting).writerows(table)
    return text.getvalue()


def campaign(folder: Path, content: bytes) -> list[str] | str:
    """The commands that ran, or else the error or warning."""
    path = folder / "inputs.csv"
    path.write_bytes(content)
    done = measure([PERFSMITH, "trace", "run", "-i", path, "-r", "1", "--plain-only", "--no-store",
                    "--format", "json", "--", "true", "{rows}", "{ratio}", "{file}"],
                   isolated(folder), check=False)
    if message := re.search(r"(perfsmith|warning): .*?inputs.csv:? (line \d+, )?(.*)", done.stderr):
        return message[3]
    return [run["command"] for run in json.loads(done.stdout)["runs"]]


def bench_inputs() -> None:
    ways = itertools.product(LAYOUTS, SEPARATORS, LINE_ENDINGS, QUOTINGS, ENCODINGS)
    with tempfile.TemporaryDirectory() as folder:
        results = [
            campaign(Path(folder), save(layout(TABLE), separator, ending, quoting).encode(encoding))
            for layout, separator, ending, quoting, encoding in ways]
    clean = results[0]
    assert isinstance(clean, list) and len(clean) == len(TABLE) - 1, clean
    messages = collections.Counter(result for result in results if isinstance(result, str))
    misread = len(results) - results.count(clean) - messages.total()
    figure("inputs files: the same campaign, a message, misread",
           f"{results.count(clean)}, {messages.total()}, {misread}", "none misread", misread == 0)
    for message, count in messages.most_common():
        figure(f"inputs files: said {count} times", message)
