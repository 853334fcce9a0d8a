"""Calls that open or change files: each is judged, told to the journal, and then let through or done for its caller."""

from __future__ import annotations

import errno
import os
import stat

from safe_exec.host import proc
from safe_exec.host.paths import exists, status_of
from safe_exec.lean import TYPE_CHECKING, NamedTuple
from safe_exec.model.changes import Change, ChangeKind
from safe_exec.sandbox.linux import deputy
from safe_exec.sandbox.linux import kernel as k
from safe_exec.sandbox.linux.calls import PROCEED, REFUSED
from safe_exec.sandbox.linux.rules.paths import PathRules, Way
from safe_exec.sandbox.linux.rules.reads import ReadRules
from safe_exec.sandbox.linux.seccomp import SETTING_LENGTHS, WRITING_FLAGS

if TYPE_CHECKING:
    from safe_exec.sandbox.linux.calls import Handler, SystemCall
    from safe_exec.sandbox.linux.warden import Warden

_EXCLUSIVE = os.O_CREAT | os.O_EXCL


class _Attribute(NamedTuple):
    """A call that changes what a file is like, and the positions of its arguments."""

    action: str
    folder: int | None = None
    name: int | None = None
    follows_a_link: bool = True
    flags: int | None = None


_ATTRIBUTES = {
    "chmod": _Attribute("chmod", name=0),
    "fchmod": _Attribute("chmod", folder=0),
    "fchmodat": _Attribute("chmod", folder=0, name=1),
    "fchmodat2": _Attribute("chmod", folder=0, name=1, flags=3),
    "chown": _Attribute("chown", name=0),
    "lchown": _Attribute("chown", name=0, follows_a_link=False),
    "fchown": _Attribute("chown", folder=0),
    "fchownat": _Attribute("chown", folder=0, name=1, flags=4),
    "utime": _Attribute("write", name=0),
    "utimes": _Attribute("write", name=0),
    "futimesat": _Attribute("write", folder=0, name=1),
    "utimensat": _Attribute("write", folder=0, name=1, flags=3),
    "setxattr": _Attribute("chmod", name=0),
    "lsetxattr": _Attribute("chmod", name=0, follows_a_link=False),
    "fsetxattr": _Attribute("chmod", folder=0),
    "removexattr": _Attribute("chmod", name=0),
    "lremovexattr": _Attribute("chmod", name=0, follows_a_link=False),
    "fremovexattr": _Attribute("chmod", folder=0),
    "ioctl": _Attribute("chmod", folder=0),
}


