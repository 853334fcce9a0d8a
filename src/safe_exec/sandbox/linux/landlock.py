"""A boundary as a Landlock ruleset: the part of containment that no race can get around."""

from __future__ import annotations

import _struct as struct
import fcntl
import os
import stat

from safe_exec.host import proc
from safe_exec.host.paths import as_prefixes, list_folder
from safe_exec.lean import TYPE_CHECKING
from safe_exec.sandbox.linux import kernel as k

if TYPE_CHECKING:
    from safe_exec.host.places import Places
    from safe_exec.sandbox.boundary import Boundary
    from safe_exec.sandbox.linux.abilities import Landlock

_FILE_RIGHTS = k.LANDLOCK_ACCESS_FS_WRITE_FILE | k.LANDLOCK_ACCESS_FS_READ_FILE | k.LANDLOCK_ACCESS_FS_TRUNCATE


class Ruleset:
    """The paths that Landlock opens for every process. It can open only what exists, and never opens `/`."""

    def __init__(self, boundary: Boundary, rights: Landlock, places: Places, with_openings: bool = False) -> None:
        """`with_openings`: the supervisor cannot hand files over, so Landlock opens what permissions name."""
        self.rights = rights
        self._places = places
        self._hidden = [path for path in boundary.hidden if not _is_closed_to_this_user(path)]
        writable = [*boundary.writable, *boundary.devices, *(path for path in boundary.caches if "*" not in path)]
        if with_openings:
            writable += boundary.cache_homes
            named = [opening.path for opening in boundary.openings if opening.for_writing]
            writable += [_nearest_folder(path.partition("*")[0] or places.home + "/") for path in named]
        self.writable = [path for path in dict.fromkeys(writable) if path != "/" and os.access(path, os.F_OK)]
        self.readable = self._all_but_the_hidden("/") if rights.reading else []
        self._writable_prefixes = as_prefixes(self.writable)
        self._readable_prefixes = as_prefixes(self.readable)
        self.held = _hold_those_on_9p([*self.writable, *self.readable]) if rights.writing else []

    def lets_write(self, path: str) -> bool:
        return not self.rights.writing or (path + "/").startswith(self._writable_prefixes)

    def lets_read(self, path: str) -> bool:
        return not self.rights.reading or (path + "/").startswith(self._readable_prefixes)

    def enforce(self) -> None:
        """On this process, and on all that it starts."""
        rights = self.rights
        if not rights.writing:
            return
        attributes = struct.pack("QQQ", rights.writing | rights.reading, rights.network, rights.scopes)
        ruleset = k.syscall("landlock_create_ruleset", attributes, len(attributes), 0)
        for path in self.writable:
            _permit(ruleset, path, rights.writing, 0)
        for path in self.readable:
            _permit(ruleset, path, rights.reading, os.O_NOFOLLOW)
        k.syscall("landlock_restrict_self", ruleset, 0)
        os.close(ruleset)

    def _all_but_the_hidden(self, folder: str) -> list[str]:
        """In as few paths as will do."""
        entries = [entry for entry in list_folder(folder) if not entry.is_symlink()]
        if folder in self._hidden:
            credentials = self._places.credentials
            files = [entry.path for entry in entries if entry.is_file()]
            return [file for file in files if credentials.login_of(file) and not credentials.is_credential(file)]
        prefix = folder.rstrip("/") + "/"
        leading_on = {path[len(prefix) :].partition("/")[0] for path in self._hidden if path.startswith(prefix)}
        paths = []
        for entry in entries:
            paths += self._all_but_the_hidden(entry.path) if entry.name in leading_on else [entry.path]
        return paths


def _is_closed_to_this_user(path: str) -> bool:
    """As /etc/shadow is. Hiding it would take a rule for each other name in its folder, for every command."""
    if os.access(path, os.R_OK) or os.access(path, os.X_OK) or not os.access(path, os.F_OK):
        return False
    return os.geteuid() not in (0, os.stat(path).st_uid)  # or else it could change the mode


def can_hide(boundary: Boundary) -> bool:
    """Not if a hidden path lies where the command makes files, which would be unreadable too."""
    writable = as_prefixes(boundary.writable)
    return not any((path + "/").startswith(writable) for path in boundary.hidden)


def inherited_files() -> list[str]:
    """What the caller has handed over, as in `safe-exec -c make > ~/log`."""
    paths = []
    for descriptor in map(int, proc.entries("/proc/self/fd")):
        try:
            if os.get_inheritable(descriptor) and fcntl.fcntl(descriptor, fcntl.F_GETFL) & os.O_ACCMODE:
                paths.append(proc.link(f"/proc/self/fd/{descriptor}"))
        except OSError:
            continue  # the one through which they were listed
    return [path for path in paths if path.startswith("/")]


def _hold_those_on_9p(paths: list[str]) -> list[int]:
    """Descriptors that must stay open. A rule belongs to an inode, and 9p makes a new one for a name not in use."""
    if b"\t9p\n" not in proc.read("/proc/filesystems"):
        return []
    mounts = [line.split() for line in proc.read("/proc/self/mountinfo").splitlines() if b" - 9p " in line]
    devices = {os.makedev(*map(int, fields[2].split(b":"))) for fields in mounts}
    held = []
    for path in paths if devices else ():
        try:
            if os.stat(path).st_dev in devices:
                held.append(os.open(path, os.O_PATH))
        except OSError:
            continue  # Landlock then keeps it shut
    return held


def _nearest_folder(path: str) -> str:
    """The folder in which a path is made or deleted. For one directly below `/`, only the path itself."""
    folder = os.path.dirname(path)
    while not os.path.isdir(folder):
        folder = os.path.dirname(folder)
    return path if folder == "/" else folder


def _permit(ruleset: int, path: str, rights: int, flags: int) -> None:
    try:
        descriptor = os.open(path, os.O_PATH | flags)
    except OSError:
        return  # nothing is there to permit
    try:
        if rights & ~_FILE_RIGHTS and not stat.S_ISDIR(os.fstat(descriptor).st_mode):
            rights &= _FILE_RIGHTS
        k.syscall("landlock_add_rule", ruleset, k.LANDLOCK_RULE_PATH_BENEATH, struct.pack("=Qi", rights, descriptor))
    except OSError:
        pass  # Landlock takes no rule for a pipe or a memory file, and does not restrict them
    finally:
        os.close(descriptor)
