"""Remembers what the supervisor refused, for the log, for the report and for a test runner that asks."""

from __future__ import annotations

from safe_exec.host import proc
from safe_exec.lean import TYPE_CHECKING, NamedTuple
from safe_exec.model.effects import Category
from safe_exec.model.events import Blocked
from safe_exec.policy.model import covers
from safe_exec.policy.tables import matches_any

if TYPE_CHECKING:
    from safe_exec.model.effects import Effect, EffectKey
    from safe_exec.model.events import Event
    from safe_exec.sandbox.plan import Plan

MAX_REMEMBERED = 200  # in each category, so that a flood of one kind cannot hide another
_MAX_FOR_ONE_TEST = 10


class _Test(NamedTuple):
    """The test that a runner's process is at."""

    is_unit: bool
    attempts: dict[EffectKey, Effect]


class Attempts:
    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._blocked: dict[EffectKey, Effect] = {}
        self._if_failed: dict[EffectKey, Effect] = {}
        self._reported = 0
        self._is_in_background = False
        self._explanations: dict[str, bool] = {}  # and whether each has been given
        self._noted: set[Event] = set()
        self.unlogged: list[Event] = []
        self._tests: dict[int, _Test] = {}  # by process
        self._test: _Test | None = None  # of the call at hand

    def begin_test(self, thread: int, is_unit: bool) -> list[Effect]:
        """Start afresh for this process and its descendants. Returns what they have attempted since it last did."""
        pid = proc.leader(thread)
        before = self._tests.get(pid)
        self._tests[pid] = _Test(is_unit, {})
        return list(before.attempts.values()) if before else []

    def attend(self, thread: int) -> None:
        """What follows is about a call by this thread."""
        if self._tests:
            line = [thread] if thread in self._tests else proc.lineage(proc.leader(thread))
            self._test = next(filter(None, map(self._tests.get, line)), None)

    @property
    def is_in_a_unit_test(self) -> bool:
        return self._test is not None and self._test.is_unit

    @property
    def has_news(self) -> bool:
        return len(self._blocked) > self._reported

    def block(self, effect: Effect, if_failed: bool = False) -> None:
        """`if_failed`: a program may well do without, so it is reported only if the command fails."""
        if self._is_noise(effect):
            return
        effect = effect._replace(attempted=True)
        may_matter = not if_failed or effect.category is Category.D
        if self._test and may_matter and len(self._test.attempts) < _MAX_FOR_ONE_TEST:
            self._test.attempts.setdefault(effect.key, effect)
        is_told = may_matter if self._is_in_background else not if_failed
        self._remember(effect, self._blocked if is_told else self._if_failed)

    def enter_background(self) -> None:
        """No exit status will tell whether a job did without a database, so from now on that is always reported."""
        self._is_in_background = True
        for effect in list(self._if_failed.values()):
            self.block(effect, if_failed=True)

    def _remember(self, effect: Effect, known: dict[EffectKey, Effect]) -> None:
        if effect.key not in known and sum(key[0] == effect.category for key in known) < MAX_REMEMBERED:
            known[effect.key] = effect
            if known is self._blocked and Blocked((effect,)) not in self._noted:
                self.unlogged.append(Blocked((effect,)))

    def _is_noise(self, effect: Effect) -> bool:
        expand = self._plan.context.places.expand
        for noise in self._plan.table.noise:
            if matches_any(noise.programs, effect.program):
                if any(covers(target, effect.target) for target in expand(noise.targets)):
                    return True
        return False

    def note(self, event: Event) -> None:
        """Log it, once."""
        if event not in self._noted and len(self._noted) < MAX_REMEMBERED:
            self._noted.add(event)
            self.unlogged.append(event)

    def explain(self, text: str) -> None:
        """Say this, once, if the command fails or something is blocked."""
        if len(self._explanations) < MAX_REMEMBERED:
            self._explanations.setdefault(text, False)

    def log(self) -> None:
        """Logging waits until the caller has its answer."""
        while self.unlogged:
            self._plan.record(self.unlogged.pop(0))

    def conclude(self, failed: bool) -> tuple[list[Effect], list[str]]:
        """All that was blocked so far, if there is more than last time; and the explanations that are due."""
        if failed:
            for effect in self._if_failed.values():
                self._remember(effect, self._blocked)
        self.log()
        blocked = list(self._blocked.values()) if self.has_news else []
        self._reported = len(self._blocked)
        due = [text for text, is_given in self._explanations.items() if (failed or blocked) and not is_given]
        self._explanations |= dict.fromkeys(due, True)
        return blocked, due
