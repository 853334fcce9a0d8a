"""A record that is being written: a log of steps, and the contents that it has saved.

Each step is on the disk before the call that it is about proceeds. So whoever finds a log that nobody holds can play
it back and close the record, however its writer died.
"""

from __future__ import annotations

import errno
import fcntl
import os
import stat
import time
from _json import encode_basestring_ascii as quoted

from safe_exec.journal import contents
from safe_exec.journal.contents import LOST, READING, Content
from safe_exec.journal.entries import Version, make, parent_of, version_of
from safe_exec.journal.format import LOG, Author, Header, located, parse_version, relative
from safe_exec.journal.store import VAULT, VAULT_LINK, remove_file
from safe_exec.journal.trail import Folder, Original, Trail, folder_inode
from safe_exec.lean import TYPE_CHECKING, from_json, to_json
from safe_exec.policy.folders import replace_file

if TYPE_CHECKING:
    from collections.abc import Callable

    from safe_exec.journal.store import Store

SMALL = 256 << 10  # up to this size a copy goes into the log, which is far quicker than a file of its own
TINY = 4096  # up to this size even a deleted file is copied: a link would take longer, and no less room
_RESERVE = 16 << 20  # of the disk, which no large copy may take


class OverLimit(OSError):
    """One command would save more than the whole store may hold."""


