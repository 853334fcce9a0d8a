"""Cache clients, maps that serve as caches, and the project's own wrappers of them."""

import re
from functools import cache
from typing import NamedTuple

from safe_exec.isolation.code import (
    LOAD,
    SELF,
    STORE,
    Call,
    Expr,
    Items,
    Name,
    Record,
    Scope,
    Text,
    chain,
    names_in,
    spell,
)
from safe_exec.isolation.evaluate import Evaluator
from safe_exec.isolation.names import is_identity, mentions, vocabulary, words
from safe_exec.isolation.posture import is_whole_key
from safe_exec.isolation.resources import Context, holder_of
from safe_exec.isolation.values import Code, Frame, Hole, List, String, Values, holes, joined
from safe_exec.isolation.writes import Site, Write

CACHES = vocabulary("cache caches redis ioredis memcache memcached pymemcache valkey lru kv keyv jedis rdb dalli memo")
_NOT_STORES = vocabulary(
    "metrics metric gauge counter histogram stats hits misses total size bytes logger log config options opts labels"
    " headers url params keys key wg duration requests errors ids flags"
)
# Only Redis has commands of these names, whatever its client is called.
_REDIS = vocabulary(
    "setex psetex setnx hset hsetnx hmset hincrby hincrbyfloat sadd zadd zincrby mset msetnx getset pfadd setbit"
)
_REDIS_READS = vocabulary(
    "hget hgetall hmget hexists hkeys hvals hlen smembers sismember scard zscore zrange zrevrange zrangebyscore zcard"
    " zcount mget getex getdel lrange llen lindex pfcount getbit"
)
_WRITES = vocabulary("set put add store write save incr incrby increment lpush rpush replace setdefault")
_READS = vocabulary("get read fetch has exists exist load lookup peek contains")
_READ_THROUGH = re.compile(
    r"(get|load|fetch)\w*(or|and)(set|put|add|store|load|create|compute)\w*|remember|wrap|once|compute(ifabsent)?"
)
_NOT_DATA = vocabulary("ttl max timeout expire expiry expiration size serializer listener options config name enabled")
_ANY_KEY = vocabulary("key keys name path data item items entry entries values mapping")
_EXPIRY = ("ex", "px", "EX", "PX", "ttl", "TTL", "expires_in", "expire", "expirationTtl")
_MAPS = vocabulary("dict defaultdict OrderedDict Map make HashMap ConcurrentHashMap LinkedHashMap Hash")


class Access(NamedTuple):
    key: list[Expr]  # a key, then perhaps a field
    value: Expr | None
    writes: bool
    reads: bool


@cache
def _meaning(method: str) -> tuple[str, str, bool, bool]:
    """A method's name in one word, its first word, and whether it would write and read."""
    parts = words(method)
    verb, head = "".join(parts), next((word for word in parts if word not in CACHES), "")
    if not _NOT_DATA.isdisjoint(parts[1:2]):
        return verb, head, False, False
    through = bool(_READ_THROUGH.fullmatch(verb)) or verb == "setdefault"
    writes = through or method == STORE or verb in _REDIS or head in _WRITES
    return verb, head, writes, through or method == LOAD or verb in _REDIS_READS or head in _READS


def access(site: Site, context: Context) -> Access | None:
    call, scope = site
    verb, head, writes, reads = _meaning(call.method)
    if not (writes or reads) or not call.everything:
        return None
    if head == "fetch" or (head == "get" and scope.file.language == "java"):  # elsewhere, `get` takes a callback
        writes |= any(isinstance(arg, Scope) for arg in call.args[1:])
    args = [arg for arg in call.args if not _is_context(arg)]
    key = call.keyword("key", "Key") if not args or (len(args) == 1 and scope.file.language != "ruby") else None
    key = key or (args[0] if args else call.keyword("name", "cache_key", "mapping"))
    if key is None or not _is_cache(site, key, verb, context):
        return None
    if call.method == STORE and (scope.kind != "function" or (isinstance(key, Text) and key.value.isdigit())):
        return None  # a setting, or an array
    rest = args[1:] if args and key is args[0] else args
    if head in ("set", "put", "store", "write", "save", "add") and not (
        rest or call.keywords or isinstance(key, Record)
    ):
        return None  # a setter, or a set
    if verb in ("hset", "hsetnx", "hincrby", "hget", "hexists") and len(rest) > writes:
        return Access([key, rest[0]], rest[-1], writes, reads)
    is_last = reads or verb in ("setex", "psetex", "zadd") or call.method == STORE
    is_last &= not (scope.file.language == "go" and verb == "setex")
    return Access([key], call.keyword("value", "Value") or (rest[-is_last] if rest else None), writes, reads)


