"""`safe-exec completion`. The words come from `--help` as the user types, so they cannot fall out of date."""

import contextlib
import importlib
import io
import re
from argparse import SUPPRESS

from safe_exec.cli import COMMANDS
from safe_exec.cli.usage import parser_for

_SCRIPTS = {
    "bash": """\
_safe_exec() {
    COMPREPLY=($(compgen -W "$(safe-exec completion --after "${COMP_WORDS[*]:0:COMP_CWORD}")" -- "$2"))
}
complete -o default -F _safe_exec safe-exec""",
    "zsh": """\
_safe_exec() {
    compadd -- ${(f)"$(safe-exec completion --after "${words[1,CURRENT-1]}")"} || _files
}
compdef _safe_exec safe-exec""",
    "fish": "complete -c safe-exec -a '(safe-exec completion --after (commandline -opc | string join \" \"))'",
}
_EXAMPLES = (
    'eval "$(safe-exec completion bash)"  # in ~/.bashrc',
    'eval "$(safe-exec completion zsh)"   # in ~/.zshrc, after compinit',
    "safe-exec completion fish | source   # in config.fish",
)


def main(arguments: list[str]) -> int:
    parser = parser_for("completion", "Print a shell's completion script.", _EXAMPLES)
    parser.add_argument("shell", nargs="?", choices=_SCRIPTS)
    parser.add_argument("--after", help=SUPPRESS)  # the scripts' own: the line so far
    options = parser.parse_args(arguments)
    if options.after is None and not options.shell:
        parser.error("name a shell")
    print(_SCRIPTS[options.shell] if options.shell else "\n".join(_next_words(options.after.split()[1:])))
    return 0


def _next_words(typed: list[str]) -> list[str]:
    if "--" in typed or "-c" in typed:
        return []
    if not typed or typed[0] not in COMMANDS:
        return COMMANDS * (not typed) + _options(_help("run", []))
    text = _help(typed[0], [])
    choices = _choices(text)
    if typed[1:2] and typed[1] in choices:
        inner = _help(typed[0], typed[1:2])
        text, choices = inner, _choices(inner) if inner != text and not typed[2:] else []
    return choices + _options(text)


def _help(command: str, words: list[str]) -> str:
    with contextlib.redirect_stdout(io.StringIO()) as text, contextlib.suppress(SystemExit):
        importlib.import_module(f"safe_exec.cli.{command}").main([*words, "--help"])
    return text.getvalue().partition("\nexamples:")[0]


def _options(text: str) -> list[str]:
    return list(dict.fromkeys(re.findall(r"(?m)^  (?:-\w[^,\n]*, )?(--[a-z-]+)", text)))


def _choices(text: str) -> list[str]:
    listed = re.findall(r"(?m)^  ([a-z]+)\b", text.partition("\nsubcommands")[2].partition("\n\n")[0])
    return listed + [word for group in re.findall(r"(?m)^  \{([a-z0-9,-]+)\}", text) for word in group.split(",")]
