"""Reads words: quotes, expansions and substitutions. The grammar of commands is in `parser`."""

from __future__ import annotations

from safe_exec.errors import LimitExceeded
from safe_exec.lean import TYPE_CHECKING
from safe_exec.shell.syntax import Arithmetic, CommandSubstitution, Node, Parameter, Part, ProcessSubstitution, Text
from safe_exec.shell.values import unescape

if TYPE_CHECKING:
    from safe_exec.shell.syntax import Word

MAX_NESTING = 100
MAX_PARTS = 200_000
WORD_ENDS = " \t\n;&|<>()"
NAME_CHARACTERS = frozenset("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789")
_SPECIAL_PARAMETERS = frozenset("@*#?-$!0123456789")
_DEFAULTS = (":-", ":=", ":?", ":+", "-", "=", "?", "+")
_OPERATORS = (*_DEFAULTS, "##", "#", "%%", "%", "//", "/#", "/%", "/", "^^", "^", ",,", ",", "@", ":")
_SPECIAL_IN_WORDS = WORD_ENDS + "\\'\"$`}][/"


class ParseError(Exception):
    """Text that bash rejects, or that this parser will not guess at."""


class Budget:
    """What the parsers of one command may still spend between them."""

    def __init__(self) -> None:
        self.depth = self.parts = 0

    def __enter__(self) -> None:
        self.depth += 1
        if self.depth > MAX_NESTING:
            raise LimitExceeded(f"nesting is deeper than the limit of {MAX_NESTING}")

    def __exit__(self, *_: object) -> None:
        self.depth -= 1

    def spend(self, parts: int = 1) -> None:
        self.parts += parts
        if self.parts > MAX_PARTS:
            raise LimitExceeded(f"the command has more words than the limit of {MAX_PARTS:,}")