def _is_context(arg: Expr) -> bool:
    names = names_in(arg)
    return names[:1] == ["context"] or (bool(names) and words(names[-1])[-1:] in (("ctx",), ("context",)))


def _is_cache(site: Site, key: Expr, verb: str, context: Context) -> bool:
    call, scope = site
    if verb in _REDIS or verb in _REDIS_READS:
        return True
    if call.receiver is None or names_in(call.receiver) == [SELF]:
        owner = [scope.owner.name] if scope.owner and call.receiver else []
        is_keyed = len(call.everything) > 1 or verb.endswith("get")
        return (is_keyed and any(words(name)[-1:] == ("cache",) for name in owner)) or (
            verb.removeprefix("cache") in _WRITES | _READS and "cache" in verb
        )
    if mentions(["".join(words("".join(names_in(call.receiver)[-1:]))[-1:])], _NOT_STORES) or _is_temporary(site):
        return False
    if mentions(context.clues(call.receiver, scope), CACHES):
        return True
    if verb not in ("set", "get", "put", "store", "load", "setdefault", "computeifabsent", ""):
        return False
    if mentions(names_in(key)[-1:], CACHES) and mentions(names_in(key)[-1:], vocabulary("key")):
        return True
    if mentions(names_in(call.receiver), vocabulary("cookie cookies res response http axios session")):
        return False
    if verb == "set" and (call.keyword(*_EXPIRY) or any(arg in (Text("EX"), Text("PX")) for arg in call.args)):
        return True
    return _holds_results(site, key, context)


def _is_map(value: Expr) -> bool:
    return isinstance(value, Record | Items) or (isinstance(value, Call) and not _MAPS.isdisjoint(names_in(value)))


def _is_temporary(site: Site) -> bool:
    """A map that one call makes and drops is shared with nobody."""
    holder, name = holder_of(site.call.receiver, site.scope)
    if not holder or holder.kind != "function" or holder is not site.function or name not in holder.bindings:
        return False
    return _is_map(holder.bindings[name][0].value) and all(parameter.name != name for parameter in holder.parameters)


def _holds_results(site: Site, key: Expr, context: Context) -> bool:
    """An object with no telling name is a cache if it outlives the call, and is used like one."""
    holder, name = holder_of(site.call.receiver, site.scope)
    if site.scope.kind != "function" or not holder:
        return False
    is_map = any(_is_map(binding.value) for binding in holder.bindings.get(name, ())[:1])
    if is_map and mentions([site.function.name, site.scope.file.path.stem], CACHES | {"cached", "memoize"}):
        return holder.kind != "function"
    if not is_map and not mentions([name], vocabulary("store client r conn backend storage")):
        return False
    if is_map and holder.kind == "module" and context.at_hand(site.scope) and len(names_in(site.call.receiver)) == 1:
        return True
    evaluator = context.evaluator()
    keys = [each for each in evaluator.value(key, evaluator.frame(site.scope)) if isinstance(each, String)]
    return any(re.match(r"(\{[^}]*\}:)?[\w.-]+:(?!//)\S", str(each)) for each in keys)


class Key(NamedTuple):
    ways: list[String]
    namespace: Values  # what chose the store
    inner: Site | None


def key_of(site: Site, found: Access, evaluator: Evaluator, frame: Frame, context: Context, depth: int = 2) -> Key:
    """A wrapper of the project's is looked through, as it may add the tenant to the key."""
    if depth and (wrapped := through_wrapper(site, found.writes, evaluator, frame, context, depth)):
        return wrapped
    values = [evaluator.value(part, frame) for part in found.key]
    if re.search("many|multi|mset$|mget$|all$", site.call.method.lower()) and site.call.method.lower()[0] != "h":
        values = [[each for value in values[0] for each in _several(value)]]
    return Key(joined(values, " ") if any(values) else [], _namespace(site, evaluator, frame, context), None)


def _several(value: object) -> Values:
    if isinstance(value, List):
        return [each for item in value.items for each in item]
    return [String((Hole(("keys",), "call"),))]


def through_wrapper(
    site: Site, writes: bool, evaluator: Evaluator, frame: Frame, context: Context, depth: int = 2
) -> Key | None:
    probe = context.evaluator()  # the store's and the value's names must stay out of the key's trail
    for callee in probe.callees(site.call, frame if frame.arguments else probe.frame(site.scope))[0]:
        if isinstance(callee, Code) and callee.scope.kind == "function" and callee.scope is not site.scope:
            for inner in (Site(call, callee.scope) for call in callee.scope.calls):
                found = access(inner, context) or plain_access(inner)
                if found and (found.writes if writes else found.reads):
                    entered = probe.enter(callee, *probe.arguments(site.call, frame))
                    key = key_of(inner, found, evaluator, entered, context, depth - 1)
                    for parameter, arg in zip(callee.scope.parameters, site.call.args, strict=False):
                        if parameter.name in evaluator.trail:
                            evaluator.value(arg, frame)
                    return key._replace(inner=key.inner or inner)
    return None


