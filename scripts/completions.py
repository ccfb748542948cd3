"""Completion for bash, zsh and fish."""
import re
from shlex import quote

from command_help import Command, Option, next_words


def bash_value(option: Option) -> str:
    if option.choices:
        return " ".join(option.choices)
    return "DIRECTORY" if option.takes_directory else "FILE" if option.takes_path else ""


def bash(commands: list[Command], template: str) -> str:
    """`template` holds the logic, and the line `# @CASES@` where the commands are described."""
    cases = [f"    {quote(prefix)}) following={quote(' '.join(words))} ;;"
             for prefix, words in next_words(commands).items()]
    for command in commands:
        values = [f"[{name}]={quote(bash_value(option))}"
                  for option in command.options if option.value for name in option.names]
        cases += [
            f"    {quote(command.name)})",
            f"        options={quote(' '.join(option.long for option in command.options))}",
            f"        values=({' '.join(values)})",
            f"        workload={'yes' if command.takes_workload else 'no'}",
            "        ;;",
        ]
    return template.replace("    # @CASES@", "\n".join(cases))


def zsh_specifications(option: Option) -> list[str]:
    text = re.sub(r"[][:\\]", r"\\\g<0>", option.text)
    if not option.value:
        return [f"{name}[{text}]" for name in option.names]
    action = (f"({' '.join(option.choices)})" if option.choices
              else "_files -/" if option.takes_directory
              else "_files" if option.takes_path else " ")
    # Any option is offered again, because --help does not say which may be repeated.
    return [f"*{name}{'=' if name == option.long else ''}[{text}]:{option.value}:{action}"
            for name in option.names]


def zsh(commands: list[Command], template: str) -> str:
    cases = []
    for prefix, words in next_words(commands).items():
        described = (quote(f"{word}:{summary}") for word, summary in words.items())
        cases.append(f"    {quote(prefix)}) following=({' '.join(described)}) ;;")
    for command in commands:
        options = (quote(text) for option in command.options for text in zsh_specifications(option))
        workload = "yes" if command.takes_workload else "no"
        cases.append(f"    {quote(command.name)}) workload={workload} "
                     f"specifications=({' '.join(options)}) ;;")
    return template.replace("    # @CASES@", "\n".join(cases))


def fish_quote(text: str) -> str:
    return "'" + re.sub(r"['\\]", r"\\\g<0>", text) + "'"


def fish_option(option: Option) -> str:
    words = ["-l", option.long[2:], *(["-s", option.short[1]] if option.short else [])]
    if option.choices:
        words += ["-x", "-a", fish_quote(" ".join(option.choices))]
    elif option.takes_directory:
        words += ["-x", "-a", "'(__fish_complete_directories)'"]
    elif option.value:
        words.append("-r" if option.takes_path else "-x")
    return " ".join([*words, "-d", fish_quote(option.text)])


def fish(commands: list[Command], template: str) -> str:
    lines = [f"complete -c perfsmith -n '__perfsmith_after {prefix}' -f -a {word} "
             f"-d {fish_quote(summary)}"
             for prefix, words in next_words(commands).items() for word, summary in words.items()]
    lines += [f"complete -c perfsmith -n '__perfsmith_within {command.name}' {fish_option(option)}"
              for command in commands for option in command.options]
    return template.replace("# @CASES@", "\n".join(lines))