class Scanner:
    def __init__(self, text: str, budget: Budget) -> None:
        self.text, self.at, self.budget = text, 0, budget
        self._not_arithmetic: set[int] = set()
        self._maps: dict[str, bytes] = {}

    def substitution(self) -> Node:
        """Read commands up to and including the closing parenthesis."""
        raise NotImplementedError

    def script(self) -> Node:
        raise NotImplementedError

    def peek(self, length: int = 1) -> str:
        return self.text[self.at : self.at + length]

    def accept(self, token: str) -> bool:
        found = self.text.startswith(token, self.at)
        if found:
            self.at += len(token)
        return found

    def expect(self, token: str) -> None:
        if not self.accept(token):
            raise self.error(f"expected {token!r}")

    def error(self, problem: str) -> ParseError:
        return ParseError(f"{problem} on line {self.text.count(chr(10), 0, self.at) + 1}")

    def name(self) -> str:
        text, start, end = self.text, self.at, self.at
        while text[end : end + 1] in NAME_CHARACTERS:
            end += 1
        self.at = end
        return text[start:end]

    def _next_of(self, characters: str, start: int) -> int:
        """Where one of these next stands, or the text's end. Compiling a pattern costs more than most parses."""
        if characters not in self._maps:
            zeroing = bytes.maketrans(characters.encode(), bytes(len(characters)))
            unknowns_as_text = self.text.replace("\0", "?").encode("ascii", "replace")
            self._maps[characters] = unknowns_as_text.translate(zeroing) + b"\0"
        return self._maps[characters].find(0, start)

    def word(self, ends: str = WORD_ENDS, pair: str = "", literal_quotes: bool = False) -> Word:
        """Read up to an unquoted character of `ends` that is not inside a `pair` of brackets.

        With `literal_quotes`, as in arithmetic, single quotes hide an end but not an expansion.
        """
        word: Word = []
        depth = 0
        while character := self.text[self.at : self.at + 1]:
            if character in "<>" and self.text.startswith("(", self.at + 1) and not literal_quotes:
                self.at += 2
                word.append(ProcessSubstitution(self.substitution()))
            elif character in ends and not depth and not (pair and character == pair[0]):
                break
            elif character == "\\":
                escaped = self.peek(2)[1:]
                self.at += 1 + len(escaped)
                if escaped != "\n":
                    word.append(Text(escaped or "\\", True))
            elif character == "'":
                self.at += 1
                inside = self._until("'", escapes=False)
                word += self.inner(f"'{inside}'").expansions() if literal_quotes else [Text(inside, True)]
            elif character == '"':
                self.at += 1
                word += self.expansions('"')
            elif character in "$`":
                word += self._expansion(literal_quotes, in_quotes=literal_quotes)
            else:
                if character in pair:
                    depth += 1 if character == pair[0] else -1
                end = self.at + 1 if character in pair else self._next_of(_SPECIAL_IN_WORDS, self.at + 1)
                _append(word, self.text[self.at : end], literal_quotes)
                self.at = end
            self.budget.spend()
        return word

    def expansions(self, end: str = "") -> Word:
        """Read the inside of double quotes or, with no `end`, the body of a here-document."""
        word: Word = []
        special = "\\$`" + end
        while 0 <= (stop := self._next_of(special, self.at)) < len(self.text):
            self.budget.spend()
            if stop > self.at:
                word.append(Text(self.text[self.at : stop], True))
            self.at = stop
            if end and self.accept(end):
                return word or [Text("", True)]
            if self.peek() != "\\":
                word += self._expansion(True, in_quotes=bool(end))
            elif (escaped := self.peek(2)[1:]) and escaped in special + "\n":
                word.append(Text(escaped.strip("\n"), True))
                self.at += 2
            else:
                word.append(Text("\\", True))
                self.at += 1
        if end:
            raise self.error("a double quote is not closed")
        return [*word, Text(self.text[self.at :], True)]

    def inner(self, text: str) -> Scanner:
        self.budget.spend(len(text) // 50)  # nested text is read again at each level
        return type(self)(text, self.budget)

    def arithmetic(self) -> Word | None:
        """Read `(( ... ))`, or nothing if these parentheses turn out to open subshells."""
        start = self.at
        if start in self._not_arithmetic or not self.accept("(("):
            return None
        with self.budget:
            expression = self.word(")", "()", literal_quotes=True)
        if self.accept("))"):
            return expression
        self._not_arithmetic.add(start)
        self.budget.spend((self.at - start) // 50)
        self.at = start
        return None

    def subscript(self) -> Word:
        """Read an index, from after its `[`."""
        with self.budget:
            index = self.word("]", "[]", literal_quotes=True)
        self.expect("]")
        return index

    def _until(self, quote: str, escapes: bool) -> str:
        start = self.at
        while (end := self.text.find(quote, self.at)) >= 0:
            before = self.text[self.at : end]
            self.at = end + 1
            if not escapes or (len(before) - len(before.rstrip("\\"))) % 2 == 0:
                return self.text[start:end]
        raise self.error(f"a {quote} is not closed")

    def _expansion(self, quoted: bool, in_quotes: bool) -> list[Part]:
        if self.accept("`"):
            pieces = self._until("`", escapes=True).split("\\\\")
            for escaped in '$`"' if in_quotes else "$`":
                pieces = [piece.replace("\\" + escaped, escaped) for piece in pieces]
            with self.budget:
                body = self.inner("\\".join(pieces)).script()
            return [CommandSubstitution(body, quoted)]
        self.at += 1
        while self.accept("\\\n"):
            pass
        if (expression := self.arithmetic()) is not None:
            return [Arithmetic(expression)]
        if self.accept("("):
            return [CommandSubstitution(self.substitution(), quoted)]
        if self.accept("["):
            return [Arithmetic(self.subscript())]
        if self.accept("{"):
            with self.budget:
                return [self._braced(quoted)]
        if not quoted and self.accept("'"):
            return [Text(unescape(self._until("'", escapes=True)), True)]
        if not quoted and self.accept('"'):
            return self.expansions('"')
        if self.peek() in _SPECIAL_PARAMETERS:
            self.at += 1
            return [Parameter(self.text[self.at - 1], quoted)]
        name = self.name()
        while name and self.accept("\\\n"):
            name += self.name()
        return [Parameter(name, quoted) if name else Text("$", quoted)]

    def _braced(self, quoted: bool) -> Parameter:
        prefix = self.peek() if self.peek() in ("#", "!") and self.peek(2)[1:] != "}" else ""
        self.at += len(prefix)
        name = self.name()
        if not name:
            name = self.peek()
            if name not in _SPECIAL_PARAMETERS:
                raise self.error("unknown kind of ${...}")
            self.at += 1
        parameter = Parameter(name, quoted, prefix)
        if self.accept("["):
            parameter.index = self.subscript()
        if self.accept("}"):
            return parameter
        operator = parameter.operator = next(filter(self.accept, _OPERATORS), "")
        if not operator:
            raise self.error("unknown operator in ${...}")
        if operator[0] == "/":
            parameter.operands.append(self.word("/}"))
            self.accept("/")
        literal_quotes = operator == ":" or (quoted and operator in _DEFAULTS)
        parameter.operands.append(self.word("}", literal_quotes=literal_quotes))
        self.expect("}")
        return parameter


def _append(word: Word, text: str, quoted: bool) -> None:
    last = word[-1] if word else None
    # Short runs only: joining without end would make one long word cost quadratic time.
    if isinstance(last, Text) and last.quoted == quoted and len(last.text) < 4096:
        last.text += text
    else:
        word.append(Text(text, quoted))
