"""What a running command has touched, and from that, the difference that it has made.

The journal hears of a call before it happens, and never learns whether it succeeded. So nothing here assumes that it
did. A name is noted once, with what it held, in the folder that it belongs to. A folder or a file that may have been
renamed is known by its inode. At the end, a second look at those names shows what really happened.
"""

from __future__ import annotations

import os
import stat

from safe_exec.host.paths import status_of
from safe_exec.journal.contents import LOST, Content
from safe_exec.journal.entries import Entry, Version, inode_of, make, version_of
from safe_exec.lean import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from collections.abc import Iterator

_KEPT_KINDS = (stat.S_IFREG, stat.S_IFDIR, stat.S_IFLNK, stat.S_IFIFO)  # a socket is nothing without its server
_COARSEST_CLOCK = 2_000_000_000  # a change within this many nanoseconds of the last may leave a file's times alone


class Original:
    """Something that was there before the command. All the names of one file share it."""

    __slots__ = ("content", "ctime", "names_unseen", "version")

    def __init__(self, version: Version, ctime: int, names: int) -> None:
        self.version, self.ctime = version, ctime
        self.names_unseen = names - 1 if names > 1 and version.is_file else 0
        self.content: Content | None = None

    @property
    def is_linked(self) -> bool:
        """Whether what is saved is the file itself, under one more name."""
        return self.content is not None and self.content.mtime != 0


class Folder:
    """A folder, wherever it goes."""

    __slots__ = ("children", "first_children", "has_arrived", "names", "number", "renamed")

    def __init__(self, number: int) -> None:
        self.number = number
        self.names: dict[str, tuple[Original | None, int]] = {}  # what each held, and when that was noted
        self.children: dict[str, Folder] = {}  # those that no rename has named
        self.first_children: dict[str, Folder] = {}
        self.renamed: set[str] = set()  # names that a folder may have left or taken
        self.has_arrived = False  # from where nothing is recorded, so that all in it is new


class Found(NamedTuple):
    """What the second look saw under one name."""

    version: Version
    ctime: int
    noted: int
    folder: Folder | None  # if that is what it is


Slot = tuple[int, str]  # a folder's number, and a name in it


