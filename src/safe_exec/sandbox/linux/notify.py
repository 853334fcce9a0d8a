"""The usual transport: seccomp's user notification."""

from __future__ import annotations

import _socket
import _struct as struct
import _thread
import errno
import fcntl
import os

from safe_exec.lean import TYPE_CHECKING
from safe_exec.sandbox.linux import kernel as k
from safe_exec.sandbox.linux import seccomp
from safe_exec.sandbox.linux.calls import LATER, SystemCall

if TYPE_CHECKING:
    from collections.abc import Callable

    from safe_exec.sandbox.linux.calls import Handler

# A signal can fail a trapped call with EINTR. Linux 5.19 prevents that once the supervisor has the call, and Linux
# 7.4, with the second flag, before then too.
_AGAINST_INTERRUPTIONS = (
    k.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV | k.SECCOMP_FILTER_FLAG_RESTART_BEFORE_RECV,
    k.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV,
)
_NAMES = {number: name for name, number in k.NR.items()}


def install(code: list[seccomp.Instruction], channel: _socket.socket) -> None:
    """In the command's process: install the filter, and hand its listener to the supervisor."""
    listeners: list[int] = []
    installed, sent = _thread.allocate_lock(), _thread.allocate_lock()

    def hand_over() -> None:
        # This thread is older than the filter, so its sendmsg is not trapped.
        try:
            with installed:
                for listener in listeners:
                    channel.sendmsg([b"L"], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, struct.pack("i", listener))])
                    os.close(listener)
        finally:
            sent.release()

    sent.acquire()
    with installed:
        _thread.start_new_thread(hand_over, ())
        listeners.append(_install_with_what_there_is(code))
    sent.acquire()


def _install_with_what_there_is(code: list[seccomp.Instruction]) -> int:
    for flags in _AGAINST_INTERRUPTIONS:
        try:
            return seccomp.install(code, k.SECCOMP_FILTER_FLAG_NEW_LISTENER | flags)
        except OSError as error:
            if error.errno != errno.EINVAL:
                raise
    return seccomp.install(code, k.SECCOMP_FILTER_FLAG_NEW_LISTENER)


class Listener:
    def __init__(self, descriptor: int) -> None:
        self.descriptor = descriptor
        try:
            fcntl.ioctl(descriptor, k.SECCOMP_IOCTL_NOTIF_SET_FLAGS, k.SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP)
        except OSError:
            pass  # only a matter of speed, from Linux 6.6

    def reader(self, handle: Handler) -> Callable[[], None]:
        """What to call when the descriptor is ready: it takes one call, and gives it the handler's answer."""
        descriptor, answer, layout = self.descriptor, self.answer, k.seccomp_notif

        def serve() -> None:
            notification = bytearray(layout.size)
            try:
                fcntl.ioctl(descriptor, k.SECCOMP_IOCTL_NOTIF_RECV, notification)
            except OSError:
                return  # its caller was interrupted
            fields = layout.unpack(notification)
            call = SystemCall(fields[0], fields[1], _NAMES[fields[3]], fields[6:])
            if (result := handle(call)) != LATER:
                answer(call, result)

        return serve

    def answer(self, call: SystemCall, result: int | None) -> None:
        if result is None:
            response = k.seccomp_notif_resp.pack(call.id, 0, 0, k.SECCOMP_USER_NOTIF_FLAG_CONTINUE)
        else:
            response = k.seccomp_notif_resp.pack(call.id, max(result, 0), min(result, 0), 0)
        try:
            # With bytes, `ioctl` would first raise and catch an error, to learn that they cannot be written to.
            fcntl.ioctl(self.descriptor, k.SECCOMP_IOCTL_NOTIF_SEND, bytearray(response))
        except OSError:
            pass  # its caller has gone

    def give(self, call: SystemCall, ours: int, flags: int) -> int:
        """Give the caller a copy of one of our descriptors, and return its number there."""
        request = bytearray(k.seccomp_notif_addfd.pack(call.id, 0, ours, 0, flags))
        number: int = fcntl.ioctl(self.descriptor, k.SECCOMP_IOCTL_NOTIF_ADDFD, request)
        return number

    def replace(self, call: SystemCall, number: int, ours: int, flags: int) -> None:
        """Put one of our descriptors in the place of one of the caller's."""
        request = k.seccomp_notif_addfd.pack(call.id, k.SECCOMP_ADDFD_FLAG_SETFD, ours, number, flags)
        fcntl.ioctl(self.descriptor, k.SECCOMP_IOCTL_NOTIF_ADDFD, request)
