"""Starts a contained command.

    front ── keeper ── supervisor ── command

The front stands in for the command and ends with it. The supervisor stays while background jobs live.
The keeper only waits: if the supervisor dies, its orphans fall to the keeper, which kills them.
On macOS orphans fall to launchd, so both find the command's processes by their marks.
"""

from __future__ import annotations

import marshal
import os
import sys

from safe_exec.errors import GuardError
from safe_exec.lean import TYPE_CHECKING
from safe_exec.model.effects import Effect
from safe_exec.sandbox.foreground import Forwarding, Unavailable

if TYPE_CHECKING:
    from collections.abc import Callable, Mapping

    from safe_exec.sandbox.plan import Plan

    if sys.platform == "darwin":
        from safe_exec.sandbox.macos.supervisor import Supervisor
    else:
        from safe_exec.sandbox.linux.supervisor import Supervisor

    Result = tuple[int, list[Effect], list[str]]  # status, blocked attempts, notes


def run_contained(argv: list[str], environment: Mapping[str, str], plan: Plan) -> Result:
    new_supervisor = _prepare(plan)
    (orders, give_order), (reports, report) = os.pipe(), os.pipe()
    with Forwarding() as signals:

        def supervise() -> None:
            new_supervisor(orders, report).run(argv, environment, signals.mask)

        def keep() -> None:
            os.close(give_order)
            os.close(reports)
            _keep(supervise, report)

        _fork(keep)
        os.close(orders)
        os.close(report)
        signals.to(lambda number: _send(give_order, number))
        with open(reports, "rb") as pipe:
            message = pipe.read(int.from_bytes(pipe.read(4)))
    os.close(give_order)
    if not message:
        raise GuardError("the supervisor died, so the command and all that it started were stopped")
    status, blocked, notes = marshal.loads(message)
    if status is None:
        raise Unavailable(notes[0])
    return status, [Effect.from_json(effect) for effect in blocked], notes


def _prepare(plan: Plan) -> Callable[[int, int], Supervisor]:
    """Linux's boundary is rendered in the front, since after a fork each page that is touched must be copied."""
    if sys.platform == "darwin":
        from safe_exec.sandbox.macos.supervisor import Supervisor

        return lambda orders, report: Supervisor(plan, orders, report)
    from safe_exec.sandbox.linux.rendering import prepare
    from safe_exec.sandbox.linux.supervisor import Supervisor

    rendering = prepare(plan)
    return lambda orders, report: Supervisor(plan, rendering, orders, report)


def _send(pipe: int, number: int) -> None:
    os.write(pipe, bytes([number]))


def _fork(body: Callable[[], None]) -> int:
    if pid := os.fork():
        return pid
    try:
        body()
    finally:
        os._exit(0)  # never back into the front's code


def _keep(supervise: Callable[[], None], report: int) -> None:
    from safe_exec.sandbox.lifecycle import become_reaper, step_aside, stop_descendants

    if sys.platform != "darwin":
        become_reaper()
    supervisor = _fork(supervise)
    step_aside(keep={report})  # the front learns of a death only once the orphans are gone
    os.waitpid(supervisor, 0)
    if sys.platform == "darwin":
        from safe_exec.sandbox.macos.supervisor import stop_orphans_of

        stop_orphans_of(supervisor)
    else:
        stop_descendants()
