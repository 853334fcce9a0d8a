"""Reads an argv against a catalog entry."""

from __future__ import annotations

from safe_exec.catalog.uses import Use
from safe_exec.lean import TYPE_CHECKING, wildcard
from safe_exec.shell.values import ANY, known, shown

if TYPE_CHECKING:
    from collections.abc import Callable

    from safe_exec.policy.model import Table

# These take all the remaining words as one value; other variadic roles take each word by itself.
WHOLE_ROLES = frozenset({"argv", "tool", "module", "file", "inside", "shell", "words"})
_DEEPEST = 8  # subcommands; `same-as` can make a circle
_INHERITED = ("needs", "installs", "port", "dialect", "reader", "variables")
_CHANGING_ROLES = frozenset(
    "write write-tree mkdir delete delete-tree into moved linked chmod chown key secret pid".split()
)


class Reading:
    """One program's arguments, sorted into roles."""

    def __init__(self, name: str, entry: Table, argv: list[str], catalog: Callable[[str], Table | None]) -> None:
        self.argv, self.entry, self._catalog = argv, entry, catalog
        self.command = [name]  # with its subcommands
        self.given: dict[str, list[str]] = {}  # option -> its values
        self.spans: dict[str, range] = {}  # option -> where it stands in argv
        self.operands: list[str] = []
        self.uses: list[Use] = []
        self.names = {"name": name}  # for templates; the analysis adds what it works out
        self.unseen: list[str] = []
        self.dry_run = self.asks_for_help = False
        self._positions: list[int] = []
        self._unknown_option = ""
        self._scan()
        self._settle()

    @property
    def name(self) -> str:
        return " ".join(self.command)

    def has(self, conditions: list[str]) -> bool:
        """Whether any of these options was given. `-X=P*` tests a value too, in any letter case."""
        for condition in conditions:
            option, equals, pattern = condition.partition("=")
            values = self.given.get(option)
            if values is not None and (not equals or any(wildcard(pattern.lower(), v.lower()) for v in values)):
                return True
        return False

    def values(self, *roles: str) -> list[str]:
        return [use.value for use in self.uses if use.role in roles]

    def trait(self, name: str) -> bool:
        return name in self.entry.get("traits", ())

    def fill(self, template: str) -> list[str]:
        """`{0}` is an operand, `{*}` each one, `{-o}` an option's value; `{-o|0:text}` has fallbacks."""
        before, brace, rest = template.partition("{")
        if not brace:
            return [template]
        field, _, after = rest.partition("}")
        keys, _, default = field.partition(":")
        values: list[str] = []
        for key in keys.split("|"):
            if key == "*" or key.isdigit():
                values = self.operands if key == "*" else self.operands[int(key) : int(key) + 1]
            else:
                values = [self.names[key]] if key in self.names else self.given.get(key, [])
            if values:
                break
        return [before + value + after for value in values or [default or self.name]]

    def _styled(self, style: str) -> bool:
        return style in self.entry.get("style", ())

    def _scan(self) -> None:
        argv, at, options_ended = self.argv, 1, False
        if self._styled("bundled") and argv[1:] and argv[1][:1].isalpha():
            at = self._cluster(1, argv[1], bundled=True)
        while at < len(argv):
            word = argv[at]
            if word.startswith(ANY) and not options_ended and self._options_matter():
                self.unseen.append(f"an argument of {self.name} is unknown")
            if options_ended or word == "-" or not (word.startswith("-") or self._is_named(word)):
                if self.operands or not self._descend(word):
                    self.operands.append(word)
                    self._positions.append(at)
                    options_ended |= self._styled("stop-at-operand")
                at += 1
            elif word == "--" and word not in self.entry["options"]:
                self.given[word], options_ended, at = [], True, at + 1
            else:
                at = self._option(at, word)

    def _options_matter(self) -> bool:
        roles = {role.rstrip(".?") for roles in self.entry["options"].values() for role in roles}
        return any("effects" in clause for clause in self.entry.get("when", ())) or bool(
            roles - {"text", "read", "read-tree", "list"}
        )

    def _is_named(self, word: str) -> bool:
        """Whether it is an option with no dash, such as dd's `of=`."""
        return self._styled("assignments") and word.partition("=")[0] + "=" in self.entry["options"]

    def _descend(self, word: str) -> bool:
        parent, subs = self.entry, self.entry.get("sub")
        if not subs or not known(word) or len(self.command) > _DEEPEST:
            return False
        word = word.lower() if self._styled("case-blind") else word
        sub = subs.get(word) or next((body for name, body in subs.items() if wildcard(name, word)), None)
        if sub is None:
            return False
        if self._unknown_option:  # this word may have been its value
            self.unseen.append(f"unknown option {shown(self._unknown_option)} before {self.name} {word}")
        self.command.append(word)
        sub = self._catalog(sub.get("same_as", "")) or sub
        self.entry = {key: parent[key] for key in _INHERITED if key in parent} | sub
        own = {name: roles for name, roles in parent["options"].items() if name not in sub["flags"]}
        self.entry["options"] = own | sub["options"]
        for key in ("flags", "telling", "dry_run"):
            self.entry[key] = parent.get(key, []) + sub.get(key, [])
        styles = [style for style in parent.get("style", ()) if style != "stop-at-operand"]
        self.entry["style"] = styles + sub.get("style", [])
        return True

    def _declared(self, option: str) -> bool:
        return option in self.entry["options"] or option in self.entry["flags"] or option in self.entry["telling"]

    def _option(self, at: int, word: str) -> int:
        option, equals, value = word.partition("=")
        if not word.startswith("-"):
            return self._take(option + "=", value, at, at + 1)
        if self._styled("single-dash") and option.startswith("--") and self._declared(option[1:]):
            option = option[1:]
        is_long = option.startswith("--") or (len(option) > 2 and self._declared(option))
        if not is_long and not self._styled("single-dash"):
            return self._cluster(at, word[1:])
        if not self._declared(option) and option.startswith("--") and len(option) > 3:
            option = self._unabbreviated(option)
        return self._take(option, value if equals else None, at, at + 1)

    def _unabbreviated(self, option: str) -> str:
        options, names = (
            self.entry["options"],
            [*self.entry["options"], *self.entry["flags"], *self.entry["telling"]],
        )
        if self._styled("any-option"):  # the word may be a whole option that the entry does not list
            names = [n for n in names if n in self.entry["telling"] or options.get(n, ["text"]) != ["text"]]
            names = [n for n in names if n not in self.entry.get("dry_run", ()) and n[len(option) :][:1] != "-"]
        longer = {name for name in names if name.startswith(option)}
        return longer.pop() if len(longer) == 1 else option

    def _cluster(self, at: int, letters: str, bundled: bool = False) -> int:
        following = at + 1
        for index, letter in enumerate(letters):
            option = "-" + letter
            if option in self.entry["options"] and not bundled:
                return self._take(option, letters[index + 1 :] or None, at, following)
            if not letter.isdigit() or self._declared(option):
                following = self._take(option, None, at, following)
        return following

    def _take(self, option: str, attached: str | None, at: int, following: int) -> int:
        """Record an option and its values, and return the position after them."""
        values = self.given.setdefault(option, [])
        roles = self.entry["options"].get(option, [])
        if not self._declared(option) and option not in ("--help", "--version"):
            if not self._styled("any-option"):
                self.unseen.append(f"unknown option {shown(option)} of {self.name}")
            elif attached is None:
                self._unknown_option = option
        if not roles and attached is not None:
            values.append(attached)
        for role in roles:
            words, attached = [] if attached is None else [attached], None
            ahead = self.argv[following : following + 1]
            if role == "text..." and values and self.uses:  # as in `python -c CODE ARG...`
                self.uses[-1].values.extend(self.argv[following:])
            if role.endswith("..."):
                words += self.argv[following:]
                following = len(self.argv)
            elif not words and (role[-1] != "?" or (role == "listen?" and ahead and ahead[0][:1] != "-")):
                words, following = ahead, following + len(ahead)
            values += words
            self._add(role.rstrip(".?"), words or ([""] if role == "listen?" else []), range(at, following))
        self.spans[option] = range(at, following)
        return following

    def _add(self, role: str, words: list[str], positions: range) -> None:
        if role in WHOLE_ROLES:
            self.uses += [Use(role, words, positions)] if words else []
        elif role != "text":
            self.uses += [Use(role, [word], positions) for word in words]

    def _applies(self, clause: Table) -> bool:
        patterns = clause.get("operand")
        return (
            ("if_" not in clause or self.has(clause["if_"]))
            and not self.has(clause.get("unless", []))
            and clause.get("count", len(self.operands)) == len(self.operands)
            and (not patterns or any(wildcard(p, word) for p in patterns for word in self.operands))
        )

    def _settle(self) -> None:
        clause: Table = next(filter(self._applies, self.entry.get("when", ())), {})
        entry = self.entry = self.entry | clause
        slots = [slot["role"] for slot in entry.get("operands", ()) if self._applies(slot)]
        self._assign(slots)
        for template in entry.get("uses", ()):
            role, _, text = template.partition(" ")
            self.uses += [Use(role, [value]) for value in self.fill(text)]
        if self.operands and "sub" in entry and not ("operands" in entry or "effects" in entry or self.trait("unseen")):
            self.unseen.append(f"unknown subcommand {self.name} {shown(self.operands[0])}")
        if self._only_asks_for_help():
            self.asks_for_help, self.uses, self.unseen = True, [], []
            self.entry = {"options": {}, "traits": ["writes"]}
        elif self.has(entry.get("dry_run", [])):
            self.dry_run = True
            kept = [use for use in self.uses if use.role not in _CHANGING_ROLES or self.trait("remote-paths")]
            self.uses, self.entry = kept, entry | {"effects": [], "action": "fetch"}

    def _assign(self, slots: list[str]) -> None:
        operands, at = self.operands, 0
        for index, slot in enumerate(slots):
            count = 1
            if slot.endswith("..."):
                count = max(len(operands) - at - len(slots[index + 1 :]), 0)
            taken, role = operands[at : at + count], slot.rstrip(".")
            positions = self._positions[at : at + count]
            if role in WHOLE_ROLES and taken:
                self._add(role, taken, range(positions[0], positions[-1] + 1))
            else:
                for word, position in zip(taken, positions, strict=True):
                    self._add(role, [word], range(position, position + 1))
            at += len(taken)

    def _only_asks_for_help(self) -> bool:
        words = self.argv[1:]
        has_subcommands = "sub" in self.entry or len(self.command) > 1
        if words in (["--version"], ["-version"]):
            return True
        if words in (["-V"], ["-v"]) and not self._declared(words[0]):
            acts = self.entry.get("effects") or self.entry.get("serves") or self.trait("unseen")
            return has_subcommands or not acts
        # `shutdown -h` halts. Among tools with subcommands, those that give `-h` another meaning declare it.
        short = words[-1:] in (["-h"], ["-help"]) and words[-1] in self.given and not self._declared(words[-1])
        asked = "--help" in self.given or (short and has_subcommands and len(self.operands) < 2)
        # Tools from BSD take a late `--help` for a file name, and test runners load the project to answer.
        acts = any(use.role in _CHANGING_ROLES or use.role in WHOLE_ROLES for use in self.uses)
        loads = self.trait("unseen") and ("sub" not in self.entry or self.operands)
        if asked and loads:
            self.uses, self.entry = [], {"options": {}, "traits": ["unseen"]}
        return asked and not acts and not loads
