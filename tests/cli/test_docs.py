"""What a program can check of the manual: its links, and the options in its examples."""
import re
import sys

from harness import PERFSMITH, ROOT

sys.path.append(str(ROOT / "scripts"))
from command_help import read_commands  # noqa: E402

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_leads_somewhere():
    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists() and (not anchor or anchor in anchors(target)), (page, path)


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in PAGES[2:] if f"(docs/{page.name})" not in readme] == []


def own_options(words):
    """Not those of the workload, or of a command in quotes."""
    own = re.sub(r"'.*?'", "", f" {words}").partition(" -- ")[0]
    return re.findall(r"(?<= )--?[a-zA-Z][\w-]*", own)


def test_examples_use_only_options_that_exist():
    known = {command.name: {name for option in command.options for name in option.names}
             for command in read_commands(str(PERFSMITH))}
    example = re.compile(rf"\bperfsmith ({'|'.join(known)}) ((?:[^`\"#|\n]|(?<=\\)\n)*)")
    used = [(page.name, command, option)
            for page in PAGES + list((ROOT / "web" / "app").glob("*.js"))
            for command, rest in example.findall(page.read_text())
            for option in own_options(rest)]
    assert len(used) > 50
    assert [use for use in used if use[2] not in known[use[1]]] == []
