"""Git repositories, read from their files: starting git would cost more than the rest of the guard."""

from __future__ import annotations

import os

from safe_exec.lean import TYPE_CHECKING, NamedTuple, wildcard

if TYPE_CHECKING:
    from collections.abc import Iterator

_BLANKS = " \t\r"
_ESCAPES = {"n": "\n", "t": "\t", "b": "\b"}


def read_text(path: str) -> str:
    """A small file's text, or nothing if it cannot be read. A FIFO in its place does not block."""
    try:
        with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as file:
            return (file.read(1 << 20) or b"").decode(errors="surrogateescape").removeprefix("\ufeff")
    except OSError:
        return ""


class Repository(NamedTuple):
    root: str
    git_folder: str
    common_folder: str  # shared by all worktrees

    @staticmethod
    def around(folder: str) -> Repository | None:
        while not os.path.exists(marker := os.path.join(folder, ".git")):
            if folder == (folder := os.path.dirname(folder)):
                return None
        if not os.path.isdir(marker):
            marker = os.path.join(folder, read_text(marker).removeprefix("gitdir:").strip())
        own, common = os.path.realpath(marker), read_text(marker + "/commondir").strip()
        return Repository(folder, own, os.path.realpath(os.path.join(own, common)) if common else own)

    def work_trees(self) -> list[str]:
        """This one first. Another counts only if it points back here, which a forged entry cannot arrange."""
        trees, registry = [self.root], self.common_folder + "/worktrees"
        candidates = [os.path.dirname(self.common_folder)] if self.git_folder != self.common_folder else []
        for name in os.listdir(registry) if os.path.isdir(registry) else ():
            marker = os.path.join(registry, name, read_text(f"{registry}/{name}/gitdir").strip())
            candidates.append(os.path.realpath(os.path.dirname(marker)))
        for candidate in candidates:
            other = Repository.around(candidate)
            if other and other.common_folder == self.common_folder and other.root not in trees:
                trees.append(other.root)
        return trees

    def has_ref(self, name: str, *folders: str) -> bool:
        """In any of these folders of `refs/`. No part of a ref starts with a dot, as `..` in a path does."""
        refs = [ref for folder in folders if "/." not in (ref := f"refs/{folder}/{name}")]
        if any(os.path.isfile(f"{self.common_folder}/{ref}") for ref in refs):
            return True
        packed = read_text(self.common_folder + "/packed-refs")
        return any(f" {ref}\n" in packed for ref in refs)

    def settings(self, home: str) -> dict[str, str]:
        files = (f"{home}/.config/git/config", f"{home}/.gitconfig", f"{self.common_folder}/config")
        return {key: value for file in files for key, value in parse_config(read_text(file))}


def is_harmless_key(key: str, harmless: list[str]) -> bool:
    return any(wildcard(pattern, key.lower()) for pattern in harmless)


def parse_config(text: str) -> list[tuple[str, str]]:
    """Each setting as `section.subsection.name` and its value. A line it cannot read gets the key `?`."""
    settings, section = [("?", "")] if "\0" in text else [], ""
    lines = iter(text.replace("\r\n", "\n").split("\n"))
    for line in lines:
        line = line.lstrip(_BLANKS)
        while line.startswith("["):
            section, line = _header(line)
        if line and line[0] not in "#;":
            name, equals, rest = line.partition("=")
            name = name.rstrip(_BLANKS).lower()
            key = f"{section}{name}" if name.replace("-", "").isalnum() and section != "?" else "?"
            settings.append((key, _value(rest, lines) if equals else "true"))
    return settings


def _header(line: str) -> tuple[str, str]:
    """How the section's keys begin, or `?`; and the rest of the line."""
    name, bracket, rest = line[1:].partition("]")
    if '"' not in name:
        return (name.lower() + ".", rest.lstrip(_BLANKS)) if bracket else ("?", "")
    name, _, rest = line[1:].partition('"')
    subsection, characters = "", iter(rest)
    for character in characters:
        if character == '"':
            break
        subsection += next(characters, "") if character == "\\" else character
    if next(characters, "") != "]":
        return "?", ""
    return f"{name.rstrip(_BLANKS).lower()}.{subsection}.", "".join(characters).lstrip(_BLANKS)


def _value(text: str, lines: Iterator[str]) -> str:
    """Without its quotes, escapes and comment. After a last backslash it goes on with the next of the lines."""
    if not any(mark in text for mark in '"\\#;'):
        return text.strip(_BLANKS)
    value, blanks, is_quoted, characters = "", "", False, iter(text)
    while (character := next(characters, "")) and (is_quoted or character not in "#;"):
        if character in _BLANKS and not is_quoted:
            blanks += character if value else ""
            continue
        value += blanks
        blanks = ""
        if character == '"':
            is_quoted = not is_quoted
        elif character != "\\":
            value += character
        elif escaped := next(characters, ""):
            value += _ESCAPES.get(escaped, escaped)
        else:
            characters = iter(next(lines, ""))
    return value
