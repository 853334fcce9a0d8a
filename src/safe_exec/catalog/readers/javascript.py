"""Inline JavaScript, read as tokens. It finds the plain effects, and proves only the plainest code clean."""

import re

from safe_exec.catalog.uses import Use, use
from safe_exec.shell.escapes import unescape
from safe_exec.shell.values import ANY, NAME

_TOKEN = re.compile(
    r"""//[^\n]*|/\*.*?\*/|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|`(?:\\.|[^`\\])*`|[\w$]+|\S""", re.DOTALL
)
_REGEX = re.compile(r"/(?:\\.|\[(?:\\.|[^\]\\\n])*\]|[^/[\\\n])+/\w*")
_PURE_MODULES = frozenset("fs fs/promises path os util url crypto assert querystring buffer readline".split())
_ESCAPES = frozenset(
    """
    eval Function constructor globalThis global this module Reflect Proxy WebAssembly Worker Bun Deno binding
    _linkedBinding dlopen mainModule getBuiltinModule chdir execve open openSync WebSocket EventSource \\ $ with
    child_process http https http2 net dgram tls dns vm cluster worker_threads inspector repl
    """.split()
)
_CALLS = {
    name + suffix: roles.split()
    for names, roles in {
        "readFile createReadStream": "read",
        "writeFile appendFile createWriteStream truncate utimes": "write",
        "mkdir mkdtemp": "mkdir",
        "rm rmdir": "delete-tree",
        "unlink": "delete",
        "rename": "delete-tree write",
        "copyFile cp link symlink": "read-tree write",
        "chmod lchmod": "chmod",
        "chown lchown": "chown",
        "kill": "pid",
    }.items()
    for name in names.split()
    for suffix in ("", "Sync")
}
_STRING = "\"'`"


def read(code: str, home: str) -> list[Use]:
    code = re.sub(r"""(?:require\(['"](?:node:)?os['"]\)|\bos)\.homedir\(\)|process\.env\.HOME\b""", repr(home), code)
    tokens = [*_tokens(code), *[""] * 4]
    uses = [use("unseen", "inline JavaScript with unknown text in it")] if ANY in code else []
    for at, token in enumerate(tokens):
        previous, following = tokens[at - 1], tokens[at + 1 : at + 2]
        if token in ("require", "import"):
            source = next((t for t in tokens[at + 1 : at + 40] if t[:1] in _STRING), "")
            module = _arguments(tokens, at)[0] if following == ["("] or token == "require" else source[1:-1]
            if module.endswith(".json"):
                uses.append(use("read", module))
            elif module.removeprefix("node:") not in _PURE_MODULES:
                uses.append(use("unseen", f"inline JavaScript that loads {module}"))
        elif following == ["("] and (found := _call(token, _arguments(tokens, at), tokens, code)):
            uses += found
        elif (
            token in _ESCAPES
            or token in _CALLS
            or token == "fetch"
            or (token == "[" and previous in ("fs", "process", "promises"))
            or (token == "(" and previous == "]")
        ):
            uses.append(use("unseen", f"inline JavaScript that uses {token}"))
        elif token.startswith("`") and previous == "$":
            uses.append(use("script", _string(token)))
    return uses


def _call(name: str, arguments: list[str], tokens: list[str], code: str) -> list[Use]:
    first, second = [*arguments, ANY][:2]
    if name in _CALLS:
        return [use(role, value) for role, value in zip(_CALLS[name], (first, second), strict=False)]
    if name == "fetch" or (name in ("get", "request", "post", "put", "delete") and first.startswith("http")):
        return [use("url" if name in ("fetch", "get") and "method" not in tokens else "send", first)]
    if name == "WebSocket":
        return [use("host", first)]
    if name == "listen" and first.isdigit():
        return [use("listen", f"{'0.0.0.0' if second == ANY else second}:{first}")]
    if "child_process" in code and name in ("exec", "execSync"):
        return [use("script", first)]
    if "child_process" in code and name in ("spawn", "spawnSync", "execFile", "execFileSync"):
        return [use("argv", first, *(second.split("\n") if arguments[1:] else []))]
    return []


def _arguments(tokens: list[str], at: int) -> list[str]:
    """The values given to the call that is named at this token. An array's items are joined by newlines."""
    if tokens[at + 1] != "(":
        return [ANY]
    groups: list[list[str]] = [[]]
    depth = 0
    for token in tokens[at + 2 : at + 200]:
        depth += (token in ("(", "[", "{")) - (token in (")", "]", "}"))
        if depth < 0:
            break
        if token == "," and not depth:
            groups.append([])
        else:
            groups[-1].append(token)
    return [_value(group) for group in groups]


def _value(tokens: list[str]) -> str:
    if tokens[:1] == ["["]:
        return "\n".join(_string(token) for token in tokens[1:-1] if token != ",")
    joiner, separator = "", "+"
    if tokens[:4] == ["path", ".", "join", "("]:
        tokens, joiner, separator = tokens[4:-1], "/", ","
    if tokens and all(token == separator for token in tokens[1::2]):
        return joiner.join(map(_string, tokens[::2]))
    return ANY


def _string(token: str) -> str:
    if token.isdigit():
        return token
    if len(token) < 2 or token[0] not in _STRING:
        return ANY
    return unescape(re.sub(r"\$\{[^}]*\}", ANY, token[1:-1]) if token[0] == "`" else token[1:-1])


def _tokens(code: str) -> list[str]:
    tokens: list[str] = []
    templates: list[str] = []
    at = 0
    while found := _TOKEN.search(code, at):
        if found[0] == "/" and (not tokens or tokens[-1] in "(,=:[!&|?{;>" or tokens[-1] == "return"):
            found = _REGEX.match(code, found.start()) or found
        at = found.end()
        if found[0].startswith("`"):
            templates += [piece.rpartition("}")[0] or "eval" for piece in found[0].split("${")[1:]]
        if not found[0].startswith(("//", "/*")):
            tokens.append(found[0].replace(NAME, "name") if found[0][0] not in _STRING else found[0])
    return tokens + [token for template in templates for token in (";", *_TOKEN.findall(template))]
