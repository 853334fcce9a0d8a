"""Judges the effects that system calls would have, for the process that makes them."""

from __future__ import annotations

import os

from safe_exec.decision import ALLOW, DENY, judge
from safe_exec.host import proc
from safe_exec.lean import TYPE_CHECKING
from safe_exec.model.effects import Category, Effect, Extent, Place
from safe_exec.policy.model import covers
from safe_exec.sandbox.boundary import USE_LOGIN
from safe_exec.sandbox.linux.attempts import Attempts
from safe_exec.sandbox.linux.seccomp import SETTING_LENGTHS
from safe_exec.sandbox.linux.standings import Standings
from safe_exec.sandbox.standing import STRANGER, Succession

if TYPE_CHECKING:
    from collections.abc import Callable

    from safe_exec.model.invocations import Need
    from safe_exec.policy.tables import Login
    from safe_exec.sandbox.linux.notify import Listener
    from safe_exec.sandbox.linux.rendering import Rendering
    from safe_exec.sandbox.plan import Plan
    from safe_exec.sandbox.standing import Standing

    Watch = Callable[[int, Callable[[], None] | None], None]  # has the supervisor read a descriptor, or stop

# What else a permitted action entails, as system calls see it.
_ENTAILS = {
    "write": ("chmod", "chown"),
    "fetch": ("connect",),
    "send": ("connect",),
    "generate": ("write", "chmod"),
    "store": ("write", "chmod"),
}


