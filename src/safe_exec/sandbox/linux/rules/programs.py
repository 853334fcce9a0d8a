"""`execve`: it gives a process its standing, and a few programs are judged as they start (A, B1, E, F)."""

from __future__ import annotations

import os
import stat

from safe_exec.decision import ALLOW, judge, needs_privileges
from safe_exec.host import proc
from safe_exec.host.paths import PathSet
from safe_exec.lean import TYPE_CHECKING
from safe_exec.model.effects import Category, Effect, Extent, Place, Risk
from safe_exec.model.events import Spawned
from safe_exec.model.invocations import Need
from safe_exec.sandbox.linux import kernel as k
from safe_exec.sandbox.linux.calls import PROCEED, REFUSED
from safe_exec.sandbox.linux.rules.paths import is_git
from safe_exec.sandbox.standing import STRANGER
from safe_exec.shell.values import quote

if TYPE_CHECKING:
    from safe_exec.sandbox.linux.calls import Handler, SystemCall
    from safe_exec.sandbox.linux.warden import Warden
    from safe_exec.sandbox.standing import Standing

_WHOLE = (Place.WHOLE_HOME, Place.WHOLE_PROJECT, Place.HISTORY)
_MAX_REMEMBERED = 1000


class ProgramRules:
    def __init__(self, warden: Warden) -> None:
        self._warden = warden
        self._policy = warden.plan.context.policy
        self._unremarkable: set[str] = set()  # files that need no second look, when a stranger starts them

    def handlers(self) -> dict[str, Handler]:
        return {"execve": self._exec, "execveat": self._exec}

    def _exec(self, call: SystemCall) -> int | None:
        try:
            return self._judge(call)
        finally:
            call.close()

    def _judge(self, call: SystemCall) -> int | None:
        warden = self._warden
        position = 1 if call.name == "execveat" else 0
        try:
            given = call.string(call.arguments[position])
        except PermissionError:
            return PROCEED  # its memory cannot be read, so the new image gets no standing
        current = warden.standing(call.pid)
        if given in self._unremarkable and current is STRANGER and not warden.is_unit:
            return PROCEED
        folder = call.integer(0) if position else k.AT_FDCWD
        path = call.locate(given, folder)
        if not os.path.isfile(path):
            return PROCEED  # a search along PATH
        name = os.path.basename(given)
        called, *arguments = [word for _, word in call.strings(call.arguments[position + 1])] or [name]
        standing = STRANGER
        if current is not STRANGER:
            named = os.path.normpath(given if given.startswith("/") else f"{call.descriptor(folder)}/{given}")
            standing = self._succeed(call, current, (named, path), arguments, call.arguments[position + 2])
        acts_as_another = called in warden.plan.table.built_in_tools.get(name, ())
        if not acts_as_another and self._refuses(call, standing, given, path, arguments):
            return REFUSED
        if warden.has_entitlements:
            warden.standings.expect(proc.leader(call.pid), standing)
        return PROCEED

    def _succeed(
        self, call: SystemCall, current: Standing, paths: tuple[str, str], arguments: list[str], environment_at: int
    ) -> Standing:
        from safe_exec.sandbox.trust import Execution

        warden, caches = self._warden, PathSet(self._warden.boundary.caches)
        execution = Execution(
            paths=paths,
            arguments=tuple(arguments),
            environment=lambda: dict(word.partition("=")[::2] for _, word in call.strings(environment_at)),
            cwd=call.descriptor(k.AT_FDCWD),
            is_in_place=warden.standings.has_not_forked(proc.leader(call.pid)),
            is_debugged=lambda: int(proc.field(call.pid, "TracerPid") or 0) not in (0, os.getpid()),
            is_writable=lambda path: warden.places.is_ordinary(path) or path in caches,
            tools=self._policy.shipped.tools,
        )
        standing = warden.succession.after(current, execution)
        if standing.is_install_script and not current.is_install_script:
            self._withhold_secrets(call, environment_at, bool(standing.trail and standing.trail.is_on_demand))
        return standing

    def _withhold_secrets(self, call: SystemCall, environment_at: int, is_the_users_own: bool) -> None:
        """The kernel copies each variable only up to its first zero, so they are cut short where they lie."""
        from safe_exec.sandbox.installs import for_a_script

        for address, word in call.strings(environment_at):
            name, _, value = word.partition("=")
            kept = for_a_script(name, value, self._warden.plan.table.registry_logins, is_the_users_own)
            if kept != value:
                call.write(address, os.fsencode(f"{name}={kept}").ljust(len(os.fsencode(word)), b"\0"))

    def _refuses(self, call: SystemCall, standing: Standing, given: str, path: str, arguments: list[str]) -> bool:
        warden, name = self._warden, os.path.basename(given)
        if warden.is_unit and len(proc.lineage(call.pid)) > len(proc.lineage(os.getpid())) + 1:
            warden.attempts.note(Spawned(name))
        is_privileged = self._explain_privileges(call, name, path)
        effects = []
        if any(rule.bans_program and rule.names(name) for rule in self._policy.rules):
            effects.append(Effect(Category.C, "run", name, "a rule names it", name))
        watched = [each for each in dict.fromkeys([name, os.path.basename(path)]) if self._policy.watches(each)]
        # A stand-in that a test has put in a temporary folder is just the mock that the guard asks for.
        if watched and not warden.places.is_temporary(path):
            effects += self._effects(call, standing, [watched[0], *arguments])
        elif (
            not (effects or watched or is_privileged) and given[:1] == "/" and len(self._unremarkable) < _MAX_REMEMBERED
        ):
            self._unremarkable.add(given)
        refused = [effect for effect in effects if not self._permits(call, standing, effect)]
        for effect in refused:
            warden.block(call.pid, effect)
        return bool(refused)

    def _permits(self, call: SystemCall, standing: Standing, effect: Effect) -> bool:
        if effect.category is Category.B1:
            return judge(effect, self._warden.plan.decision.setting) is ALLOW
        needs = (Need.DESKTOP,) if effect.category is Category.F else ()
        return self._warden.permits(call.pid, effect, *needs, standing=standing)

    def _effects(self, call: SystemCall, standing: Standing, argv: list[str]) -> list[Effect]:
        """Only what the rules on system calls would meet too late, or not at all."""
        from safe_exec.analysis import analyse

        findings = analyse(" ".join(map(quote, argv)), call.descriptor(k.AT_FDCWD), self._warden.plan.context)
        # Code earlier on the line may have switched the branch, and so made a permitted push a grave one.
        sends = [effect for effect in standing.own.effects if effect.category is Category.B1]
        must_stay_mild = bool(sends) and not standing.is_helper and all(e.risk is not Risk.GRAVE for e in sends)
        kept = []
        for effect in findings.effects:
            is_login = effect.category is Category.E and not effect.target.startswith("/") and not standing.is_helper
            if (
                effect.category is Category.F
                or is_login
                or (effect.action == "delete" and effect.place in _WHOLE)
                or (effect.category is Category.B1 and effect.risk is Risk.GRAVE and must_stay_mild)
                or (effect.action == "discard" and effect.scope is Extent.PROJECT and not _is_below_git(call.pid))
            ):
                kept.append(effect)
        return kept

    def _explain_privileges(self, call: SystemCall, name: str, path: str) -> bool:
        """Whether the program is setuid or setgid. It starts all the same, without the privilege."""
        if not os.stat(path).st_mode & (stat.S_ISUID | stat.S_ISGID) or os.geteuid() == 0:
            return False
        if any(each.program == name and each.is_trusted for each in self._warden.plan.decision.entitlements):
            self._warden.block(call.pid, needs_privileges(name), if_failed=True)
        else:
            self._warden.attempts.explain(
                f"{name} gets no privileges under containment; run it as a command of its own"
            )
        return True


def _is_below_git(pid: int) -> bool:
    """git stashes by resetting, and commit hooks do the same to set changes aside."""
    ancestors = proc.lineage(pid)
    return any(map(is_git, ancestors[: ancestors.index(os.getpid())]))
