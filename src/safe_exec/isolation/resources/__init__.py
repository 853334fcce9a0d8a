"""Recognises the reads and writes of caches, databases and queues."""

from collections.abc import Sequence

from safe_exec.isolation.code import SELF, Call, Expr, Import, Member, Name, Scope, chain, names_in
from safe_exec.isolation.evaluate import Evaluator
from safe_exec.isolation.names import Scopes, Tenant
from safe_exec.isolation.posture import judge, tenant_at_hand
from safe_exec.isolation.symbols import Symbols
from safe_exec.isolation.values import Value
from safe_exec.isolation.writes import Judgement


class Context:
    """What every recogniser needs to know about the project."""

    def __init__(self, symbols: Symbols, scopes: Scopes) -> None:
        self.symbols, self.scopes = symbols, scopes
        self._at_hand: dict[Scope, Tenant | None] = {}

    def evaluator(self) -> Evaluator:
        return Evaluator(self.symbols, self.scopes)

    def at_hand(self, function: Scope) -> Tenant | None:
        if function not in self._at_hand:
            self._at_hand[function] = tenant_at_hand(function, self.scopes)
        return self._at_hand[function]

    def judge(self, ways: Sequence[Value], what: str, function: Scope, doubt: str = "") -> Judgement:
        return judge(ways, what, self.at_hand(function), self.scopes, doubt)

    def clues(self, expr: Expr | None, scope: Scope, hops: int = 3) -> list[str]:
        """Names that tell what kind of object this is: its own, its type's, and those of what made it."""
        holder, name = holder_of(expr, scope)
        found = names_in(expr)
        if holder and hops:
            found += self.symbols.declared(holder, name).replace("[", "<").split("<")[:1]
            for binding in holder.bindings.get(name, ())[-2:]:
                match chain(binding.value)[0]:
                    case Import(module, original) if not module.startswith((".", "@/", "~/")):
                        found += [module.rpartition("/")[2].partition(".")[0], original, *names_in(binding.value)]
                    case Name() if not _is_fetched(binding.value):
                        found += self.clues(binding.value, binding.scope, hops - 1)
        return found


def _is_fetched(value: Expr) -> bool:
    """What came out of a cache or a database is not one."""
    return isinstance(value, Call) and bool(value.args) and value.method.lower() in ("get", "fetch", "find", "load")


def holder_of(expr: Expr | None, scope: Scope) -> tuple[Scope | None, str]:
    """The variable or field that a chain starts from, and the scope that has it."""
    match chain(expr):
        case [Name(name), Member(_, field), *_] if name == SELF:
            return scope.owner, field
        case [Name(name), *_]:
            for each in scope.outwards():
                if each.kind != "class" or each.file.language in ("java", "ruby"):
                    if name in each.bindings or name in each.types or any(p.name == name for p in each.parameters):
                        return each, name
            return None, name
    return None, ""
