"""Words that are only partly known.

A value is a plain string in which each unknown stretch is one mark. No real argument can hold a mark,
so `https://example.com/<ANY>` still shows its host and `/tmp/<NAME>` its folder.
"""

from __future__ import annotations

from safe_exec.errors import LimitExceeded

ANY = "\0"  # any text at all
NAME = "\ud800"  # a file name or a relative path that stays below its folder
NUMBER = "\ud801"
OWN_PID = "\ud802"  # a process that this very command started
MARKS = (ANY, NAME, NUMBER, OWN_PID)

SUBSTITUTED_FILE = "/dev/fd/63"  # what `<(...)` becomes
MAX_VALUE = 2 << 20

_SHOWN = dict.fromkeys(map(ord, MARKS), "*")
_ESCAPED_LETTERS = dict(zip("abeEfnrtv\\'\"?", "\a\b\x1b\x1b\f\n\r\t\v\\'\"?", strict=True))
_HEX_LENGTHS = {"x": 2, "u": 4, "U": 8}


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


def blurred(pattern: str) -> str:
    """A glob as a value: whatever it may match."""
    text, *brackets = pattern.replace("?", "*").split("[")
    for piece in brackets:
        inside, closed, rest = piece.partition("]")
        text += "*" + rest if closed and inside and "/" not in inside else "[" + piece
    first, *others = text.split("*")
    return NAME.join([first, *filter(None, others[:-1]), *others[-1:]])


def check_size(characters: int) -> None:
    if characters > MAX_VALUE:
        raise LimitExceeded(f"a word expands past the limit of {MAX_VALUE >> 20} MiB")


def filled_in(words: list[str], placeholder: str, value: str) -> list[str]:
    """As find and xargs make a command line."""
    check_size(sum(len(word) + word.count(placeholder) * len(value) for word in words))
    return [word.replace(placeholder, value) for word in words]


def unescape(text: str) -> str:
    """Backslash escapes, as `$'...'`, `printf` and `echo -e` read them."""
    pieces, at = [], 0
    while 0 <= (slash := text.find("\\", at)) < len(text) - 1:
        character, length = _escape(text[slash + 1 : slash + 10])
        pieces += [text[at:slash], character]
        at = slash + 1 + length
    return "".join([*pieces, text[at:]])


def _escape(ahead: str) -> tuple[str, int]:
    """What the text after a backslash means, and how much of it belongs to the escape."""
    letter, is_hex = ahead[0], ahead[0] in _HEX_LENGTHS
    run = ahead[1 : 1 + _HEX_LENGTHS[letter]] if is_hex else ahead[:3]
    digits = run.removesuffix(run.lstrip("0123456789abcdefABCDEF" if is_hex else "01234567"))
    if not digits:
        return (ANY, 2) if letter == "c" else (_ESCAPED_LETTERS.get(letter, "\\" + letter), 1)
    code = int(digits, 16 if is_hex else 8)
    # A NUL cuts the string short and a lone high byte depends on the locale: neither is worth a guess.
    return chr(code) if 0 < code < (0xD800 if letter in "uU" else 0x80) else ANY, is_hex + len(digits)


class Match(str):
    """A file name that a glob produced. It remembers the glob, which is what the user will recognise."""

    pattern: str

    @staticmethod
    def of(name: str, pattern: str) -> Match:
        match = Match(name)
        match.pattern = pattern
        return match
