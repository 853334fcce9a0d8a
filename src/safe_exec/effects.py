"""The one kind of fact that the guard judges, and the words for its answers."""

from __future__ import annotations

from safe_exec.lean import IntEnum, NamedTuple, StrEnum


class Category(StrEnum):
    A = "A"  # files
    B1 = "B1"  # outbound network
    B2 = "B2"  # serving
    C = "C"  # system state
    D = "D"  # stored data
    E = "E"  # credentials
    F = "F"  # the desktop


class Verdict(IntEnum):
    """Ordered, so that the verdict on several things is their `max`."""

    ALLOW = 0
    CONTAIN = 1
    ASK = 2
    DENY = 3

    def __str__(self) -> str:
        return self.name.lower()


class Tier(StrEnum):
    HOST = "host"
    VM = "vm"
    CONTAINER = "container"


CATASTROPHIC = "catastrophic"
GUARDS_OWN = "guard"
IN_PROJECT = "project"


class Effect(NamedTuple):
    category: Category
    action: str
    target: str
    note: str = ""  # why it counts, such as "outside the project"
    program: str = ""
    scope: str = ""  # CATASTROPHIC, GUARDS_OWN, IN_PROJECT or nothing special
    fix: str = ""  # a corrected command

    @property
    def key(self) -> tuple[str, str, str]:
        """What a user restates, and what a grant is bound to."""
        return self.category.value, self.action, self.target

    def as_json(self) -> dict[str, str]:
        return {name: str(value) for name, value in self._asdict().items() if value or name == "target"}

    @staticmethod
    def from_json(data: dict[str, str]) -> Effect:
        return Effect(Category(data["category"]), *(data.get(name, "") for name in Effect._fields[1:]))
