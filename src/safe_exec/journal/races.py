"""Calls that cross: the supervisor permits one at a time, but the kernel may carry two out in either order.

That matters only when one of them gives something another name, so that the other may reach a file that was not saved
for it. Then the later call waits for the earlier one. Its paths were resolved before that wait, so what they may mean
on the other side of the rename is saved too.
"""

from __future__ import annotations

import time

from safe_exec.host import proc
from safe_exec.host.places import within
from safe_exec.model.changes import Change, ChangeKind

_LONGEST_FLIGHT, _PATIENCE, _PAUSE = 5.0, 1.0, 0.0001  # seconds
_TIME_FOR_A_CALL = 2_000_000  # nanoseconds on a processor, after which a thread has surely left its call
_MAX_THREADS = 64


class Flights:
    """The last call of each thread, which may not have happened yet. A thread's next call shows that it has."""

    def __init__(self) -> None:
        self._calls: dict[int, tuple[Change, float]] = {}
        self._renames: dict[int, tuple[Change, float]] = {}  # those of them that have two paths

    def crossed_by(self, change: Change) -> list[Change]:
        """Wait for the calls that this one crosses, and return what else it may do because of them."""
        self._calls.pop(change.thread, None)
        if not self._renames and not change.other:
            return []
        self._renames.pop(change.thread, None)
        others: list[Change] = []
        for thread, (earlier, began) in list((self._calls if change.other else self._renames).items()):
            if began > time.monotonic() - _LONGEST_FLIGHT:
                if not _overlap(earlier, change):
                    continue
                if not _await(thread) and change.other:
                    others += _redirected(earlier, change)
                if earlier.other:
                    others += [change, *_redirected(change, earlier)]
            self._calls.pop(thread, None)
            self._renames.pop(thread, None)
        return [_at_its_worst(other) for other in others] if others else others

    def await_all(self, but: int) -> None:
        """`but`: a thread that is known to be in another call by now."""
        for thread, (_, began) in self._calls.items():
            if thread != but and began > time.monotonic() - _LONGEST_FLIGHT:
                _await(thread)
        self._calls.clear()
        self._renames.clear()

    def add(self, change: Change) -> None:
        self._calls[change.thread] = flight = change, time.monotonic()
        if change.other:
            self._renames[change.thread] = flight
        if len(self._calls) > _MAX_THREADS:
            self._renames.pop(oldest := next(iter(self._calls)), None)
            del self._calls[oldest]


def _overlap(one: Change, other: Change) -> bool:
    pairs = ((ours, theirs) for ours in (one.path, one.other) for theirs in (other.path, other.other))
    return any(ours and theirs and (within(ours, theirs) or within(theirs, ours)) for ours, theirs in pairs)


def _await(thread: int) -> bool:
    """Whether it has surely left its call: it sleeps, has ended, or has run for long enough."""
    deadline, had_run = time.monotonic() + _PATIENCE, _time_run(thread)
    while (status := proc.status(thread)) and status.state in "RD":
        if _time_run(thread) > had_run + _TIME_FOR_A_CALL:
            return status.state == "R"
        if time.monotonic() > deadline:
            return False
        time.sleep(_PAUSE)
    return True


def _time_run(thread: int) -> int:
    return int(proc.read(f"/proc/{thread}/schedstat").partition(b" ")[0] or 0)


def _redirected(call: Change, rename: Change) -> list[Change]:
    """The call as it would be on the other side of the rename."""

    def across(path: str) -> str:
        for here, there in ((rename.path, rename.other), (rename.other, rename.path)):
            if path and within(path, here):
                return there + path[len(here) :]
        return path

    twin = call._replace(path=across(call.path), other=across(call.other))
    return [twin] if twin != call else []


def _at_its_worst(change: Change) -> Change:
    """An open that was to create a file may find one there."""
    return change._replace(kind=ChangeKind.WRITE) if change.kind is ChangeKind.CREATE else change