class Trail:
    """The four methods that change it are the steps of the log, so that a log can be played back after a crash."""

    def __init__(self) -> None:
        self.folders = [Folder(0)]  # the first is the root
        self.originals: dict[int, Original] = {}  # by inode
        self.moved: dict[int, Folder] = {}  # by inode

    def add_folder(self, parent: int, name: str) -> Folder:
        self.folders.append(folder := Folder(len(self.folders)))
        self.folders[parent].children[name] = folder
        self.folders[parent].first_children.setdefault(name, folder)
        return folder

    def add_name(self, folder: int, name: str, noted: int, held: Version | None, ctime: int, names: int) -> None:
        original = None
        if held:
            original = self.originals.get(held.inode)
            if original and original.names_unseen:
                original.names_unseen -= 1
            else:  # an inode that was freed may be another file's by now
                original = self.originals[held.inode] = Original(held, ctime, names)
        self.folders[folder].names[name] = original, noted

    def add_rename(self, parent: int, name: str, inode: int, folder: int) -> None:
        """A folder may leave this name, or come to it. `inode` is 0, or that of the folder that is concerned.

        `folder` is that folder's number, or 0 for one that arrives from where nothing is recorded.
        """
        self.folders[parent].renamed.add(name)
        if inode and folder:
            self.folders[parent].children.pop(name, None)
            self.moved[inode] = self.folders[folder]
        elif inode:
            self.folders.append(arriving := Folder(len(self.folders)))
            arriving.has_arrived = True
            self.moved[inode] = arriving

    def add_content(self, inode: int, content: Content) -> None:
        self.originals[inode].content = content

    def second_look(self, adopt: bool) -> dict[Slot, Found]:
        """What the noted names hold now. `adopt`: whatever is in a new folder counts as noted too."""
        found: dict[Slot, Found] = {}
        pending, visited = [(self.folders[0], "")], set[int]()
        while pending:
            folder, path = pending.pop()
            visited.add(folder.number)
            names = {*folder.names, *folder.children, *(_listing(path) if folder.has_arrived else ())}
            for name in names:
                try:
                    status = os.lstat(inside := f"{path}/{name}")
                    version = version_of(inside, status)
                except OSError:
                    continue
                original, noted = folder.names.get(name, (None, 0))
                is_noted = noted or folder.has_arrived
                child = None
                if stat.S_ISDIR(status.st_mode):
                    child = self.moved.get(version.inode) if name in folder.renamed else None
                    child = child or folder.children.get(name)
                    if folder.has_arrived or (adopt and is_noted and not (original and original.version.is_folder)):
                        child = child or self.add_folder(folder.number, name)
                        child.has_arrived = child.has_arrived or child not in self.moved.values()
                    if child and child.number not in visited:
                        pending.append((child, version.path))
                if is_noted and stat.S_IFMT(status.st_mode) in _KEPT_KINDS:
                    found[folder.number, name] = make(Found, (version, status.st_ctime_ns, noted, child))
        return found

    def difference(self, found: dict[Slot, Found]) -> list[Entry]:
        """Not yet simplified: a folder or a link that was replaced shows as deleted and created."""
        unclaimed, entries, elsewhere = dict(found), list[Entry](), list[Entry]()
        by_inode: dict[int, list[Slot]] = {}
        for slot, each in found.items():
            if each.version.inode in self.originals:
                by_inode.setdefault(each.version.inode, []).append(slot)
        renamed = {each.folder.number: slot for slot, each in found.items() if each.folder}
        for slot, path, original, noted in self._as_it_was():
            _, mode, size, mtime, inode, link, _, _ = original.version
            content, now = original.content, found.get(slot)
            if content and content.mtime and inode in by_inode:
                content = _despite_survival(content, found[by_inode[inode][0]].version)
            old = make(Version, (path, mode, size, mtime, inode, link, content, ""))
            successor = None
            if stat.S_ISDIR(mode):
                folder = self.folders[slot[0]].first_children.get(slot[1])
                if folder and self.moved.get(inode) is folder:
                    successor = renamed.get(folder.number)
            elif now and now.ctime == original.ctime < noted - _COARSEST_CLOCK and now.version.inode == inode:
                del unclaimed[slot]  # nothing has touched it
                continue
            elif content:  # another file that has moved here is not its successor
                successor = slot if now and now.version.inode == inode and now.version.is_file else None
            elif stat.S_ISREG(mode):
                if not (now and _continues(old, now.version)):
                    elsewhere.append(Entry(old, None, noted, False))
                    continue
                successor = slot
            entries.append(make(Entry, (old, unclaimed.pop(successor).version if successor else None, noted, False)))
        entries += [_followed(entry, by_inode, unclaimed) for entry in elsewhere]
        return entries + [make(Entry, (None, each.version, each.noted, False)) for each in unclaimed.values()]

    def _as_it_was(self) -> Iterator[tuple[Slot, str, Original, int]]:
        """Each noted name that held something, with the path that it had before the command."""
        pending = [(self.folders[0], "")]
        while pending:
            folder, path = pending.pop()
            for name, (original, noted) in folder.names.items():
                if original and stat.S_IFMT(original.version.mode) in _KEPT_KINDS:
                    yield (folder.number, name), f"{path}/{name}", original, noted
            for name, child in folder.first_children.items():
                original, noted = folder.names.get(name, (None, 0))
                if not noted or (original and original.version.is_folder):
                    pending.append((child, f"{path}/{name}"))


def folder_inode(path: str) -> int:
    """0 if it is no folder."""
    status = status_of(path)
    return inode_of(status) if status and stat.S_ISDIR(status.st_mode) else 0


def _despite_survival(link: Content, survivor: Version) -> Content | None:
    """A hard link to a file that has outlived the command is no copy: the next write would change both."""
    return None if survivor.mtime == link.mtime else LOST


def _followed(entry: Entry, by_inode: dict[int, list[Slot]], unclaimed: dict[Slot, Found]) -> Entry:
    """A file that was not saved has moved, unless something that the journal does not watch has taken it."""
    old = entry.old
    for slot in by_inode.get(old.inode, ()) if old else ():
        if old and slot in unclaimed and _continues(old, unclaimed[slot].version):
            return entry._replace(new=unclaimed.pop(slot).version)
    return entry._replace(old=old and old.holding(LOST))


def _continues(old: Version, new: Version) -> bool:
    """Whether it is the same file, at most appended to. A container's file system may renumber one as it copies it."""
    if not new.is_file or new.size < old.size:
        return False
    return new.inode == old.inode or (new.size, new.mtime) == (old.size, old.mtime)


def _listing(folder: str) -> list[str]:
    try:
        return os.listdir(folder)
    except OSError:
        return []
