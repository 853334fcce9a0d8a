"""Words that are only partly known.

A value is a plain string in which each unknown stretch is one mark. No real argument can hold a mark,
so `https://example.com/<ANY>` still shows its host and `/tmp/<NAME>` its folder.
"""

from __future__ import annotations

ANY = "\0"  # any text at all
NAME = "\ud800"  # a file name or a relative path that stays below its folder
NUMBER = "\ud801"
OWN_PID = "\ud802"  # a process that this very command started
MARKS = (ANY, NAME, NUMBER, OWN_PID)

_SHOWN = dict.fromkeys(map(ord, MARKS), "*")


def known(value: str) -> bool:
    return ANY not in value and NAME not in value and NUMBER not in value and OWN_PID not in value


def shown(value: str) -> str:
    """The value with `*` for what is unknown."""
    return str(value) if known(value) else value.translate(_SHOWN)


def numeric(value: str) -> bool:
    return value.strip().lstrip("-").replace(NUMBER, "0").replace(OWN_PID, "0").isdecimal()


def quote(word: str) -> str:
    """The word as one argument in shell text."""
    if word and all(c.isalnum() or c in "@%+=:,./-_" for c in word):
        return word
    return "'" + word.replace("'", "'\\''") + "'"


class Match(str):
    """A file name that a glob produced. It remembers the glob, which is what the user will recognise."""

    pattern: str

    @staticmethod
    def of(name: str, pattern: str) -> Match:
        match = Match(name)
        match.pattern = pattern
        return match