class FileRules:
    def __init__(self, warden: Warden) -> None:
        self._warden = warden
        self._observer = warden.plan.observer
        self._lets_write = warden.ruleset.lets_write
        self._reads = ReadRules(warden)
        self._just_made = ""  # an archiver or a compiler goes on to set its times, owner and mode
        self.paths = PathRules(warden)

    def handlers(self) -> dict[str, Handler]:
        by_names: dict[str, Handler] = {
            "open creat openat openat2": self._open,
            "truncate": self._truncate,
            " ".join(SETTING_LENGTHS): self._set_length,
            "mkdir mkdirat mknod mknodat": self._make,
            "unlink unlinkat rmdir": self._remove,
            "rename renameat renameat2": self._rename,
            "link linkat": self._link,
            "symlink symlinkat": self._symlink,
            " ".join(_ATTRIBUTES.keys() - {"ioctl"}): self.attributes,
        }
        return {name: handler for names, handler in by_names.items() for name in names.split()}

    def _cannot_be_undone(
        self, call: SystemCall, kind: ChangeKind, path: str, other: str = "", status: os.stat_result | None = None
    ) -> bool:
        """Has the journal save the old state. True if it could not, and the user has not agreed to that."""
        change = tuple.__new__(Change, (kind, path, other, call.pid, status))  # in a third of the constructor's time
        effect = self._observer.before(change) if self._observer else None
        return effect is not None and self._warden.refuses(call.pid, effect)

    def _landlock_lets_change(self, path: str) -> bool:
        """Making, deleting or renaming a path takes a right to its folder."""
        return self._lets_write(path.rpartition("/")[0])

    def _open(self, call: SystemCall) -> int | None:
        if call.name == "openat":
            flags, mode = call.integer(2), call.arguments[3]
        elif call.name == "open":
            flags, mode = call.integer(1), call.arguments[2]
        elif call.name == "creat":
            flags, mode = os.O_CREAT | os.O_WRONLY | os.O_TRUNC, call.arguments[1]
        else:
            flags, mode, resolve = call.unpack("QQQ", call.arguments[2])
            if resolve & k.RESOLVE_IN_ROOT and (flags & WRITING_FLAGS or self._warden.traps.reads):
                return -errno.ENOSYS  # it resolves paths in a way of its own
        if not flags & WRITING_FLAGS or flags & os.O_PATH:
            return self._reads.judge(call, flags)
        is_exclusive = flags & _EXCLUSIVE == _EXCLUSIVE
        path = call.path(0)
        status = status_of(path) if exists(path) else None  # a failure costs more than two calls do
        if status and stat.S_ISLNK(status.st_mode) and not (is_exclusive or flags & os.O_NOFOLLOW):
            path = call.locate(path)
            status = status_of(path)
        is_plain = self.paths.is_plain(path, status)
        if not is_plain and self.paths.is_a_device(path):
            return PROCEED
        if status and is_exclusive:
            return -errno.EEXIST
        if not status and not flags & os.O_CREAT:
            return -errno.ENOENT
        also_reads = flags & os.O_ACCMODE != os.O_WRONLY
        if not is_plain:
            # SQLite opens for writing even to read, and falls back if it is refused.
            way = Way.TENTATIVE if also_reads and not flags & os.O_TRUNC else Way.IN_PLACE
            if self.paths.refuses(call, "write", path, way):
                return REFUSED
        if also_reads and self._reads.refuses(call, path):
            return REFUSED
        kind = ChangeKind.WRITE if status else ChangeKind.CREATE
        if status and flags & os.O_APPEND and not flags & os.O_TRUNC:
            kind = ChangeKind.APPEND
            self._warden.harmless_calls.clear()
        is_nameless = flags & os.O_TMPFILE == os.O_TMPFILE
        if not is_nameless and self._cannot_be_undone(call, kind, path, "", status):
            return REFUSED
        self._just_made = "" if status else path
        if self._lets_write(path) and (not also_reads or self._warden.ruleset.lets_read(path)):
            return PROCEED
        listener = self._warden.listener
        return deputy.open_for(listener, call, path, flags, mode & 0o7777) if listener else PROCEED

    def _truncate(self, call: SystemCall) -> int | None:
        path = call.path(0, follow=True)
        if not exists(path):
            return -errno.ENOENT
        if self.paths.refuses(call, "write", path, Way.IN_PLACE):
            return REFUSED
        if self._cannot_be_undone(call, ChangeKind.WRITE, path):
            return REFUSED
        return PROCEED if self._lets_write(path) else deputy.truncate(call, path, call.arguments[1])

    def _set_length(self, call: SystemCall) -> int | None:
        """The open was judged, so this is only for the journal."""
        if call.name in self._warden.harmless_calls:
            return PROCEED
        path = call.descriptor(call.integer(0))
        is_lost = (
            not self.paths.is_a_device(path) and exists(path) and self._cannot_be_undone(call, ChangeKind.WRITE, path)
        )
        return REFUSED if is_lost else PROCEED

    def _make(self, call: SystemCall) -> int | None:
        path, is_folder = call.path(0), call.name.startswith("mkdir")
        if exists(path):
            return -errno.EEXIST
        way = Way.NEW_FOLDER if is_folder else Way.BY_NAME
        if not self.paths.is_plain(path, None) and self.paths.refuses(call, "write", path, way):
            return REFUSED
        if self._cannot_be_undone(call, ChangeKind.CREATE, path):
            return REFUSED
        if self._landlock_lets_change(path):
            return PROCEED
        mode = call.integer(2 if call.is_relative_to_a_folder else 1)
        return deputy.make_folder(call, path, mode) if is_folder else deputy.make_node(call, path, mode)

    def _remove(self, call: SystemCall) -> int | None:
        path = call.path(0)
        status = status_of(path)
        if status is None:
            return -errno.ENOENT
        is_rmdir = call.name == "rmdir" or (call.name == "unlinkat" and bool(call.integer(2) & k.AT_REMOVEDIR))
        if is_rmdir and stat.S_ISDIR(status.st_mode) and proc.entries(path):
            return -errno.ENOTEMPTY  # tools try this on each parent of a file that they remove
        if not self.paths.is_plain(path, status) and self.paths.refuses(call, "delete", path):
            return REFUSED
        if self._cannot_be_undone(call, ChangeKind.DELETE, path, "", status):
            return REFUSED
        return PROCEED if self._landlock_lets_change(path) else deputy.remove(call, path, is_rmdir)

    def _pair(self, call: SystemCall, follow: bool = False) -> tuple[str, str]:
        self._just_made = ""  # the name may come to mean another file
        return call.path(0, follow), call.path(2 if call.is_relative_to_a_folder else 1)

    def _rename(self, call: SystemCall) -> int | None:
        source, target = self._pair(call)
        if not exists(source):
            return -errno.ENOENT
        flags = call.integer(4) if call.name == "renameat2" else 0
        exchanges = flags & k.RENAME_EXCHANGE
        if self.paths.refuses_move(call, source, target) or (
            exchanges and self.paths.refuses_move(call, target, source)
        ):
            return REFUSED
        if self._cannot_be_undone(call, ChangeKind.EXCHANGE if exchanges else ChangeKind.RENAME, source, target):
            return REFUSED
        if self._landlock_lets_change(source) and self._landlock_lets_change(target):
            return PROCEED
        return deputy.rename(call, source, target, flags)

    def _link(self, call: SystemCall) -> int | None:
        """A second name for a protected file would be a way to write to it."""
        source, target = self._pair(call, follow=call.name == "linkat" and bool(call.integer(4) & k.AT_SYMLINK_FOLLOW))
        if self.paths.is_out_of_reach(call, source):
            return -errno.EXDEV  # as across file systems, where tools copy instead
        if self.paths.refuses(call, "write", source) or self._reads.refuses(call, source):
            return REFUSED
        if self.paths.refuses(call, "write", target, Way.ANY_OBJECT):
            return REFUSED
        if self._cannot_be_undone(call, ChangeKind.LINK, source, target):
            return REFUSED
        if self._landlock_lets_change(source) and self._landlock_lets_change(target):
            return PROCEED
        return deputy.link(call, source, target)

    def _symlink(self, call: SystemCall) -> int | None:
        path = call.path(1)
        if exists(path):
            return -errno.EEXIST
        if self.paths.refuses_symlink(call, path) or self._cannot_be_undone(call, ChangeKind.CREATE, path):
            return REFUSED
        if self._landlock_lets_change(path):
            return PROCEED
        return deputy.make_symlink(call, path, call.string(call.arguments[0]))

    def attributes(self, call: SystemCall) -> int | None:
        """Landlock does not cover these."""
        action, folder, name, follow, flags = _ATTRIBUTES[call.name]
        start = k.AT_FDCWD if folder is None else call.integer(folder)
        text = call.string(call.arguments[name]) if name is not None and call.arguments[name] else ""
        if text and flags is not None and call.integer(flags) & k.AT_SYMLINK_NOFOLLOW:
            follow = False
        path = call.locate(text, start, follow) if text else call.descriptor(start)
        if path == self._just_made or self.paths.is_private_device(path, action):
            return PROCEED
        status = status_of(path)
        if text and not status:
            return -errno.ENOENT
        if not self.paths.is_plain(path, status) and self.paths.refuses(call, action, path):
            return REFUSED
        if action == "chmod" and self._cannot_be_undone(call, ChangeKind.MODE, path, "", status):
            return REFUSED
        return PROCEED
