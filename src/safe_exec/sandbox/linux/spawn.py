"""Makes the command's process, and locks it in before it runs anything."""

from __future__ import annotations

import _socket
import _struct as struct
import errno
import os

from safe_exec.lean import TYPE_CHECKING, signal
from safe_exec.sandbox.foreground import FORWARDED, IGNORED_BY_PYTHON, Unavailable, cannot_start
from safe_exec.sandbox.linux import kernel as k
from safe_exec.sandbox.linux import notify, seccomp

if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Mapping

    from safe_exec.sandbox.linux.rendering import Rendering


class ListenerExists(Unavailable):
    """Another program's seccomp listener is above this process, and there can be only one."""


class Spawner:
    def __init__(
        self, argv: list[str], environment: Mapping[str, str], mask: Iterable[int], meanwhile: Callable[[], None]
    ) -> None:
        """`meanwhile`: work for this process, while the new one locks itself in on another processor."""
        self._argv, self._environment, self._mask, self._meanwhile = argv, environment, mask, meanwhile

    def start(self, rendering: Rendering) -> tuple[int, notify.Listener | None]:
        """The command's pid, and the listener unless it is traced."""
        is_traced = rendering.enforcement.is_traced
        ours, theirs = _socket.socketpair()
        pid = os.fork()
        if not pid:
            self._become_command(theirs, rendering)
        theirs.close()
        try:
            if is_traced:
                from safe_exec.sandbox.linux.ptrace import seize

                seize(pid)
            os.write(ours.fileno(), b"!")
            self._meanwhile()
            message, rights, _, _ = ours.recvmsg(200, _socket.CMSG_SPACE(4))
        except OSError as error:
            message, rights = str(error).encode(), []
        finally:
            ours.close()
        if message[:1] == b"L" and (rights or is_traced):
            return pid, notify.Listener(struct.unpack("i", rights[0][2])[0]) if rights else None
        os.kill(pid, signal.SIGKILL)
        os.waitpid(pid, 0)
        failure = ListenerExists if f"[Errno {errno.EBUSY}]".encode() in message else Unavailable
        raise failure(f"this machine refused it ({message.decode() or 'no reason given'})")

    def _become_command(self, channel: _socket.socket, rendering: Rendering) -> None:
        status = 125
        try:
            try:
                _lock_in(channel, rendering)
            except OSError as error:
                os.write(channel.fileno(), str(error).encode())
                return
            for number in (*FORWARDED, *IGNORED_BY_PYTHON):
                if number in IGNORED_BY_PYTHON or signal.getsignal(number) != signal.SIG_IGN:
                    signal.signal(number, signal.SIG_DFL)
            signal.pthread_sigmask(signal.SIG_SETMASK, self._mask)
            os.execvpe(self._argv[0], self._argv, self._environment)
        except OSError as error:
            status = cannot_start(self._argv[0], error)
        finally:
            os._exit(status)


def _lock_in(channel: _socket.socket, rendering: Rendering) -> None:
    k.syscall("prctl", k.PR_SET_PDEATHSIG, signal.SIGKILL)
    if not os.read(channel.fileno(), 1):  # first, or a failure below would break the pipe and lose its reason
        raise OSError("the supervisor has gone")
    k.syscall("prctl", k.PR_SET_NO_NEW_PRIVS, 1)
    k.drop_capabilities()
    rendering.ruleset.enforce()
    if rendering.enforcement.is_traced:
        seccomp.install(seccomp.program(k.SECCOMP_RET_TRACE, rendering.traps), 0)
        os.write(channel.fileno(), b"L")
    else:
        notify.install(seccomp.program(k.SECCOMP_RET_USER_NOTIF, rendering.traps), channel)
