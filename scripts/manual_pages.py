"""Manual pages in roff: one for each command, one for each group, and the overview."""
import re

from command_help import Command, Option, groups


def escape(text: str) -> str:
    for plain, roff in (("\\", r"\e"), ("-", r"\-"), ("'", r"\(aq"), ("`", r"\(ga")):
        text = text.replace(plain, roff)
    return re.sub(r"^\.", r"\\&.", text, flags=re.MULTILINE)


def page_name(command_name: str) -> str:
    return "-".join(["perfsmith", *command_name.split()])


def reference(command_name: str) -> str:
    return rf"\fB{escape(page_name(command_name))}\fR(1)"


def option_entry(option: Option) -> list[str]:
    names = ", ".join(rf"\fB{escape(name)}\fR" for name in option.names)
    value = rf"=\fI{escape(option.value)}\fR" if option.value else ""
    return [".TP", names + value, escape(option.text)]


def command_list(commands: list[Command]) -> list[str]:
    return [line for command in commands
            for line in (".TP", reference(command.name), escape(command.summary))]


def notes(text: str) -> list[str]:
    """Prose is filled; indented lines are examples or lists, and keep their breaks."""
    lines = []
    for block in re.finditer(r"(?:^ .*\n)+|(?:^\S.*\n)+", text + "\n", re.MULTILINE):
        body = escape(block[0].rstrip())
        lines += [".PP", ".nf", body, ".fi"] if body.startswith(" ") else [".PP", body]
    return lines


def command_page(command: Command) -> list[str]:
    return [
        ".SH NAME", rf"{escape(page_name(command.name))} \- {escape(command.summary)}",
        ".SH SYNOPSIS",
        rf"\fBperfsmith {command.name}\fR [OPTION...] {escape(command.operands)}".rstrip(),
        ".SH DESCRIPTION", escape(command.summary) + ".", *notes(command.notes),
        ".SH OPTIONS", *(line for option in command.options for line in option_entry(option)),
        '.SH "SEE ALSO"', reference(""),
    ]


def group_page(group: str, members: list[Command]) -> list[str]:
    return [
        ".SH NAME", rf"{escape(page_name(group))} \- The {group} commands of perfsmith",
        ".SH SYNOPSIS", rf"\fBperfsmith {group}\fR COMMAND [OPTION...]",
        ".SH COMMANDS", *command_list(members),
        '.SH "SEE ALSO"', reference(""),
    ]


def manual_pages(commands: list[Command], overview: str, version: str, date: str) -> dict[str, str]:
    """Each page by its name. `overview` has the line @COMMANDS@ where they are to be listed."""
    listed = overview.rstrip().replace("@COMMANDS@", "\n".join(command_list(commands)))
    bodies = {"": [listed]}
    bodies |= {group: group_page(group, members) for group, members in groups(commands).items()}
    bodies |= {command.name: command_page(command) for command in commands}
    pages = {}
    for name, body in bodies.items():
        title = f'.TH {page_name(name).upper()} 1 {date} "{version}" "perfsmith manual"'
        pages[page_name(name)] = "\n".join([title, ".nh", ".ad l", *body, ""])
    return pages
