"""Backslash escapes, as `$'...'`, `printf` and `echo -e` read them."""

from __future__ import annotations

import re

from safe_exec.shell.values import ANY

_LETTERS = dict(zip("abeEfnrtv\\'\"?", "\a\b\x1b\x1b\f\n\r\t\v\\'\"?", strict=True))
_ESCAPE = r"(?s)\\(?:([0-7]{1,3})|x([0-9a-fA-F]{1,2})|u([0-9a-fA-F]{1,4})|U([0-9a-fA-F]{1,8})|(c?.))"


def unescape(text: str) -> str:
    return re.sub(_ESCAPE, _character, text) if "\\" in text else text


def _character(escape: re.Match[str]) -> str:
    octal, byte, short, long, letter = escape.groups()
    if letter:
        return ANY if letter[0] == "c" else _LETTERS.get(letter, escape[0])
    code = int(octal, 8) if octal else int(byte or short or long, 16)
    # A NUL cuts the string short and a lone high byte depends on the locale: neither is worth a guess.
    return chr(code) if 0 < code < (0xD800 if short or long else 0x80) else ANY
