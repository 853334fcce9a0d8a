"""A write to something that tenants share."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from safe_exec.isolation.code import Call, Scope

Resource = Literal["cache", "database", "queue"]


class Judgement(NamedTuple):
    posture: Literal["scoped", "unscoped", "unclear"]
    reason: str
    scope: str | None = None
    from_request: bool = False


class Site(NamedTuple):
    """A call, and the function that makes it or that it decorates."""

    call: Call
    scope: Scope

    @property
    def is_decorator(self) -> bool:
        return self.call in self.scope.decorators

    @property
    def function(self) -> Scope:
        """A callback counts as part of the function that it is written in."""
        return next((scope for scope in self.scope.outwards() if scope.name), self.scope)


@dataclass(eq=False)
class Write:
    site: Site
    resource: Resource
    keys: list[str]  # a pattern for each way that the key is built; or the table; or the topic
    value: str
    judgement: Judgement
    inner: Site | None = None  # the write that this one comes down to, in a wrapper of the project's
    trail: set[str] = field(default_factory=set)  # the names that the key is built with
    global_reason: str = ""
    readers: list[Site] = field(default_factory=list)

    @property
    def key(self) -> str:
        return " | ".join(self.keys)
