"""The taxonomy, applied to system calls."""

from __future__ import annotations

import errno
import os

from safe_exec.lean import TYPE_CHECKING
from safe_exec.model.events import Fault
from safe_exec.sandbox.linux.calls import CannotJudge
from safe_exec.sandbox.linux.kernel import AF_UNIX
from safe_exec.sandbox.linux.rules.files import FileRules
from safe_exec.sandbox.linux.rules.programs import ProgramRules
from safe_exec.sandbox.linux.seccomp import LOOKING_AT_LINKS

if TYPE_CHECKING:
    from safe_exec.sandbox.linux.calls import Handler, SystemCall
    from safe_exec.sandbox.linux.warden import Warden

_SOCKET_CALLS = ("socket", "bind", "listen", "connect", "setsockopt", "sendto", "sendmsg", "sendmmsg")


class Rules:
    def __init__(self, warden: Warden) -> None:
        self._warden = warden
        self._attempts, self._standings = warden.attempts, warden.standings
        self._files = FileRules(warden)
        self._handlers = self._files.handlers() | ProgramRules(warden).handlers()

    def handle(self, call: SystemCall) -> int | None:
        """A call that cannot be judged fails."""
        try:
            self._attempts.attend(call.pid)
            if call.pid in self._standings.starting:
                self._standings.notice(call.pid)
            if call.name == "connect" and _names_no_file(call):
                return -errno.ENOENT
            if call.name not in self._handlers:
                self._handlers = self._rarer_handlers(call.name) | self._handlers
            return self._handlers[call.name](call)
        except CannotJudge as error:
            self._attempts.explain(f"a call of {call.name} was refused, since {error}")
            return -errno.EACCES
        except OSError as error:
            return -(error.errno or errno.EACCES)
        except Exception as error:
            self._attempts.note(Fault(call.name, repr(error)))
            self._attempts.explain(f"the supervisor failed to judge a call of {call.name}, and refused it: {error!r}")
            return -errno.EACCES

    def _rarer_handlers(self, name: str) -> dict[str, Handler]:
        """Most commands make none of these calls, and do not pay for loading their rules."""
        if name in _SOCKET_CALLS:
            from safe_exec.sandbox.linux.rules.network import NetworkRules

            return NetworkRules(self._warden, self._files.paths).handlers()
        if name in LOOKING_AT_LINKS:
            from safe_exec.sandbox.linux.rules.descriptors import DescriptorRules

            return DescriptorRules(self._warden).handlers()
        if name.startswith(("shm", "sem", "msg", "mq_")):
            from safe_exec.sandbox.linux.rules.ipc import IpcRules

            return IpcRules(self._warden).handlers()
        from safe_exec.sandbox.linux.rules.processes import ProcessRules

        return ProcessRules(self._warden, self._files).handlers()


def _names_no_file(call: SystemCall) -> bool:
    """Most programs try nscd's socket as they start. Loading the network rules for that would slow every command."""
    address = call.read(call.arguments[1], min(max(call.integer(2), 0), 110))
    is_path = address[:3] == AF_UNIX.to_bytes(2, "little") + b"/"
    return is_path and not os.access(call.locate(os.fsdecode(address[2:].partition(b"\0")[0])), os.F_OK)
