"""`safe-exec -c COMMAND` and `safe-exec -- PROGRAM`. The options are read by hand, as argparse is slow to load."""

from __future__ import annotations

import os

from safe_exec import __version__
from safe_exec.cli import is_debugging, say
from safe_exec.cli.commands import FLAGS, VALUED_OPTIONS, usage
from safe_exec.cli.process import working_folder
from safe_exec.guard import Guard
from safe_exec.guard.authorising import authorise
from safe_exec.guard.executing import COMMAND_ENVIRONMENT, Outcome, execute
from safe_exec.lean import TYPE_CHECKING, from_json
from safe_exec.model.calls import Call, Level, Purpose
from safe_exec.sandbox.foreground import as_our_own, bash, is_nested

if TYPE_CHECKING:
    from safe_exec.guard.executing import Prompt
    from safe_exec.state.permissions import Request

_LAST_OPTIONS = ("-c", "--", "-h", "--help", "--version")  # no option is read after one of these


def main(arguments: list[str]) -> int:
    try:
        options, arguments = _split_options(arguments)
    except ValueError as problem:
        return _misuse(str(problem))
    if "--version" in options:
        print(f"safe-exec {__version__}")
        return 0
    if "--help" in options or "-h" in options:
        print(usage())
        return 0
    level = options.get("--level", "integration").lower()
    if level not in list(Level):
        return _misuse(f"--level is one of: {', '.join(Level)}")
    if not arguments or not ("-c" in options or "--" in options):
        return _misuse(f"unknown subcommand {arguments[0]!r}" if arguments else "no command was given")
    systems = tuple(options.get("--touches", "").replace(",", " ").split())
    purpose = Purpose(options.get("--intent", ""), options.get("--why", ""), Level(level), systems)
    if "-c" in options:
        command, argv = arguments[0], [bash(), "-lc" if "-l" in options else "-c", "--", *arguments]
    else:
        from safe_exec.analysis.builtins import BUILTINS
        from safe_exec.guard.commands import as_command

        command = as_command(arguments)
        argv = [bash(), "-c", command] if arguments[0] in BUILTINS else arguments
    call = Call(command, working_folder(), purpose, _command_environment())
    return run_call(call, argv, may_prompt="--no-prompt" not in options, debug="--debug" in options)


def _split_options(arguments: list[str]) -> tuple[dict[str, str], list[str]]:
    """The guard's own options, each with its value if it has one, and the words that follow them."""
    options: dict[str, str] = {}
    rest = list(arguments)
    while rest and rest[0].startswith("-") and options.keys().isdisjoint(_LAST_OPTIONS):
        word = rest.pop(0)
        name, equals, value = word.partition("=")
        if name in VALUED_OPTIONS:
            if not equals and not rest:
                raise ValueError(f"{word!r} needs a value")
            options[name] = value if equals else rest.pop(0)
        elif word in ("-lc", "-cl"):
            options["-l"] = options["-c"] = ""
        elif word == "-l" or word in FLAGS or word in _LAST_OPTIONS:
            options[word] = ""
        else:
            raise ValueError(f"unknown option {word!r}")
    if "-c" in options and rest and rest[0] in ("-l", "--"):  # as some agents call their shell
        options[rest.pop(0)] = ""
    return options, rest


def _misuse(problem: str) -> int:
    say(f"safe-exec: {problem}; see: safe-exec --help")
    return 2


def run_call(call: Call, argv: list[str], may_prompt: bool, debug: bool = False) -> int:
    guard = Guard(call.cwd, dict(os.environ))  # a plain dict is quicker to ask
    prompt = _prompt(guard) if may_prompt and _is_attended(guard) else None
    authorisation = authorise(guard, guard.evaluate(call))
    if is_debugging(debug):
        from safe_exec.cli.trace import trace

        trace(authorisation.decision, guard.environment)
    return finish(execute(guard, authorisation, argv, prompt))


def finish(outcome: Outcome) -> int:
    say(outcome.report)
    return as_our_own(outcome.status)


def _command_environment() -> dict[str, str]:
    passed = os.environ.pop(COMMAND_ENVIRONMENT, None)
    return dict(from_json(os.fsencode(passed)) if passed else os.environ)


def _is_attended(guard: Guard) -> bool:
    try:
        return not guard.agent and os.tcgetpgrp(0) == os.getpgrp() and os.isatty(2) and not is_nested()
    except OSError:
        return False


def _prompt(guard: Guard) -> Prompt:
    def is_restated(request: Request) -> bool:
        from safe_exec.cli.prompt import ask
        from safe_exec.messages import request_text

        say(request_text(request, guard.folders.home, "type"))
        return ask(guard, [request]) is not None

    return is_restated
