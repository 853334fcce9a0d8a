"""Paths as texts: sets of them, and the spellings that the shipped tables use."""

from __future__ import annotations

import os

from safe_exec.lean import TYPE_CHECKING, wildcard

if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator

DATA_VOLUME = "/System/Volumes/Data"  # on macOS, firmlinks show its folders at the top too


def real_path(path: str) -> str:
    """The path after its links. A firmlink is none to `realpath`, and would give a file a second name."""
    real = os.path.realpath(path)
    if within(real.lower(), DATA_VOLUME.lower()):
        return real[len(DATA_VOLUME) :] or "/"
    return real


def within(path: str, folder: str) -> bool:
    """Whether the path is that folder or lies below it."""
    return path == folder or path.startswith(folder if folder == "/" else folder + "/")


def as_prefixes(folders: Iterable[str]) -> tuple[str, ...]:
    """A path is `within` one of the folders if, with a slash at its end, it starts with one of these."""
    return tuple([folder if folder == "/" else folder + "/" for folder in folders])


def upwards(path: str) -> Iterator[str]:
    """An absolute path, and then each folder above it except `/`."""
    while len(path) > 1:
        yield path
        path = path.rpartition("/")[0]


def exists(path: str) -> bool:
    """`os.path.lexists`, without the cost of an exception."""
    return os.access(path, os.F_OK, follow_symlinks=False)


def status_of(path: str) -> os.stat_result | None:
    """None if nothing is there, or nothing can be seen."""
    try:
        return os.lstat(path)
    except OSError:
        return None


def list_folder(folder: str) -> list[os.DirEntry[str]]:
    """What is in a folder, or nothing if it cannot be listed."""
    try:
        return list(os.scandir(folder))
    except OSError:
        return []


class Patterns:
    """Texts with `*` as a wildcard. The supervisor asks about each system call, so a miss must be quick."""

    def __init__(self, patterns: list[str]) -> None:
        self.patterns = frozenset(patterns)
        self._wild = [pattern for pattern in patterns if "*" in pattern]
        self._starts = tuple(pattern.partition("*")[0] for pattern in self._wild if pattern[0] != "*")
        self._ends = tuple(pattern.rpartition("*")[2] for pattern in self._wild if pattern[0] == "*")

    def __contains__(self, text: str) -> bool:
        if text in self.patterns:
            return True
        may_match = text.startswith(self._starts) or text.endswith(self._ends)
        return may_match and any(wildcard(pattern, text) for pattern in self._wild)


class PathSet:
    """Files, and folders with all that is below them. `*` is a wildcard. Case is ignored, since macOS ignores it."""

    def __init__(self, paths: Iterable[str]) -> None:
        self.paths = list(paths)
        self._plain = tuple(path.lower().rstrip("/") + "/" for path in self.paths if "*" not in path)
        self._patterns = Patterns([path.lower() + "/*" for path in self.paths if "*" in path])
        self._fixed_folders: tuple[str, ...] | None = None
        self._parents: frozenset[str] = frozenset()

    def __contains__(self, path: str) -> bool:
        path = path.lower() + "/"
        return path.startswith(self._plain) or path in self._patterns

    def touches(self, folder: str) -> bool:
        """Whether some name in this folder may be in the set. False is certain."""
        if self._fixed_folders is None:
            wild = [path.lower().partition("*")[0] for path in self.paths if "*" in path]
            self._fixed_folders = self._plain + tuple(wild)
            self._parents = frozenset(path.rpartition("/")[0] for path in (*(p[:-1] for p in self._plain), *wild))
        folder = folder.lower()
        return folder in self._parents or (folder + "/").startswith(self._fixed_folders)

    def existing_below(self, folder: str) -> list[str]:
        return [path for path in self.paths if within(path, folder) and exists(path)]
