"""Whether what identifies a write keeps tenants apart. The rules for every resource are here."""

from collections.abc import Iterable, Sequence

from safe_exec.isolation.code import Member, Name, Scope, names_in, walk
from safe_exec.isolation.names import Scopes, Tenant, is_identity, mentions, vocabulary, words
from safe_exec.isolation.values import Hole, Value, holes
from safe_exec.isolation.writes import Judgement

_KEY_PARTS = vocabulary("key keys prefix namespace ns scope")
_CARRIERS = vocabulary("self ctx context request req args kwargs options opts")
_UNIQUE = vocabulary("uuid uuid4 random nanoid ulid cuid token nonce secret")
_SAME_FOR_ALL = vocabulary("time now date today datetime env environ getenv")
_QUALIFIERS = vocabulary("cache redis lock full base raw item entry")


def tenant_at_hand(function: Scope, scopes: Scopes) -> Tenant | None:
    """The tenant that a function was given or looks up, whatever it does with it."""
    paths: list[Sequence[str]] = []
    for scope in function.outwards():
        if scope.kind == "function":
            paths += [[name] for name in [*(parameter.name for parameter in scope.parameters), *scope.bindings]]
            for expr in (each for call in scope.calls for arg in call.everything for each in walk(arg)):
                paths += [names_in(expr)] if isinstance(expr, Member | Name) else []
        elif scope.kind == "class":
            paths += [[parameter.name] for each in scope.constructors for parameter in each.parameters]
    variables = [path for path in paths if path and not path[-1].isupper() and (path[1:] or not path[0][:1].isupper())]
    return min(filter(None, map(scopes.named_by, variables)), default=None)


def judge(ways: Sequence[Value], what: str, at_hand: Tenant | None, scopes: Scopes, doubt: str = "") -> Judgement:
    """`ways` are the forms that the key, row or message can take. `doubt` is what the caller could not see."""
    tenants = [_tenant_in(way, scopes) for way in ways]
    if found := [each for each in tenants if each]:
        tenant, from_request = max(found)[0], any(from_request for _, from_request in found)
        if len(found) < len(ways):
            return Judgement("unclear", f"{tenant.name} is in the {what} only on some paths")
        if at_hand and at_hand.rank < tenant.rank:
            reason = f"the {what} has {tenant.name} but not {at_hand.name}; is {tenant.name} unique across tenants?"
            return Judgement("unclear", reason)
        return Judgement("scoped", f"{tenant.name} is in the {what}", tenant.name, from_request)
    doubts = (_doubt(hole, at_hand, scopes) for hole in holes(ways))
    if doubt := doubt or next(filter(None, doubts), ""):
        return Judgement("unclear", doubt)
    return Judgement(
        "unscoped", f"{at_hand.name} is at hand but not in the {what}" if at_hand else f"no tenant in the {what}"
    )


def _tenant_in(way: Value, scopes: Scopes) -> tuple[Tenant, bool] | None:
    named = [(tenant, hole.from_request) for hole in holes([way]) if (tenant := scopes.named_by(hole.path))]
    return min(named, key=lambda each: (each[0].rank, each[1]), default=None)


def _is_hidden_in(inputs: Iterable[Hole], scopes: Scopes) -> bool:
    return any(
        scopes.named_by(hole.path) or hole.path[-1] in _CARRIERS or _is_hidden_in(hole.inputs, scopes)
        for hole in inputs
    )


def is_whole_key(name: str) -> bool:
    """`key` and `cache_key` are; `config_key` is only one of a key's inputs."""
    is_plain = mentions([name], _KEY_PARTS) and set(words(name)) <= _KEY_PARTS | _QUALIFIERS
    return is_plain or name == "k" or mentions([name], vocabulary("prefix namespace"))


def _doubt(hole: Hole, at_hand: Tenant | None, scopes: Scopes) -> str:
    """Why a part that is not a tenant might keep tenants apart all the same."""
    last = hole.path[-1]
    if hole.origin == "constant" or (hole.origin == "outside" and last.isupper() and len(last) > 3):
        return ""
    if mentions([last], _UNIQUE) or words(last)[-2:] == ("api", "key"):
        return f"{hole} may be unique across tenants"
    if at_hand and hole.path == (at_hand.holder,):
        return f"{hole} holds {at_hand.name}, and is used whole"
    if hole.origin == "call":
        if mentions(hole.path, _SAME_FOR_ALL):
            return ""
        if not hole.inputs or mentions([last], _KEY_PARTS) or _is_hidden_in(hole.inputs, scopes):
            return f"{hole} comes from code that could not be followed"
        return next(filter(None, (_doubt(each, at_hand, scopes) for each in hole.inputs)), "")
    if len(hole.path) > 1 and is_identity(last) and not hole.from_request and not hole.path[0].startswith("$"):
        return f"{hole} identifies a row; is it unique across tenants?"
    if hole.origin == "outside":
        return "" if hole.from_request else f"{hole} is defined elsewhere"
    if hole.origin == "field":
        return f"{hole} is set by whoever makes the object"
    # With the tenant at hand, a plain `key` is the caller's name for one of that tenant's entries.
    if (is_whole_key(last) and last != "key") or (not at_hand and last in ("key", *_CARRIERS)):
        return f"{hole} is chosen by the caller"
    return ""
