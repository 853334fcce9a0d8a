"""The supervisor's life: answer trapped calls, report when the command ends, and stop what is left."""

from __future__ import annotations

import gc
import marshal
import os
import select
import time

from safe_exec.host import proc
from safe_exec.lean import TYPE_CHECKING, signal
from safe_exec.model.events import Stopped
from safe_exec.model.invocations import Need
from safe_exec.policy.model import Transport
from safe_exec.sandbox import lifecycle
from safe_exec.sandbox.foreground import Unavailable
from safe_exec.sandbox.linux import kernel as k
from safe_exec.sandbox.linux.abilities import probe
from safe_exec.sandbox.linux.rendering import render
from safe_exec.sandbox.linux.spawn import ListenerExists, Spawner
from safe_exec.state import records

if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Mapping

    from safe_exec.model.effects import Effect
    from safe_exec.sandbox.linux.notify import Listener
    from safe_exec.sandbox.linux.rendering import Rendering
    from safe_exec.sandbox.plan import Plan

# In seconds.
_SETTLING = 0.25
_GRACE = 1.0
_PATROL = 1.0
_LONG_COMMAND = 3.0
_LAST_LOOK = 300.0  # before its lease ends, a server is watched for clients for this long

_MAX_GRACES = 5
_BUSY = 20  # the calls in one grace that earn another
_LOADED_ON_DEMAND = """
    sandbox.linux.rules.network sandbox.linux.rules.processes sandbox.linux.rules.ipc sandbox.linux.rules.descriptors
    sandbox.trust sandbox.installs sandbox.dialogue host.masking host.databases guard.requests journal.recorder
    analysis.programs analysis.nested analysis.network analysis.tools.git analysis.tools.git_trees
    analysis.tools.find
""".split()


