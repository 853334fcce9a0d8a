"""What a name says: its words, and whether it identifies a tenant."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

# A key that holds a name of a later rank may still be shared, when its function knows one of an earlier rank.
TENANTS = ("tenant",)
GROUPS = tuple("org organization organisation realm workspace project account company team shop merchant".split())
PEOPLE = ("user", "user_profile", "username", "customer", "session")

IDENTITIES = tuple("id ids uuid uid pk slug identifier subdomain domain name code schema string".split())
# is_user, reports_by_tenant, db_session, DEFAULT_TENANT_ID
NOT_IDENTITIES = tuple("is has num max by per for db no default sys system".split())
_WORD = re.compile(r"[A-Z]+s?(?![a-z])|[A-Z]?[^\W\dA-Z_]+|\d+")


@lru_cache(maxsize=65536)
def words(name: str) -> tuple[str, ...]:
    """`userID`, `user_id` and `USER-ID` all give user, id."""
    return tuple(word.lower() for word in _WORD.findall(name))


def vocabulary(text: str) -> frozenset[str]:
    return frozenset(text.split())


def mentions(names: Iterable[str], wanted: frozenset[str]) -> bool:
    return any(not wanted.isdisjoint(words(name)) for name in names)


def _stem(name: str) -> str:
    """The words of a name, less those that only say "its identifier"."""
    parts = [*words(name)]
    while parts and parts[-1] in IDENTITIES:
        parts.pop()
    if len(parts) == 1 and parts[0].endswith("id") and len(parts[0]) > 4:
        return parts[0][:-2]  # tenantid
    return "_".join(parts)


class Tenant(NamedTuple):
    rank: int
    name: str  # as the code spells it
    holder: str  # the variable that it is read from, if it is a part of one


class Scopes:
    """The names that stand for a tenant."""

    def __init__(self, only: Sequence[str] = (), extra: Sequence[str] = ()) -> None:
        ranked = [only] if only else [TENANTS, GROUPS, PEOPLE]
        self.ranks = {_stem(name): rank for rank, names in enumerate(ranked) for name in names}
        self.ranks |= {_stem(name): 0 for name in extra}
        self._known: dict[str, int | None] = {}

    def rank(self, name: str) -> int | None:
        if name not in self._known:
            stem = _stem(name)
            ranks = [rank for scope, rank in self.ranks.items() if f"_{stem}".endswith(f"_{scope}")]
            self._known[name] = min(ranks) if ranks and set(NOT_IDENTITIES).isdisjoint(stem.split("_")) else None
        return self._known[name]

    def is_group(self, name: str) -> bool:
        return self.rank(name) in (0, 1)

    def named_by(self, path: Sequence[str]) -> Tenant | None:
        """`user.org.id` names a tenant; `org.plan` does not, as many tenants are on one plan."""
        for name in reversed(path):
            if words(name)[-1:] == ("session",) and name is path[-1]:
                break  # without its id, it is as likely to be a database's
            if (rank := self.rank(name)) is not None:
                plain = re.sub(r"^[@#$]+|^get([A-Z])", lambda found: (found[1] or "").lower(), name)
                return Tenant(rank, plain, "" if name is path[0] else path[0])
            if not words(name) or _stem(name) not in ("", "get", "current", "value"):
                break
        return None


def is_identity(name: str) -> bool:
    return words(name)[-1:] in (("id",), ("pk",), ("uuid",), ("uid",), ("ids",))
