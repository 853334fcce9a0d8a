"""What `log`, `replay` and `policy suggest` share on the command line."""

import os
import shutil
import sys
from argparse import ArgumentTypeError, _ActionsContainer
from collections.abc import Iterable
from datetime import datetime
from functools import partial

from safe_exec.cli import say
from safe_exec.policy.folders import Folders
from safe_exec.review.logs import Log, collected
from safe_exec.review.query import moment
from safe_exec.review.text import Line, count, render


def add_times(options: _ActionsContainer) -> None:
    def read(text: str, end_of_day: bool = False) -> datetime:
        try:
            return moment(text, end_of_day)
        except ValueError as error:
            raise ArgumentTypeError(str(error)) from None

    options.add_argument("--since", type=read, metavar="TIME", help="such as 30m, 7d, today, 14:30 or 2026-03-01")
    options.add_argument("--until", type=partial(read, end_of_day=True), metavar="TIME", help="a day is included whole")


def add_sources(options: _ActionsContainer) -> None:
    words = "read the logs collected in these folders, instead of this machine's"
    options.add_argument("--from", dest="sources", nargs="+", action="extend", metavar="DIR", help=words)


def open_logs(sources: list[str] | None) -> list[Log]:
    return collected(sources) if sources else [Log.at(Folders.of(os.environ).state + "/audit")]


def report_damage(logs: list[Log]) -> None:
    if damaged := sum(len(log.damaged) for log in logs):
        sys.stdout.flush()
        say(f"safe-exec: skipped {count(damaged, 'damaged line')} of the log; see: safe-exec log verify")


def whole_number(text: str) -> int:
    if not text.isdecimal() or len(text) > 12:
        raise ArgumentTypeError(f"{text!r} is not a whole number")
    return int(text)


def terminal_width() -> int:
    return shutil.get_terminal_size((240, 24)).columns


def print_lines(lines: Iterable[Line]) -> None:
    colour = sys.stdout.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    for line in lines:
        print(render(line, colour))
