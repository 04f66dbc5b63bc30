"""Completion scripts for bash, zsh and fish. In each list of commands the program is first."""

import re
import shlex

from packages.commands import Argument, Command

HEADING = "# Made by kernhost's packaging, from `kernhost --help`."

BASH = """\
{heading}

# usage: _kernhost_offer WORDS [-f | -d]
_kernhost_offer() {{
    mapfile -t COMPREPLY < <(compgen -W "$1" -- "$current"
        [ -z "${{2-}}" ] || compgen "$2" -- "$current")
    [ -z "${{2-}}" ] || compopt -o filenames 2>/dev/null
    return 0
}}

_kernhost() {{
    local current=${{COMP_WORDS[COMP_CWORD]}} previous=${{COMP_WORDS[COMP_CWORD - 1]}} command='' at
    # bash makes three words of --option=value.
    if [ "$current" = = ]; then
        current=''
    elif [ "$previous" = = ]; then
        previous=${{COMP_WORDS[COMP_CWORD - 2]}}
    fi
    for ((at = 1; at < COMP_CWORD; at++)); do
        case ${{COMP_WORDS[at]}} in
        {names}) command=${{COMP_WORDS[at]}} && break ;;
        esac
    done
    case $command:$previous:$current in
{cases}
    esac
}}

complete -F _kernhost kernhost
"""

ZSH = """\
#compdef kernhost
{heading}

local curcontext=$curcontext state state_descr line
local -A opt_args
local -a global=(
  {options}
) commands=(
  {commands}
)

_arguments -C $global '1: :->command' '*:: :->rest' && return
case $state:$line[1] in
command:*) _describe command commands ;;
{cases}
esac
"""


def bash_completion(commands: list[Command]) -> str:
    def offer(argument: Argument) -> str:
        paths = " -d" if argument.takes_folder else " -f" if argument.takes_file else ""
        return f"_kernhost_offer {shlex.quote(' '.join(argument.choices))}{paths}"

    program = commands[0]
    names = [command.name for command in commands[1:]]
    cases = [
        (" | ".join(f"{command.name or '*'}:{name}:*" for name in option.names), offer(option))
        for command in commands
        for option in command.options
        if option.value
    ]
    for command in commands:
        options = program.options + (command.options if command.name else [])
        flags = " ".join(name for option in options for name in option.names)
        cases.append((f"{command.name}:*:-*", f"_kernhost_offer '{flags}'"))
        if command.positional:
            cases.append((f"{command.name}:*", offer(command.positional)))
    cases.append((":*", f"_kernhost_offer '{' '.join(names)}'"))
    lines = "\n".join(f"    {pattern}) {action} ;;" for pattern, action in cases)
    return BASH.format(heading=HEADING, names=" | ".join(names), cases=lines)


def zsh_completion(commands: list[Command]) -> str:
    def escaped(text: str) -> str:
        return re.sub(r"([\\\[\]:])", r"\\\1", text)

    def value(argument: Argument) -> str:
        action = "_files -/" if argument.takes_folder else "_files" if argument.takes_file else " "
        if argument.choices:
            listed = " ".join(argument.choices)
            action = f"{{compadd {listed}; _files}}" if argument.takes_file else f"({listed})"
        return f":{escaped(argument.value)}:{action}"

    def specifications(command: Command) -> list[str]:
        found = ["*" + value(command.positional)] if command.positional else []
        for option in command.options:
            for name in option.names:
                joint = "=" if option.value and name.startswith("--") else ""
                start = f"{'*' if option.repeats else ''}{name}{joint}[{escaped(option.help)}]"
                found.append(start + (value(option) if option.value else ""))
        return [shlex.quote(each) for each in found]

    return ZSH.format(
        heading=HEADING,
        options="\n  ".join(specifications(commands[0])),
        commands="\n  ".join(shlex.quote(f"{each.name}:{each.help}") for each in commands[1:]),
        cases="\n".join(
            " \\\n  ".join([f"rest:{each.name}) _arguments $global", *specifications(each)]) + " ;;"
            for each in commands[1:]
        ),
    )


def fish_completion(commands: list[Command]) -> str:
    def quoted(text: str) -> str:
        return "'" + re.sub(r"(['\\])", r"\\\1", text) + "'"

    def values(argument: Argument) -> str:
        offered = "(__fish_complete_directories)" if argument.takes_folder else ""
        offered += " ".join(argument.choices)
        files = " -F" if argument.takes_file else " -f"
        return files + (f" -a {quoted(offered)}" if offered else "")

    names = " ".join(command.name for command in commands[1:])
    lines = [HEADING, "complete -c kernhost -f"]
    for command in commands:
        start = "complete -c kernhost"
        if command.name:
            unchosen = f"{start} -n 'not __fish_seen_subcommand_from {names}'"
            lines.append(f"{unchosen} -a {command.name} -d {quoted(command.help)}")
            start += f" -n '__fish_seen_subcommand_from {command.name}'"
        for option in command.options:
            flags = [f"-l {n[2:]}" if n.startswith("--") else f"-s {n[1:]}" for n in option.names]
            value = f" -r{values(option)}" if option.value else ""
            lines.append(f"{start} {' '.join(flags)}{value} -d {quoted(option.help)}")
        if command.positional:
            lines.append(start + values(command.positional))
    return "\n".join(lines) + "\n"
