"""The usual transport: seccomp's user notification."""

from __future__ import annotations

import _socket
import _struct as struct
import _thread
import errno
import os
from fcntl import ioctl
from select import POLLIN

from safe_exec.lean import TYPE_CHECKING
from safe_exec.sandbox.linux import kernel as k
from safe_exec.sandbox.linux import seccomp
from safe_exec.sandbox.linux.calls import LATER, PROCEED, SystemCall

if TYPE_CHECKING:
    from collections.abc import Container
    from select import poll

    from safe_exec.sandbox.linux.calls import Handler

# A signal can fail a trapped call with EINTR. Linux 5.19 prevents that once the supervisor has the call, and Linux
# 7.4, with the second flag, before then too.
_AGAINST_INTERRUPTIONS = (
    k.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV | k.SECCOMP_FILTER_FLAG_RESTART_BEFORE_RECV,
    k.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV,
)
_NAMES = {number: name for name, number in k.NR.items()}
_ID_SIZE = 8  # a notification and its response both begin with the call's id
_CONTINUE = k.seccomp_notif_resp.pack(0, 0, 0, k.SECCOMP_USER_NOTIF_FLAG_CONTINUE)[_ID_SIZE:]
# These two bound how long the supervisor's deadlines go unwatched.
_LONGEST_RUN = 16  # calls
_PAUSE = 20  # milliseconds without a call, which end a run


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
            ioctl(descriptor, k.SECCOMP_IOCTL_NOTIF_SET_FLAGS, k.SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP)
        except OSError:
            pass  # only a matter of speed, from Linux 6.6

    def serve(self, handle: Handler, harmless: Container[str], waiting: poll) -> int:
        """Take the call that is ready, and give it the handler's answer. A `harmless` one proceeds unseen.

        Calls come in runs, so it stays for a few more: while they proceed, and `waiting` shows nothing but the next.
        Returns how many it has taken.
        """
        descriptor, only_a_call, taken = self.descriptor, [(self.descriptor, POLLIN)], 0
        try:
            while True:
                notification = bytearray(k.seccomp_notif.size)
                ioctl(descriptor, k.SECCOMP_IOCTL_NOTIF_RECV, notification)
                taken += 1
                fields = k.seccomp_notif.unpack(notification)
                if (name := _NAMES[fields[3]]) not in harmless:
                    call = SystemCall(fields[0], fields[1], name, fields[6:])
                    if (result := handle(call)) is not PROCEED:
                        if result != LATER:
                            self.answer(call, result)
                        return taken
                ioctl(descriptor, k.SECCOMP_IOCTL_NOTIF_SEND, notification[:_ID_SIZE] + _CONTINUE)
                if taken == _LONGEST_RUN or waiting.poll(_PAUSE) != only_a_call:
                    return taken
        except OSError:
            return taken  # the caller was interrupted, or has gone

    def answer(self, call: SystemCall, result: int) -> None:
        """The call ends with this result, and the kernel does not make it."""
        response = k.seccomp_notif_resp.pack(call.id, max(result, 0), min(result, 0), 0)
        try:
            # With bytes, `ioctl` would first raise and catch an error, to learn that they cannot be written to.
            ioctl(self.descriptor, k.SECCOMP_IOCTL_NOTIF_SEND, bytearray(response))
        except OSError:
            pass  # its caller has gone

    def give(self, call: SystemCall, ours: int, flags: int) -> int:
        """Give the caller a copy of one of our descriptors, and return its number there."""
        request = bytearray(k.seccomp_notif_addfd.pack(call.id, 0, ours, 0, flags))
        number: int = ioctl(self.descriptor, k.SECCOMP_IOCTL_NOTIF_ADDFD, request)
        return number

    def replace(self, call: SystemCall, number: int, ours: int, flags: int) -> None:
        """Put one of our descriptors in the place of one of the caller's."""
        request = k.seccomp_notif_addfd.pack(call.id, k.SECCOMP_ADDFD_FLAG_SETFD, ours, number, flags)
        ioctl(self.descriptor, k.SECCOMP_IOCTL_NOTIF_ADDFD, request)
