"""Usage: generate_manuals.py PERFSMITH DATE FOLDER

Writes FOLDER/man1 and FOLDER/completion from the program's --help and packaging/'s templates.
"""
import gzip
import shutil
import sys
from pathlib import Path

import completions
from command_help import ask, read_commands
from manual_pages import manual_pages

TEMPLATES = Path(__file__).resolve().parents[1] / "packaging"
COMPLETIONS = {"perfsmith.bash": completions.bash, "perfsmith.zsh": completions.zsh,
               "perfsmith.fish": completions.fish}


def emptied(folder: Path) -> Path:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    return folder


def main(program: str, date: str, output: str) -> None:
    commands = read_commands(program)
    version = ask(program, "--version").strip()
    overview = (TEMPLATES / "perfsmith.1.in").read_text()
    folder = emptied(Path(output) / "man1")
    for name, page in manual_pages(commands, overview, version, date).items():
        (folder / f"{name}.1.gz").write_bytes(gzip.compress(page.encode(), mtime=0))

    folder = emptied(Path(output) / "completion")
    for name, generate in COMPLETIONS.items():
        template = (TEMPLATES / "completion" / name).read_text()
        (folder / name).write_text(generate(commands, template), encoding="utf-8")


if __name__ == "__main__":
    main(*sys.argv[1:])
