"""The vocabulary between the catalog and the analysis."""

from __future__ import annotations

from safe_exec.lean import NamedTuple


class Use(NamedTuple):
    """Values in one of the catalog's roles. Readers also produce the roles `effect` and `unseen`."""

    role: str
    values: list[str]
    positions: range = range(0)  # in argv, with the option that introduced them

    @property
    def value(self) -> str:
        return self.values[0]


def use(role: str, *values: str) -> Use:
    return Use(role, list(values))
