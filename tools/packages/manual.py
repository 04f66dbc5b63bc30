"""The manual page."""

from packages.commands import Command

ENDING = """\
.SH EXIT STATUS
0 when done, 1 after a failure while running, 2 for wrong usage or input.
.SH SEE ALSO
The manual, in \\fIshare/doc/kernhost\\fR of the installation.
"""


def manual_page(commands: list[Command], version: str) -> str:
    program = commands[0]
    lines = [
        f'.TH KERNHOST 1 "" "kernhost {version}"',
        ".SH NAME",
        f"kernhost \\- {_escaped(program.help)}",
        ".SH SYNOPSIS",
        "\\fBkernhost\\fR \\fICOMMAND\\fR [\\fIOPTION\\fR]...",
        ".SH OPTIONS",
        *_arguments(program),
        ".SH COMMANDS",
    ]
    for command in commands[1:]:
        lines += [f".SS {command.name}", f"{_escaped(command.help)}.", *_arguments(command)]
    return "\n".join(lines) + "\n" + ENDING


def _arguments(command: Command) -> list[str]:
    lines = []
    for each in filter(None, [command.positional, *command.options]):
        term = f"\\fB{_escaped(', '.join(each.names))}\\fR \\fI{_escaped(each.value)}\\fR"
        lines += [".TP", term.removeprefix("\\fB\\fR "), "\\&" + _escaped(each.help)]
    return lines


def _escaped(text: str) -> str:
    return text.replace("\\", "\\e").replace("-", "\\-")