class Warden:
    """What the supervisor's rules share. They find the effect of a call, and ask it whether that is permitted."""

    def __init__(self, plan: Plan, rendering: Rendering, listener: Listener | None, watch: Watch) -> None:
        self.plan = plan
        self.places = plan.context.places
        self.boundary, self.enforcement, self.ruleset, self.traps = rendering
        self.listener = listener
        self.watch = watch
        self.attempts = Attempts(plan)
        self.listeners: dict[int, int] = {}  # this command's server sockets: the port of each, by inode
        self.at_conclusion: list[Callable[[], None]] = []
        # The open before each of these has had the file saved. That holds until one is to append, which saves only the
        # length, or until the command has ended and a file may take newer work. pytest makes six of them for each test.
        self.harmless_calls = set(SETTING_LENGTHS)
        self.permitted = plan.decision.permitted
        self.succession = Succession(plan)
        self.standings = Standings(self.succession.line)
        self.has_entitlements = any(each.effects or each.needs or each.on_demand for each in plan.decision.entitlements)
        # A grant for an effect that the text shows counts only through the entitlement of its program.
        setting = plan.decision.setting
        self._setting = setting._replace(
            once={key: effect for key, effect in setting.once.items() if effect in self.permitted},
            rules=[rule for rule in setting.rules if rule.holds_at_run_time],
        )

    @property
    def is_unit(self) -> bool:
        return self.boundary.is_unit or self.attempts.is_in_a_unit_test

    def standing(self, thread: int) -> Standing:
        return self.standings.of(thread) if self.has_entitlements else STRANGER

    def in_session(self, pid: int) -> bool:
        ancestors = proc.lineage(pid)[1:]
        return os.getpid() in ancestors or bool(set(ancestors) & set(self.plan.session.supervisors()))

    def forbids(self, thread: int, effect: Effect) -> bool:
        return judge(_by(thread, effect), self._setting) is DENY

    def permits(self, thread: int, effect: Effect, *needs: Need, standing: Standing | None = None) -> bool:
        """`needs`: any of these entitles a process to the effect. `standing`: in place of the thread's present one."""
        standing = standing or self.standing(thread)
        verdict = judge(_by(thread, effect), self._setting)
        if verdict is DENY:  # but the user can let git check out an agent's settings
            return effect.scope is Extent.GUARD and any(each.target == effect.target for each in standing.own.effects)
        if verdict is ALLOW or not standing.own.needs.isdisjoint(needs):
            return True
        if any(_covers(each, effect, is_trusted=False) for each in self.permitted):
            return True
        return any(_covers(each, effect, standing.is_trusted) for each in standing.own.effects)

    def refuses(self, thread: int, effect: Effect, *needs: Need, if_failed: bool = False) -> bool:
        """Judge an effect, and remember it if it is refused. `if_failed`: report it only if the command fails."""
        if self.permits(thread, effect, *needs):
            return False
        self.block(thread, effect, if_failed)
        return True

    def block(self, thread: int, effect: Effect, if_failed: bool = False) -> None:
        self.attempts.block(_by(thread, effect), if_failed)

    def has_login(self, thread: int, login: Login, for_writing: bool) -> bool:
        standing = self.standing(thread)
        return standing.may_use_its_login(for_writing) and login in self.places.credentials.logins_of(standing.program)

    def refuses_login(self, thread: int, effect: Effect, login: Login | None, *needs: Need) -> bool:
        """As `refuses`, for a login's file or agent. With no `login`, it is whichever the program has."""
        credentials = self.places.credentials
        was_read = effect.action == "read"  # libraries try a store in passing, and do without
        if login and self.has_login(thread, login, for_writing=not was_read):
            return self.forbids(thread, effect)
        if self.permits(thread, effect, *needs):
            return False
        # Unseen code has started the login's own tool. One approval must cover all of its locks, files and sockets.
        executable = proc.link(f"/proc/{thread}/exe")
        program = os.path.basename(executable)
        logins = [each for each in credentials.logins_of(program) if login in (None, each)]
        if logins and not self.places.is_ordinary(executable) and not self.forbids(thread, effect):
            effect = Effect(Category.E, USE_LOGIN, f"the {logins[0].name} login", "only its own tool gets it", program)
        return self.refuses(thread, effect, if_failed=was_read)

    def may_inspect(self, thread: int, pid: int) -> bool:
        """Whether one process may read or steer another. That must not get it a login or a right that it lacks."""
        ours, theirs = self.standing(thread), self.standing(pid)
        if ours.is_install_script:  # the rest of the line still has the variables that were kept from it
            return theirs.is_install_script
        return theirs.own == ours.own or not (theirs.own.effects or theirs.own.needs)

    def conclude(self, failed: bool) -> tuple[list[Effect], list[str]]:
        """What was blocked and what should be said, since this was last called."""
        for duty in self.at_conclusion:
            duty()
        for program, doubt in self.succession.voided.items():
            tool = self.plan.context.policy.shipped.tools.named(program)
            if tool.helpers or self.places.credentials.logins_of(program):
                self.attempts.explain(f"{program} ran without its login and helpers, as {doubt}")
            elif self.attempts.has_news:
                self.attempts.explain(f"{program} got only a part of what was permitted, as {doubt}")
        return self.attempts.conclude(failed)


def _covers(permitted: Effect, effect: Effect, is_trusted: bool) -> bool:
    if permitted.category is Category.D and permitted.action != "delete":
        is_its_end = effect.action == "delete" and effect.target == permitted.target  # its journal comes and goes
        return effect.category is Category.D and not is_its_end and effect.target.startswith(permitted.target)
    if not covers(permitted.target, effect.target):
        return False
    if permitted.place in (Place.WHOLE_PROJECT, Place.WHOLE_HOME):
        return permitted.action == effect.action
    if permitted.category is not effect.category:
        return False
    if permitted.action == "write" and effect.action == "delete":  # many programs replace a file in two steps
        return is_trusted or effect.target == permitted.target
    if permitted.action == "write" and effect.action == "read":  # to edit a credential, a program must read it
        return is_trusted
    return effect.action == permitted.action or effect.action in _ENTAILS.get(permitted.action, ())


def _by(thread: int, effect: Effect) -> Effect:
    return effect if effect.program else effect._replace(program=program_of(thread))


def program_of(thread: int) -> str:
    status = proc.status(proc.leader(thread))
    return status.name if status else ""
