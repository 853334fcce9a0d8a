"""Inline Python. It is understood only if every import and every call is."""

import ast
import os
import warnings
from collections import Counter

from safe_exec.catalog.readers import python_tables as tables
from safe_exec.catalog.uses import Use, use
from safe_exec.shell.values import ANY, MARKS, NAME

_STAND_INS = {mark: f"_unknown{number}_" for number, mark in enumerate(MARKS)}
_SAME_PATH = {"str", "os.fspath", "os.path.abspath", "os.path.realpath", "os.path.normpath"}
_JOINS = {"os.path.join", "pathlib.Path", "pathlib.PurePath"}
_HARMLESS_DUNDERS = {"__name__", "__version__", "__file__", "__doc__"}


def read(code: str, arguments: list[str], home: str) -> list[Use]:
    uses = [use("unseen", "inline Python with unknown text in it")] if ANY in code else []
    for mark, stand_in in _STAND_INS.items():
        code = code.replace(mark, stand_in)
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(code)
        return uses + _Reader(tree, arguments, home).uses
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return [use("unseen", "inline Python that does not parse")]


class _Reader:
    def __init__(self, tree: ast.Module, arguments: list[str], home: str) -> None:
        self.uses: list[Use] = []
        self._arguments, self._home = arguments, home
        self._imports: dict[str, str] = {}
        self._constants: dict[str, str] = {}
        nodes = list(ast.walk(tree))
        for node in nodes:
            self._import(node)
        self._packages = {name.partition(".")[0] for name in self._imports.values()}
        bindings = Counter(n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store))
        bindings.update(node.arg for node in nodes if isinstance(node, ast.arg))
        for node in sorted((n for n in nodes if isinstance(n, ast.Assign)), key=lambda n: n.lineno):
            if isinstance(name := node.targets[0], ast.Name) and bindings[name.id] == 1:
                self._constants[name.id] = self._text(node.value)[:4096]
        called = {node.func for node in nodes if isinstance(node, ast.Call)}
        owners = {node.value for node in nodes if isinstance(node, ast.Attribute)}
        for node in nodes:
            if isinstance(node, ast.Call):
                self._call(node)
            elif isinstance(node, ast.Name | ast.Attribute):
                self._mention(node, node in called, node in owners)

    def _unseen(self, what: str) -> None:
        self.uses.append(use("unseen", f"inline Python that uses {what}"))

    def _import(self, node: ast.AST) -> None:
        if not isinstance(node, ast.Import | ast.ImportFrom):
            return
        for alias in node.names:
            module = alias.name if isinstance(node, ast.Import) else "." * node.level + (node.module or "")
            top = module.partition(".")[0]
            if isinstance(node, ast.ImportFrom):
                self._imports[alias.asname or alias.name] = f"{module}.{alias.name}"
            else:
                self._imports[alias.asname or top] = module if alias.asname else top
            self.uses.append(use("import", top))
            if alias.name == "*" or not (module in tables.MIXED_MODULES or _within(module, tables.PURE_MODULES)):
                self._unseen(module)

    def _dotted(self, node: ast.expr) -> str:
        """The full name of something imported or built in; empty for any other expression."""
        if isinstance(node, ast.Name):
            return self._imports.get(node.id, "")
        if isinstance(node, ast.Attribute) and (owner := self._dotted(node.value)):
            return f"{owner}.{node.attr}"
        return ""

    def _mention(self, node: ast.Name | ast.Attribute, called: bool, is_owner: bool) -> None:
        dotted = self._dotted(node)
        last = node.attr if isinstance(node, ast.Attribute) else node.id
        if isinstance(node, ast.Name) and dotted:
            last = dotted.rpartition(".")[2] if "." in dotted else ""
        private = last.startswith("_" if dotted else "__") and last not in _HARMLESS_DUNDERS
        variable = isinstance(node, ast.Name) and last in ("os", "io", "types", "modules", "operator")
        escapes = last in tables.ESCAPES and dotted != "re.compile" and not (variable and not dotted)
        acts = last == "open" or (isinstance(node, ast.Attribute) and last in (*tables.PATH_METHODS, "rename"))
        if private or escapes or (acts and not called):
            self._unseen(last)
        elif dotted and not is_owner:
            pure = _within(dotted, tables.PURE_MODULES) or _within(dotted, tables.PURE_MEMBERS)
            if not pure and not (called and (dotted in tables.CALLS or dotted in tables.SPAWNS)):
                self._unseen(dotted)

    def _call(self, call: ast.Call) -> None:
        name, function = self._dotted(call.func), call.func
        values = [*call.args, *(keyword.value for keyword in call.keywords)]
        if name in tables.CALLS:
            roles = tables.CALLS[name].split()
            texts = [*map(self._text, call.args), ANY, ANY]
            sends = any(keyword.arg in ("data", "method") for keyword in call.keywords) or len(call.args) > 1
            roles = ["send"] if roles == ["url"] and sends and "urllib" in name else roles
            self.uses += [use(role, text) for role, text in zip(roles, texts, strict=False)]
        elif name in tables.SENDS:
            self.uses.append(use("send", self._text(values[0]) if values else ANY))
        elif name in tables.SPAWNS:
            self._spawn(call)
        elif effect := next((e for prefix, e in tables.EFFECTS.items() if _within(name, {prefix})), None):
            self.uses.append(use("effect", effect))
        elif isinstance(function, ast.Name) and function.id == "open":
            self._open(self._text(call.args[0]) if call.args else ANY, call.args[1:], call)
        elif isinstance(function, ast.Attribute):
            self._method(function.attr, function.value, call)

    def _spawn(self, call: ast.Call) -> None:
        command = call.args[0] if call.args else ast.Constant(ANY)
        if isinstance(command, ast.List | ast.Tuple) and command.elts:
            self.uses.append(use("argv", *map(self._text, command.elts)))
        else:
            self.uses.append(use("script", self._text(command)))
        if any(keyword.arg in ("cwd", "env", "executable", "input", "stdin", None) for keyword in call.keywords):
            self._unseen("a subprocess with a setting of its own")

    def _open(self, path: str, rest: list[ast.expr], call: ast.Call) -> None:
        modes = [*rest[:1], *(keyword.value for keyword in call.keywords if keyword.arg in ("mode", None))]
        reads = all(set(self._text(mode)) <= set("rbt") for mode in modes)
        self.uses.append(use("read" if reads else "write", path))

    def _method(self, method: str, owner: ast.expr, call: ast.Call) -> None:
        if method in tables.PATH_METHODS:
            self.uses.append(use(tables.PATH_METHODS[method], self._text(owner)))
        elif method == "open":
            self._open(self._text(owner), call.args, call)
        elif method in ("rename", "replace", "move") and len(call.args) == 1 and "pathlib" in self._packages:
            self.uses += [use("delete-tree", self._text(owner)), use("write", self._text(call.args[0]))]
        elif method.startswith("execute") and call.args:
            for package in self._packages & tables.SQL_DIALECTS.keys():
                self.uses.append(use("sql", self._text(call.args[0]), tables.SQL_DIALECTS[package]))
        self._network_method(method, call)
        for package in self._packages & tables.STORE_WRITES.keys():
            if method in tables.STORE_WRITES[package].split():
                self.uses.append(use("effect", f"D write {package.removeprefix('py')}"))

    def _network_method(self, method: str, call: ast.Call) -> None:
        first = self._text(call.args[0]) if call.args else ANY
        if self._packages & tables.HTTP_CLIENTS and first.startswith(("http://", "https://")):
            self.uses.append(use("url" if method in ("get", "head") else "send", first))
        elif "socket" in self._packages and method in ("connect", "connect_ex", "bind") and ":" in first:
            self.uses.append(use("listen" if method == "bind" else "host", first))
        elif method == "run":
            named = {keyword.arg: self._text(keyword.value) for keyword in call.keywords}
            self.uses += [use("listen", f"{named['host']}:{named.get('port', '')}")] if "host" in named else []

    def _text(self, node: ast.expr) -> str:
        """The expression's value as a string or a path, as far as the text shows it."""
        match node:
            case ast.Constant(value=str() | int() as value):
                text = str(value)
                for mark, stand_in in _STAND_INS.items():
                    text = text.replace(stand_in, mark)
                return text
            case ast.Name(id=name):
                return self._constants.get(name, ANY)
            case ast.JoinedStr(values=parts):
                return "".join(map(self._text, parts))
            case ast.FormattedValue(value=inner, conversion=-1, format_spec=None):
                return self._text(inner)
            case ast.Tuple(elts=[host, port]):
                return f"{self._text(host)}:{self._text(port)}"
            case ast.BinOp(op=ast.Add()):
                return self._text(node.left) + self._text(node.right)
            case ast.BinOp(op=ast.Div()):
                return os.path.join(self._text(node.left), self._text(node.right))
            case ast.Subscript(value=owner, slice=ast.Constant(value=key)):
                if self._dotted(owner) == "sys.argv" and isinstance(key, int) and 0 < key <= len(self._arguments):
                    return self._arguments[key - 1]
                return self._home if (self._dotted(owner), key) == ("os.environ", "HOME") else ANY
            case ast.Call():
                return self._result(node)
        return ANY

    def _result(self, call: ast.Call) -> str:
        function, texts = call.func, [self._text(argument) for argument in call.args]
        name = self._dotted(function) or (function.id if isinstance(function, ast.Name) else "")
        if name in _JOINS or name in _SAME_PATH or name.endswith(".text"):
            return os.path.join(*texts or ["."])
        if name == "pathlib.Path.home":
            return self._home
        if name == "tempfile.mkdtemp" and not texts and not call.keywords:
            return "/tmp/" + NAME
        method = function.attr if isinstance(function, ast.Attribute) else name.rpartition(".")[2]
        if method in ("expanduser", "resolve", "absolute"):
            path = texts[0] if texts else self._text(function.value) if isinstance(function, ast.Attribute) else ANY
            return self._home + path[1:] if method == "expanduser" and path.startswith("~") else path
        return ANY


def _within(name: str, prefixes: frozenset[str] | set[str]) -> bool:
    parts = name.split(".")
    return any(".".join(parts[:length]) in prefixes for length in range(1, len(parts) + 1))
