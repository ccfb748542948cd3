"""Reads the commands and their options from perfsmith's own --help."""
import re
import subprocess
from dataclasses import dataclass

OPTION = re.compile(r"  (?:(-\w), )?(--[\w-]+)(?:=(\S+))?\s+(\S.*)")
OPTION_HEADING = re.compile(r"(Help |Application )?Options:\n")
# A help text that is only a list: "table (default), csv or json".
CHOICES = re.compile(r"\w+(, \w+)*,? or \w+")
PATH_VALUES = {"FILE", "PATH", "INPUT", "LOG", "STORE", "PROGRAM", "CMD"}


@dataclass(frozen=True)
class Option:
    short: str | None
    long: str
    value: str | None
    text: str

    @property
    def names(self) -> list[str]:
        return [self.short, self.long] if self.short else [self.long]

    @property
    def choices(self) -> list[str]:
        bare = re.sub(r" \(.*?\)", "", self.text)
        return re.split(r",? or |, ", bare) if self.value and CHOICES.fullmatch(bare) else []

    @property
    def takes_directory(self) -> bool:
        return self.value == "DIR"

    @property
    def takes_path(self) -> bool:
        return self.value in PATH_VALUES


@dataclass(frozen=True)
class Command:
    name: str
    operands: str
    summary: str
    options: list[Option]
    notes: str

    @property
    def takes_workload(self) -> bool:
        return "-- " in self.operands


def ask(program: str, *arguments: str) -> str:
    return subprocess.run([program, *arguments], check=True, stdout=subprocess.PIPE,
                          encoding="utf-8").stdout


def parse_option(line: str) -> Option:
    match = OPTION.fullmatch(line)
    if not match:
        raise ValueError(f"not an option's help: {line!r}")
    return Option(match[1], match[2], match[3], match[4])


def read_command(program: str, name: str) -> Command:
    usage, summary, *paragraphs = ask(program, *name.split(), "--help").strip().split("\n\n")
    option_lines, notes = [], []
    for paragraph in paragraphs:
        if OPTION_HEADING.match(paragraph):
            option_lines += paragraph.splitlines()[1:]
        else:
            notes.append(paragraph)
    options = sorted(map(parse_option, option_lines), key=lambda option: option.long == "--help")
    return Command(name, usage.partition("]")[2].strip(), summary, options, "\n\n".join(notes))


def read_commands(program: str) -> list[Command]:
    names = re.findall(r"^  (\S+(?: \S+)?)  ", ask(program, "--help"), re.MULTILINE)
    return [read_command(program, name) for name in names]


def groups(commands: list[Command]) -> dict[str, list[Command]]:
    """The commands of two words, by their first."""
    found: dict[str, list[Command]] = {}
    for command in commands:
        if " " in command.name:
            found.setdefault(command.name.split()[0], []).append(command)
    return found


def next_words(commands: list[Command]) -> dict[str, dict[str, str]]:
    """For no word and for each group's word, the words that may follow, with their summaries."""
    words = {"": {command.name: command.summary for command in commands if " " not in command.name}}
    for group, members in groups(commands).items():
        words[group] = {member.name.split()[1]: member.summary for member in members}
        words[""][group] = ", ".join(words[group])
    return words
