"""One trapped system call: its memory, its descriptors, and the paths that it really means."""

from __future__ import annotations

import _struct as struct
import errno
import os
import sys

from safe_exec.host import proc
from safe_exec.lean import TYPE_CHECKING
from safe_exec.sandbox.linux import kernel as k

if TYPE_CHECKING:
    from collections.abc import Callable

    Handler = Callable[["SystemCall"], int | None]

PROCEED = None  # a handler's other answers are the call's result: 0 or more, or minus an errno
LATER = -4096  # a thread will answer
REFUSED = -errno.EACCES
_PAGE = _PATH_MAX = 4096
_USUAL_STRING = 256  # a read stops short at the end of what is mapped
_ENCODING = sys.getfilesystemencoding()
_MAX_LINKS = 40
_MAX_ARG_STRLEN = 32 * _PAGE
_MAX_WORDS = 1 << 18  # more than fit in the kernel's usual limit on arguments
_UNTAGGED = 0xFFFFFFFFFFFFFF  # aarch64 tags the top byte of an address
# In these, a folder's descriptor comes before each path.
_AT_CALLS = frozenset(name for name in k.NR if name.endswith(("at", "at2")) and name != "creat")
_HIDDEN = (
    "the kernel hides a process that has changed its user, or whose program is not readable, "
    "from a guard without CAP_SYS_PTRACE"
)


_memory: dict[int, int] = {}  # the last caller's /proc/PID/mem, which costs more to open than to read
_last_folder: dict[str, tuple[int, str]] = {}  # by name: our descriptor of it, and the link to that in /proc


def _forget_memory() -> None:
    while _memory:
        os.close(_memory.popitem()[1])


class CannotJudge(OSError):
    """This kernel withholds something that a rule needs to know. The message is for the user."""


class SystemCall:
    """`pid` is the calling thread. It waits for the answer, but its other threads can still change its memory."""

    __slots__ = ("arguments", "id", "name", "pid")

    def __init__(self, identifier: int, pid: int, name: str, arguments: tuple[int, ...]) -> None:
        self.id, self.pid, self.name, self.arguments = identifier, pid, name, arguments

    def close(self) -> None:
        """After an `execve`. The memory may soon be another program's; after vfork, it would stay the parent's."""
        _forget_memory()

    def integer(self, position: int) -> int:
        """An argument that C declares as `int`."""
        value = self.arguments[position] & 0xFFFFFFFF
        return value if value < 0x80000000 else value - 0x100000000

    def read(self, address: int, length: int) -> bytes:
        is_known = self.pid in _memory
        if not is_known:
            _forget_memory()
            try:
                _memory[self.pid] = os.open(f"/proc/{self.pid}/mem", os.O_RDONLY)
            except PermissionError:
                raise CannotJudge(_HIDDEN) from None
        try:
            data = os.pread(_memory[self.pid], length, address & _UNTAGGED)
        except OSError:
            raise OSError(errno.EFAULT, "bad address") from None
        if is_known and not data:  # a process that has ended had this pid
            _forget_memory()
            return self.read(address, length)
        return data

    def unpack(self, layout: str, address: int) -> tuple[int, ...]:
        size = struct.calcsize(layout)
        return struct.unpack(layout, self.read(address, size).ljust(size, b"\0"))

    def write(self, address: int, content: bytes) -> None:
        with open(f"/proc/{self.pid}/mem", "r+b", buffering=0) as memory:
            os.pwrite(memory.fileno(), content, address & _UNTAGGED)

    def string(self, address: int, limit: int = _PATH_MAX) -> str:
        text, end, _ = self.read(address, _USUAL_STRING).partition(b"\0")
        if not end:
            text = self.read(address, limit).partition(b"\0")[0]
        return text.decode(_ENCODING, "surrogateescape")

    def strings(self, address: int) -> list[tuple[int, str]]:
        """An argv or an environment, with the address of each word."""
        found = []
        for number in range(_MAX_WORDS if address else 0):
            (pointer,) = self.unpack("P", address + 8 * number)
            if not pointer:
                break
            found.append((pointer, self.string(pointer, _MAX_ARG_STRLEN)))
        return found

    def descriptor(self, number: int) -> str:
        """What it leads to: a path, or something like `socket:[123]`."""
        try:
            return os.readlink(f"/proc/{self.pid}/cwd" if number == k.AT_FDCWD else f"/proc/{self.pid}/fd/{number}")
        except PermissionError:
            raise CannotJudge(_HIDDEN) from None
        except OSError:
            raise OSError(errno.EBADF, "bad descriptor") from None

    @property
    def is_relative_to_a_folder(self) -> bool:
        return self.name in _AT_CALLS

    def path(self, position: int, follow: bool = False) -> str:
        """The path in this argument or, for an `at` call, in it and the next."""
        if self.name in _AT_CALLS:
            return self.locate(self.string(self.arguments[position + 1]), self.integer(position), follow)
        return self.locate(self.string(self.arguments[position]), follow=follow)

    def locate(self, name: str, folder: int = k.AT_FDCWD, follow: bool = True) -> str:
        """The absolute path without links, as the caller's kernel will resolve it."""
        if not name:
            return self.descriptor(folder)
        start = "" if name[0] == "/" else self.descriptor(folder)
        path = f"{start.removesuffix('/')}/{name.removeprefix('./')}" if start else name
        parent, _, last = path.rpartition("/")
        is_known_folder = parent == start and start[:1] == "/"  # the kernel has just named it, and so without links
        if last in ("", ".", "..") or not (is_known_folder or _is_real(parent)) or (follow and os.path.islink(path)):
            return self._walk(path, follow)
        return path

    def _walk(self, path: str, follow: bool) -> str:
        """`realpath`, but with the caller's /proc/self and not ours."""
        done, links = "", 0
        pending = [part for part in reversed(path.split("/")) if part not in ("", ".")]
        while pending:
            part = pending.pop()
            step = done.rpartition("/")[0] if part == ".." else f"{done}/{part}"
            target = proc.link(step) if pending or follow or path.endswith("/") else ""
            if step in ("/proc/self", "/proc/thread-self"):
                target = str(self.pid)
            if not target:
                done = step
            elif (links := links + 1) > _MAX_LINKS:
                raise OSError(errno.ELOOP, "too many links")
            elif step.startswith("/proc/") and not pending and target.endswith("]"):
                return target  # a pipe or a socket
            else:
                done = "" if target.startswith("/") else done
                pending += [part for part in reversed(target.split("/")) if part not in ("", ".")]
        return done or "/"


def _is_real(folder: str) -> bool:
    """Whether the name is the folder's true one. The kernel says so faster than a walk would.

    The last folder is kept open, but never the answer: each time, the kernel is asked what that folder is called now.
    """
    try:
        if folder in _last_folder and os.readlink(_last_folder[folder][1]) == folder:
            return True
        while _last_folder:
            os.close(_last_folder.popitem()[1][0])
        if folder.endswith(" (deleted)"):  # as the kernel would also call another folder, once that is gone
            return False
        descriptor = os.open(folder, os.O_PATH)
        _last_folder[folder] = descriptor, f"/proc/{os.getpid()}/fd/{descriptor}"
        return os.readlink(_last_folder[folder][1]) == folder
    except OSError:
        return False