def plain_access(site: Site) -> Access | None:
    """Within a cache's own method, whatever is stored under a key is the store."""
    call = site.call
    method = call.method.lower()
    if call.args and call.receiver and method in (STORE, LOAD, "set", "get", "put") and not _is_temporary(site):
        writes = method in (STORE, "set", "put")
        if len(call.args) > writes and not isinstance(call.args[0], Text) and not _is_context(call.args[0]):
            return Access(call.args[:1], call.args[-1], writes, not writes)
    return None


def _namespace(site: Site, evaluator: Evaluator, frame: Frame, context: Context) -> Values:
    """A tenant may have a store of its own: `caches[tenant]`, `org.cache`, or a map in an object made for it."""
    found: Values = []
    holder, name = holder_of(site.call.receiver, site.scope)
    made = holder.bindings.get(name, []) if holder else []
    links = chain(site.call.receiver)
    for link in links + [each for b in made if b.scope is site.scope for each in chain(b.value)]:
        if isinstance(link, Call):
            chosen = [hole for arg in link.everything for hole in holes(evaluator.value(arg, frame))]
            tenants = tuple(hole for hole in chosen if context.scopes.named_by(hole.path))
            is_certain = link.method in (LOAD, "setdefault", "computeIfAbsent", "namespace") or link.constructs
            found += tenants if is_certain or not tenants else [Hole((link.method,), "call", tenants)]
    found += evaluator.value(site.call.keyword("namespace", "key_prefix", "prefix"), frame)
    extras = (
        [*site.call.args[2:], *(value for _, value in site.call.keywords)]
        if "ex" not in site.call.method.lower()
        else []
    )
    if site.call.method.lower() not in _REDIS:  # a client that is not followed may or may not put them in the key
        given = [name for arg in extras if isinstance(arg, Name) and context.scopes.rank(name := arg.name) is not None]
        found += [Hole((site.call.method,), "call", (Hole((name,), "parameter"),)) for name in given]
    names = names_in(site.call.receiver)
    found += [Hole((each,), "parameter") for each in names[:-1] if context.scopes.rank(each) is not None]
    if holder and made and all(_is_map(b.value) and b.scope in holder.constructors for b in made):
        given = [parameter.name for each in holder.constructors for parameter in each.parameters]
        found += [Hole((each,), "field") for each in given if context.scopes.rank(each) is not None]
    return found


def write(site: Site, context: Context) -> Write | None:
    if not (found := access(site, context)) or not found.writes:
        return None
    evaluator = context.evaluator()
    key = key_of(site, found, evaluator, evaluator.frame(site.scope), context)
    return as_write(site, key, spell(found.value), evaluator, context)


def as_write(site: Site, key: Key, value: str, evaluator: Evaluator, context: Context, doubt: str = "") -> Write:
    ways = key.ways or [String((Hole(("...",), "call"),))]
    for way in ways if not context.at_hand(site.scope) else ():
        doubt = doubt or _doubt(way, site.scope, context)
    whole = [List(([way], key.namespace)) for way in ways]
    judgement = context.judge(whole, "key", site.scope, doubt)
    return Write(site, "cache", [str(way) for way in ways], value, judgement, key.inner, evaluator.trail)


def _doubt(way: String, scope: Scope, context: Context) -> str:
    """For a function that knows no tenant, and so leaves isolation to what it is given."""
    match way.parts:
        case [Hole(origin="parameter" | "call") as hole] if not scope.decorators:
            if hole.origin == "call" or len(hole.path[-1]) < 3 or mentions(hole.path[-1:], _ANY_KEY):
                return f"{hole} is chosen elsewhere"
    for hole in holes([way]):
        if is_identity(hole.path[-1]):
            row = context.symbols.class_named("".join(map(str.title, words(hole.path[-1])[:-1])), scope)
            columns = (
                [name for each in context.symbols.family(row) for name in (*each.types, *each.bindings)] if row else []
            )
            if any(context.scopes.rank(name) is not None for name in columns):
                return f"{hole} identifies a row; is it unique across tenants?"
    return ""


def passes_key_through(write: Write) -> bool:
    """Its callers choose the key, so each of them is a write to judge."""
    names = [parameter.name for parameter in write.site.scope.parameters]
    return write.judgement.posture == "unclear" and any(is_whole_key(n) and f"{{{n}}}" in write.key for n in names)