class Draft:
    def __init__(self, store: Store, folder: str, log: int, header: Header) -> None:
        self.store, self.folder, self.header, self.trail = store, folder, header, Trail()
        self.expected: dict[str, str] = {}  # by path, a digest of what an edit tool will leave there
        self.files: dict[str, int] = {}  # the contents that have files of their own, with the room that each takes
        self._log, self.log_size, self._files_size = log, 0, 0
        self._log_path = f"{folder}/{LOG}"
        self._unwritten = bytearray()
        self._folders: dict[str, Folder] = {}  # by path, where no rename can have changed its meaning
        self.vault_home: Callable[[str], str] = lambda path: ""  # where a file's own file system has room for a vault
        self._vault = ""

    @staticmethod
    def begin(store: Store, author: Author, label: str = "") -> Draft:
        header = Header(author, time.time_ns())
        folder = f"{store.make('open')}/{header.began}-{author.id}-{label}"
        os.mkdir(folder, 0o700)
        draft = Draft(store, folder, os.open(f"{folder}/{LOG}", os.O_RDWR | os.O_CREAT | os.O_EXCL, 0o600), header)
        fcntl.flock(draft._log, fcntl.LOCK_EX)
        draft._unwritten += header.line()
        return draft

    @staticmethod
    def recover(store: Store, folder: str) -> Draft | None:
        """None while its writer lives. Raises OSError or ValueError if there is no log that this release can read."""
        log = os.open(f"{folder}/{LOG}", os.O_RDWR)
        try:
            fcntl.flock(log, fcntl.LOCK_EX | fcntl.LOCK_NB)
            os.stat(folder)  # another may have closed it meanwhile
            with open(log, "rb", closefd=False) as file:
                draft = Draft(store, folder, log, Header.parse(line := file.readline()))
                draft.log_size, end = len(line), os.fstat(log).st_size
                while (line := file.readline()).endswith(b"\n") and draft._play(from_json(line), file.tell(), end):
                    file.seek(draft.log_size)
        except BlockingIOError:
            os.close(log)
            return None
        except BaseException:
            os.close(log)
            raise
        return draft

    def _play(self, step: list[object], at: int, end: int) -> bool:
        """False for a step that its writer did not finish."""
        match step:
            case ["folder", int(parent), str(name)]:
                self.trail.add_folder(parent, name)
            case ["name", int(folder), str(name), int(noted)]:
                self.trail.add_name(folder, name, noted, None, 0, 0)
            case ["name", int(folder), str(name), int(noted), *held, int(ctime), int(names)]:
                self.trail.add_name(folder, name, noted, parse_version([name, *held, None, ""], ""), ctime, names)
            case ["rename", int(parent), str(name), int(inode), int(folder)]:
                self.trail.add_rename(parent, name, inode, folder)
            case ["file", int(inode), [str(file), int(offset), int(mtime)], int(size)]:
                self.trail.add_content(inode, content := located(Content(file, offset, mtime), self.folder))
                self.files[content.file] = size
            case ["bytes", int(inode), int(size)]:
                if at + size > end:
                    return False
                if inode:
                    self.trail.add_content(inode, Content(self._log_path, at, 0))
                at += size
            case ["expect", str(path), str(digest)]:
                self.expected[path] = digest
            case _:
                raise ValueError("a damaged log")
        self.log_size = at
        return True

    def last_written(self) -> int:
        return os.fstat(self._log).st_mtime_ns

    def release(self) -> None:
        if self._log >= 0:
            os.close(self._log)
            self._log = -1

    def _step(self, *step: object) -> None:
        self._unwritten += to_json(step).encode() + b"\n"

    def flush(self, tail: bytes = b"") -> None:
        """If it fails, the steps wait for the next try, and the tail is dropped."""
        data = self._unwritten + tail
        if not data:
            return
        try:
            if os.pwrite(self._log, data, self.log_size) < len(data):
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        except OSError:
            os.ftruncate(self._log, self.log_size)
            raise
        self.log_size += len(data)
        self._unwritten.clear()

    def folder_at(self, path: str) -> Folder:
        if folder := self._folders.get(path):
            return folder
        if not path:
            return self.trail.folders[0]
        above, _, name = path.rpartition("/")
        parent = self.folder_at(above)
        folder = self.trail.moved.get(folder_inode(path)) if name in parent.renamed else None
        folder = folder or parent.children.get(name)
        if folder is None:
            self._step("folder", parent.number, name)
            folder = self.trail.add_folder(parent.number, name)
        if name not in parent.renamed and (not above or above in self._folders):
            self._folders[path] = folder
        return folder

    def note(self, path: str, status: os.stat_result | None) -> None:
        """Remember what a name holds, unless the command has touched it before."""
        above, _, name = path.rpartition("/")
        folder = self._folders.get(above) or self.folder_at(above)
        if name in folder.names:
            return
        # This is the one step that every call takes, so it is written out by hand.
        number, noted = folder.number, time.time_ns()
        if status is None:
            self.trail.add_name(number, name, noted, None, 0, 0)
            self._unwritten += f'["name",{number},{quoted(name)},{noted}]\n'.encode()
            return
        held, ctime, names = version_of(path, status), status.st_ctime_ns, status.st_nlink
        self.trail.add_name(number, name, noted, held, ctime, names)
        _, mode, size, mtime, inode, link, _, _ = held
        version = f"{mode},{size},{mtime},{inode},{quoted(link)}"
        self._unwritten += f'["name",{number},{quoted(name)},{noted},{version},{ctime},{names}]\n'.encode()

    def made(self, path: str) -> bool:
        """Whether nothing had this name before the command."""
        original, noted = self.folder_at(parent_of(path)).names.get(path.rpartition("/")[2], (None, 0))
        return bool(noted) and original is None

    def note_rename(self, path: str, arriving: int = 0) -> None:
        """A folder may leave this name or take it. `arriving`: its inode, if it comes from an unrecorded place."""
        above, _, name = path.rpartition("/")
        parent, inode = self.folder_at(above).number, folder_inode(path)
        steps = [(parent, name, inode, self.folder_at(path).number if inode else 0)]
        if arriving:
            steps.append((parent, name, arriving, 0))
        for step in steps:
            self._step("rename", *step)
            self.trail.add_rename(*step)
        self._folders.clear()

    def expect(self, path: str, digest: str) -> None:
        self._step("expect", path, digest)
        self.expected[path] = digest

    def save_link(self, path: str, status: os.stat_result, original: Original) -> bool:
        """Keep a file that is about to lose its only name. False if only a copy can."""
        self._check_room(status)
        try:
            os.link(path, file := f"{self.folder}/{len(self.files)}", follow_symlinks=False)
        except OSError as error:
            home = self.vault_home(path) if error.errno == errno.EXDEV and status.st_size > SMALL else ""
            if not home:
                return False
            try:
                os.link(path, file := f"{self._vault_in(home)}/{len(self.files)}", follow_symlinks=False)
            except OSError:
                return False
        self._add_file(original, Content(file, 0, status.st_mtime_ns), _room_for(status))
        return True

    def _vault_in(self, home: str) -> str:
        if not self._vault:
            share = f"{home}/{VAULT}/{self.header.began}-{self.header.author.id}"
            if os.path.realpath(share) != share:
                raise OSError(errno.ELOOP, "a link is in its place")
            os.makedirs(f"{home}/{VAULT}", 0o700, exist_ok=True)
            replace_file(f"{home}/{VAULT}/.gitignore", b"*\n")
            os.symlink(share, f"{self.folder}/{VAULT_LINK}")
            os.mkdir(share, 0o700)
            self._vault = share
        return self._vault

    def save_copy(self, path: str, status: os.stat_result, original: Original) -> None:
        self._check_room(status)
        old = original.version
        source = os.open(path, READING)
        try:
            if old.size <= SMALL:
                data = os.pread(source, old.size, 0).ljust(old.size, b"\0")  # someone else may have cut it short
                original.content = self.save_bytes(data, old.inode)
                return
            file = f"{self.folder}/{len(self.files)}"
            try:
                os.rename(f"{self.store.root}/spare/{spare_name(old, status.st_ctime_ns)}", file)
            except OSError:
                file = self._copy_where_it_fits(path, source, status, old.size)
        finally:
            os.close(source)
        self._add_file(original, Content(file, 0, 0), _room_for(status))

    def _copy_where_it_fits(self, path: str, source: int, status: os.stat_result, size: int) -> str:
        try:
            _copy_to(file := f"{self.folder}/{len(self.files)}", source, size, _room_for(status))
        except OSError:
            home = self.vault_home(path) if status.st_dev != os.fstat(self._log).st_dev else ""
            if not home:
                raise
            _copy_to(file := f"{self._vault_in(home)}/{len(self.files)}", source, size, _room_for(status))
        return file

    def save_bytes(self, data: bytes, inode: int = 0) -> Content:
        self.flush(b'["bytes",%d,%d]\n' % (inode, len(data)) + data)
        return make(Content, (self._log_path, self.log_size - len(data), 0))

    def give_up_on(self, original: Original) -> None:
        self._step("file", original.version.inode, LOST, 0)
        original.content = LOST

    def _add_file(self, original: Original, content: Content, size: int) -> None:
        self.files[content.file] = size
        self._files_size += size
        self._step("file", original.version.inode, relative(content, self.folder), size)
        original.content = content

    def _check_room(self, status: os.stat_result) -> None:
        if self.log_size + self._files_size + _room_for(status) > self.store.size_limit:
            raise OverLimit(errno.EFBIG, "it would pass the limit journal.size")


def spare_name(version: Version, ctime: int) -> str:
    return f"{version.inode:x}-{version.size}-{version.mtime}-{ctime}"


def _room_for(status: os.stat_result) -> int:
    return status.st_blocks * 512


def _copy_to(file: str, source: int, size: int, room: int) -> None:
    target = os.open(file, os.O_WRONLY | os.O_CREAT | os.O_EXCL, stat.S_IRUSR | stat.S_IWUSR)
    try:
        disk = os.fstatvfs(target)
        if disk.f_blocks and disk.f_bavail * disk.f_frsize < room + min(room, _RESERVE):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        contents.copy(source, 0, size, target)
    except OSError:
        remove_file(file)
        raise
    finally:
        os.close(target)
