"""A policy as the rest of the guard sees it: validated, layered and typed."""

from __future__ import annotations

import marshal

from safe_exec.lean import TYPE_CHECKING, NamedTuple, StrEnum, wildcard
from safe_exec.model.effects import Effect, Risk
from safe_exec.model.verdicts import Tier, Verdict

if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any

    from safe_exec.policy.entries import Entry
    from safe_exec.policy.tables import Compiled, Shipped

PRESETS = ("protocol", "everyday", "autopilot")  # each permits all that the one before it does


def covers(pattern: str, target: str) -> bool:
    """A folder covers what is in it, and a host covers each of its ports."""
    if pattern.startswith("/"):
        return wildcard(pattern, target) or wildcard(pattern.rstrip("/") + "/*", target)
    host, _, port = target.lower().rpartition(":")
    return wildcard(pattern.lower(), target.lower()) or (port.isdigit() and wildcard(pattern.lower(), host))


class Rule(NamedTuple):
    """A standing rule. It applies to an effect that matches every field it sets."""

    verdict: Verdict  # ALLOW, ASK or DENY
    source: str  # the file or preset that holds it
    category: str = ""
    action: str = ""
    target: str = ""
    program: str = ""
    within: str = ""
    reason: str = ""
    operation: str = ""  # a kind of operation, or one operation in full
    risk: str = ""  # the highest that an allow rule covers, and the lowest that an ask or deny rule stops
    path: str = ""  # what the target names if it is a file, where it could be either: `db.sqlite3`

    @staticmethod
    def of(compiled: Compiled, source: str) -> Rule:
        fields = {**compiled, "verdict": Verdict(compiled["verdict"])}
        return Rule(source=source, **fields)

    def matches(self, effect: Effect) -> bool:
        return (
            self.category in ("", effect.category)
            and self.action in ("", effect.action)
            and self.within in ("", effect.scope)
            and (not self.target or self._names_target(effect))
            and (not self.program or self.names(effect.program))
            and (not self.operation or self._names_operation(effect))
            and (not self.risk or self._reaches(effect.risk))
        )

    def _names_target(self, effect: Effect) -> bool:
        names = [effect.target, *effect.aliases]
        if effect.target.startswith("localhost"):
            names.append(effect.target.replace("localhost", "127.0.0.1", 1))
        return any(covers(pattern, name) for pattern in (self.target, self.path) if pattern for name in names)

    def _names_operation(self, effect: Effect) -> bool:
        """`merge pull request`, with or without its object (`12`) and its place (`in example/shop`)."""
        spellings = [effect.kind, f"{effect.kind} {effect.object}", effect.operation]
        if effect.where:
            spellings.append(f"{effect.kind} in {effect.where}")
        return any(wildcard(self.operation.lower(), spelling.lower()) for spelling in spellings)

    def _reaches(self, risk: Risk) -> bool:
        if self.verdict is Verdict.ALLOW:
            return not risk.exceeds(Risk(self.risk))
        return not Risk(self.risk).exceeds(risk)

    @property
    def holds_at_run_time(self) -> bool:
        """Whether it applies to system calls too.

        The kernel shows neither the operation nor the risk behind a connection or an open file. So an allow rule
        that depends on either opens nothing for unseen code, unless it names that very action.
        """
        if self.verdict is not Verdict.ALLOW:
            return True
        if self.operation:
            return False
        if self.risk == Risk.READ:
            return self.action == "read"
        return not self.risk or bool(self.action)

    def names(self, program: str) -> bool:
        """`git` names `git push` too."""
        pattern, program = self.program.lower(), program.lower()
        return wildcard(pattern, program) or wildcard(pattern + " *", program)

    @property
    def bans_program(self) -> bool:
        """Whether it stops a program whatever that does."""
        names_an_effect = self.category or self.action or self.target or self.within or self.operation or self.risk
        return self.verdict is not Verdict.ALLOW and not names_an_effect


class Transport(StrEnum):
    """How the supervisor hears of a contained command's system calls."""

    AUTO = "auto"
    NOTIFY = "notify"
    PTRACE = "ptrace"
    OFF = "off"  # no containment, so all but proven reads ask


class Settings(NamedTuple):
    """The policy's single values, with their defaults. `[confirm] headless` is the field `confirm_headless`.

    To add one, add its field here and its key to the table of that name in `schema.py`.
    """

    confirm_headless: bool = False
    containment_transport: Transport = Transport.AUTO
    containment_lease: int = 1800  # seconds
    e2e_systems: Sequence[str] = ()
    audit_keep: int | None = None  # seconds; None keeps the log for ever
    journal_size: int = 10_000_000_000  # bytes
    journal_keep: int = 14 * 86400  # seconds

    def by_key(self) -> dict[str, object]:
        """Those that have a value, under the names that a policy file gives them."""
        values: dict[str, object] = {}
        for field, value in self._asdict().items():
            if value is not None:
                values[setting_key(field)] = list(value) if isinstance(value, tuple) else value
        return values


def setting_key(field: str) -> str:
    return field.replace("_", ".", 1).replace("_", "-")


class Paths(NamedTuple):
    """The `[paths]` table: what the user adds to the shipped lists. In a `Policy` all are absolute."""

    workspace: list[str]
    caches: list[str]
    protected: list[str]
    credentials: list[str]


class Layer(NamedTuple):
    """What one policy file says, with its paths and targets still as they were written."""

    preset: str | None
    tier: Tier | None
    rules: list[Rule]
    paths: Paths
    settings: dict[str, Any]  # only the fields of `Settings` that it sets
    catalog: dict[str, bytes]

    @staticmethod
    def of(compiled: Compiled, source: str) -> Layer:
        settings = dict(compiled["settings"])
        if "containment_transport" in settings:
            settings["containment_transport"] = Transport(settings["containment_transport"])
        return Layer(
            preset=compiled["preset"],
            tier=Tier(compiled["tier"]) if compiled["tier"] else None,
            rules=[Rule.of(rule, source) for rule in compiled["rules"]],
            paths=Paths(**compiled["paths"]),
            settings=settings,
            catalog=compiled["catalog"],
        )


class Policy(NamedTuple):
    """All that is in force: the shipped policies, then the user's file, then what counts of the project's."""

    preset: str
    tier: Tier | None  # if a file pins one
    rules: list[Rule]
    paths: Paths
    settings: Settings
    catalog: dict[str, Entry | bytes]  # marshalled until used: a command needs one or two of several hundred
    shipped: Shipped
    presets: dict[str, list[Compiled]]  # `preset_rules` gives them as records
    sources: list[str]
    untrusted: list[str]  # what the project's file would loosen, were it trusted
    has_own_programs: bool = False  # whether a file adds to the catalog

    def entry(self, program: str) -> Entry | None:
        from safe_exec.policy.entries import Entry  # a command of builtins alone needs none

        entry = self.catalog.get(program)
        if isinstance(entry, bytes):
            entry = self.catalog[program] = Entry.of(marshal.loads(entry))
        return entry

    def watches(self, program: str) -> bool:
        """Its entry's `watched`. Each `execve` asks, and few need the rest of an entry."""
        entry = self.catalog.get(program)
        if isinstance(entry, bytes):
            return bool(marshal.loads(entry)["watched"])
        return entry is not None and entry.watched

    def preset_rules(self, name: str) -> list[Rule]:
        return [Rule.of(rule, f"preset {name}") for rule in self.presets[name]]