class Supervisor:
    def __init__(self, plan: Plan, rendering: Rendering, orders: int, report: int) -> None:
        self.plan, self._rendering, self._orders, self._report = plan, rendering, orders, report
        self._poll = select.poll()
        self._readers: dict[int, Callable[[], None]] = {}
        self._command = self._served = 0
        self._status: int | None = None
        self._has_children, self._dismissed = True, False

    def run(self, argv: list[str], environment: Mapping[str, str], mask: Iterable[int]) -> None:
        plan, terminal_session = self.plan, os.getsid(0)
        lifecycle.become_reaper()
        try:
            rendering, listener = self._start(Spawner(argv, environment, mask, meanwhile=_load_the_rules))
        except Unavailable as reason:
            self._tell((None, [], [str(reason)]))
            return
        from safe_exec.sandbox.linux.rules import Rules
        from safe_exec.sandbox.linux.warden import Warden

        kept = {self._orders, self._report, listener.descriptor if listener else -1, *rendering.ruleset.held}
        lifecycle.step_aside(kept)
        gc.freeze()  # a first collection would touch, and so copy, every page that the fork shares
        gc.enable()
        self.warden = Warden(plan, rendering, listener, self.watch)
        self.rules = Rules(self.warden)
        enrolment = self._enrol()
        if listener:  # first, as `poll` prepares to wait on each descriptor until it meets one that is ready
            self.watch(listener.descriptor, lambda: self._serve_calls(listener))
        self._listen_for_signals()
        self.watch(self._orders, self._obey)
        self._serve_the_command()
        notes = self._after_command(terminal_session)
        blocked, explanations = self._conclude(failed=self._status != 0)
        status = -signal.SIGKILL if self._status is None else self._status
        self._tell((status, [effect.as_json() for effect in blocked], notes + explanations))
        self._linger(terminal_session)
        records.remove(enrolment)

    def _start(self, spawner: Spawner) -> tuple[Rendering, Listener | None]:
        rendering = self._rendering
        try:
            self._command, listener = spawner.start(rendering)
        except ListenerExists:
            if self.plan.context.policy.settings.containment_transport is not Transport.AUTO:
                raise
            rendering = render(self.plan, probe(), wants_ptrace=True)
            self._command, listener = spawner.start(rendering)
        return rendering, listener

    def _serve_the_command(self) -> None:
        def has_ended() -> bool:
            return self._status is not None or self._dismissed

        self._serve_until(has_ended, _LONG_COMMAND, tick=int(_LONG_COMMAND * 1000))
        if not has_ended():
            _load_the_rest()
            self._serve_until(has_ended)

    def _conclude(self, failed: bool) -> tuple[list[Effect], list[str]]:
        blocked, notes = self.warden.conclude(failed)
        if self.plan.observer:
            self._reap()
            notes += self.plan.observer.conclude(not self._has_children)
        return blocked, notes

    def _enrol(self) -> str:
        try:
            return self.plan.session.enrol(os.getpid()) if self.plan.session.name else ""
        except OSError:
            return ""  # then no later command could find or stop its jobs, so none is kept

    def watch(self, descriptor: int, reader: Callable[[], None] | None) -> None:
        if reader:
            self._readers[descriptor] = reader
            self._poll.register(descriptor, select.POLLIN)
        elif self._readers.pop(descriptor, None):
            self._poll.unregister(descriptor)

    def _serve_calls(self, listener: Listener) -> None:
        self._served += listener.serve(self.rules.handle, self.warden.harmless_calls, self._poll)

    def _listen_for_signals(self) -> None:
        wakeups, wake = os.pipe2(os.O_NONBLOCK)
        signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        signal.signal(signal.SIGTERM, lambda *_: self._dismiss())
        signal.pthread_sigmask(signal.SIG_UNBLOCK, (signal.SIGCHLD, signal.SIGTERM))

        def woken() -> None:
            os.read(wakeups, 4096)
            self._reap()

        self.watch(wakeups, woken)
        self._reap()

    def _dismiss(self) -> None:
        self._dismissed = True

    def _obey(self) -> None:
        numbers = os.read(self._orders, 64)
        for number in numbers if self._status is None else ():
            lifecycle.send([self._command], number)
        if not numbers:
            self.watch(self._orders, None)
            self._dismissed |= self._status is None  # the front was killed, and its command goes with it

    def _reap(self) -> None:
        while True:
            try:
                pid, status = os.waitpid(-1, os.WNOHANG | k.WALL)
            except ChildProcessError:
                self._has_children = False
                return
            if not pid:
                return
            if os.WIFSTOPPED(status):
                from safe_exec.sandbox.linux.ptrace import resume

                resume(pid, status, self.rules.handle)
                self._served += 1
            elif pid == self._command and self._status is None:
                self._status = os.waitstatus_to_exitcode(status)

    def _serve_until(self, done: Callable[[], bool], seconds: float | None = None, tick: int = 20) -> None:
        """`tick`: how many milliseconds may pass before `done` is asked again, if there is a deadline."""
        deadline = None if seconds is None else time.monotonic() + seconds
        while not done() and (deadline is None or time.monotonic() < deadline):
            for descriptor, events in self._poll.poll(None if deadline is None else tick):
                if not (events & select.POLLIN or descriptor == self._orders):
                    self.watch(descriptor, None)
                elif descriptor in self._readers:
                    self._readers[descriptor]()
            if self.warden.attempts.unlogged:
                self.warden.attempts.log()

    @property
    def _keeps_jobs(self) -> bool:
        return not self._dismissed and os.getpid() in self.plan.session.supervisors()

    def _after_command(self, terminal_session: int) -> list[str]:
        if not self._has_children:
            return []
        if self._keeps_jobs:
            return self._stop(self._strays(lifecycle.daemons(terminal_session)), "a daemon")
        if not self._dismissed:  # a process substitution may still be writing
            self._serve_until(lambda: not self._has_children, _SETTLING)
        return self._stop(proc.descendants(os.getpid()), "no session (set SAFE_EXEC_SESSION to keep it)")

    def _linger(self, terminal_session: int) -> None:
        """Stay while background jobs live. What they are refused is told with the session's next command."""
        if not self._has_children:
            return
        _load_the_rest()
        lease = self.plan.context.policy.settings.containment_lease
        expiry = time.monotonic() + lease
        attempts = self.warden.attempts
        attempts.enter_background()
        self.warden.harmless_calls.clear()
        while self._has_children and self._keeps_jobs and time.monotonic() < expiry:
            self._serve_until(
                lambda: self._dismissed or not self._has_children or attempts.has_news, _PATROL, tick=1000
            )
            self._stop(self._strays(lifecycle.daemons(terminal_session)), "a daemon")
            self.plan.report_later(*self._conclude(failed=False))
            if expiry - time.monotonic() < _LAST_LOOK and self._is_in_use():
                expiry = time.monotonic() + lease
        if self._has_children:
            reason = "its session ended" if self._dismissed else "its lease ran out"
            notes = self._stop(proc.descendants(os.getpid()), reason)
            blocked, explanations = self._conclude(failed=False)
            self.plan.report_later(blocked, explanations if self._dismissed else notes + explanations)

    def _is_in_use(self) -> bool:
        from safe_exec.sandbox.linux.sock_diag import has_had_clients

        ports = set(self.warden.listeners.values()) - {0}
        return bool(ports) and has_had_clients(ports)

    def _strays(self, pids: list[int]) -> list[int]:
        """Less those that a permitted program has left to hold the clipboard or a window."""
        return [pid for pid in pids if Need.DESKTOP not in self.warden.standing(pid).own.needs]

    def _stop(self, pids: list[int], reason: str) -> list[str]:
        """Ask, then insist. Returns a note if one of them was a server, whose absence would puzzle."""
        if not (pids := lifecycle.alive(pids)):
            return []
        names = sorted({status.name for pid in pids if (status := proc.status(pid))})
        was_serving = any(self.warden.listeners.keys() & proc.sockets(pid) for pid in pids)
        lifecycle.send(pids, signal.SIGTERM)
        lifecycle.send(pids, signal.SIGCONT)
        for _ in range(_MAX_GRACES):  # longer for one that is still at work, as when it removes its data
            served = self._served
            self._serve_until(lambda: not lifecycle.alive(pids), _GRACE)
            if self._served - served < _BUSY:
                break
        lifecycle.send(lifecycle.alive(pids), signal.SIGKILL)
        self.plan.record(Stopped(tuple(names), reason))
        return [f"[B2] stopped a server that outlived its command: {reason}"] if was_serving else []

    def _tell(self, message: tuple[int | None, list[dict[str, str]], list[str]]) -> None:
        packed = marshal.dumps(message)
        try:
            with open(self._report, "wb") as pipe:
                pipe.write(len(packed).to_bytes(4) + packed)
        except BrokenPipeError:
            pass  # the front was killed


def _load_the_rules() -> None:
    for name in ("rules", "warden"):
        __import__(f"safe_exec.sandbox.linux.{name}")


def _load_the_rest() -> None:
    """An upgrade replaces the guard's files, and a module that was loaded after it would not fit those from before."""
    for name in _LOADED_ON_DEMAND:
        __import__(f"safe_exec.{name}")
