"""Checks the manual against itself and against the program. Usage: lint_docs.py PERFSMITH"""
import collections
import re
import sys
from collections.abc import Iterator
from pathlib import Path

from command_help import Command, read_commands

ROOT = Path(__file__).resolve().parents[1]
DOCS = sorted((ROOT / "docs").glob("*.md"))
PAGES = [*sorted(ROOT.glob("*.md")), *DOCS]

Fault = tuple[Path, str]


def anchors(page: Path) -> set[str]:
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def dead_links() -> Iterator[Fault]:
    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                yield page, f"the link to {path}#{anchor} leads nowhere"


def unlisted_pages() -> Iterator[Fault]:
    readme = ROOT / "README.md"
    for page in DOCS:
        if f"(docs/{page.name})" not in readme.read_text():
            yield readme, f"docs/{page.name} is not listed"


def own_options(words: str) -> list[str]:
    """Not those of the workload, or of a command in quotes."""
    own = re.sub(r"'.*?'", "", f" {words}").partition(" -- ")[0]
    return re.findall(r"(?<= )--?[a-zA-Z][\w-]*", own)


def unknown_options(commands: list[Command]) -> Iterator[Fault]:
    known = {command.name: {name for option in command.options for name in option.names}
             for command in commands}
    example = re.compile(rf"\bperfsmith ({'|'.join(known)}) ((?:[^`\"#|\n]|(?<=\\)\n)*)")
    for page in [*PAGES, *sorted((ROOT / "web" / "src").rglob("*.ts"))]:
        for command, rest in example.findall(page.read_text()):
            for option in own_options(rest):
                if option not in known[command]:
                    yield page, f"perfsmith {command} has no option {option}"


def undocumented_short_options(commands: list[Command]) -> Iterator[Fault]:
    page = ROOT / "docs" / "conventions.md"
    uses = collections.Counter(option.short for command in commands for option in command.options)
    for short, count in uses.items():
        if short and count > 1 and f"`{short}`" not in page.read_text():
            yield page, f"{short}, which several commands take, is missing"


def undocumented_routes() -> Iterator[Fault]:
    page = ROOT / "docs" / "web.md"
    sources = "".join(path.read_text() for path in (ROOT / "src" / "web").rglob("*.c"))
    routes = re.findall(r'\{"/api/(?:v1/)?([^"]+)",', sources)
    if not routes:
        yield Path(__file__).resolve(), "no routes were found in src/web"
    for route in routes:
        if f"`{route}" not in page.read_text():
            yield page, f"the route {route} is missing"


def main() -> int:
    commands = read_commands(sys.argv[1])
    faults = [*dead_links(), *unlisted_pages(), *unknown_options(commands),
              *undocumented_short_options(commands), *undocumented_routes()]
    for path, text in faults:
        print(f"{path.relative_to(ROOT)}: {text}", file=sys.stderr)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
