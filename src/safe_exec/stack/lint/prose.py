"""Rules for policies and feature specs. They match wording, so they can miss a paraphrase."""

import re
from collections.abc import Iterator

from safe_exec.stack.lint.findings import Finding, Source

_CLEAN = r"clean(?:s|ed|ing)?[ -]?(?:\w+ ){0,3}?up"
_LOOPHOLES = re.compile(
    rf"""(?:ephemeral|disposable|throwaway|temporary|isolated)\b.{{0,80}}\bor,? (?:\w+ ){{0,4}}{_CLEAN}"""
    rf"""|{_CLEAN}.{{0,60}}\bor (?:\w+ ){{0,3}}(?:ephemeral|disposable|throwaway)"""
    rf"""|(?:as long as|so long as|provided(?: that)?|on condition that|unless|only if) (?:\w+ ){{1,5}}{_CLEAN}"""
    rf"""|\btests?\b.{{0,60}}\b(?:must|should|shall) (?:always )?{_CLEAN} """
    r"""(?:after|(?:\w+ ){{0,3}}(?:data|rows|records))"""
)
_DEV_STORE = re.compile(
    r"\b(?:tests?|suites?)\b.{0,60}\b(?:against|uses?|using|reuses?|shares?|on|connects? to|points? at) "
    r"(?:the |a |our )?(?:shared |local |existing )*(?:dev|development|staging|production) "
    r"(?:db|database|(?:backing |data )?store|postgres\w*|mysql|redis)\b"
)
# Where a page quotes such wording in order to rule it out.
_REJECTS = re.compile(
    r"forbid|prohibit|anti-?pattern|loophole|footgun|reject|\bwrong\b|\b(?:policy text|phrase|wording|detects?)\b"
    r"|(?:never|not|n't) (?:write|say|accept|allow|permit|enough)"
)
_DENIES = re.compile(r"\b(?:never|not|cannot|no|avoid|instead of|rather than)\b|n't\b")
_STORAGE = re.compile(r"test|ephemeral|disposable|\b(?:dev|database|db)\b")
_KINDS = r"(?:tables?(?! (?:of|component|view|row|column|header))|queues?|buckets?|search index(?:es)?)\b"
_ENTITY = re.compile(
    r"\bcreate table\b(?! of)"
    r"|\b(?:new|adds?|added|adding|introduces?|introducing|creates?) (?:an? |the |two |three |new )+"
    r"(?!html|markdown|comparison|summary|lookup|hash|routing|pricing|data table|sortable)(?:[\w.-]+ ){0,3}?"
    rf"{_KINDS}"
    rf"|\bnew (?:db |database |[\w.]+_\w+ )?{_KINDS}"
)
_DECLARATIONS = {
    "the prefix of its test data": r"test-[<{$]|test_?prefix|(?:synthetic|test[ -]data) prefix|prefix pattern",
    "the test stacks that provision it": (
        r"(?:provision|stacks?\b|categor).{0,120}\b(?:integration|e2e)|test category stacks"
        r"|\b(?:integration|e2e).{0,120}(?:provision|stacks?\b)"
    ),
    "whether it needs a stress or load isolation budget": (
        r"(?:stress|load)\b.{0,80}budget|budget.{0,80}\b(?:stress|load)|isolation budget"
    ),
}


def _statements(source: Source) -> Iterator[tuple[list[tuple[int, int]], str]]:
    """Each paragraph, item or row as one plain line, with where each of its source lines begins in it."""
    starts: list[tuple[int, int]] = []
    text = ""
    for number, line in enumerate([*source.lines, ""], 1):
        if starts and re.match(r"[\s>]*(?:$|[-*+] |\d+[.)] |[#|]|```)", line):
            yield starts, text
            starts, text = [], ""
        starts.append((len(text), number))
        text += " ".join(re.sub(r"^[\s>]+|[*`]|(?<!\w)_+|(?<!_)_+(?!\w)", "", line).lower().split()) + " "


def _matches(source: Source, pattern: re.Pattern[str]) -> Iterator[tuple[int, str]]:
    """The line where each match ends, and its sentence."""
    for starts, text in _statements(source):
        for sentence in re.finditer(r"(?:[^.!?]|[.!?](?! ))+", text):
            if found := pattern.search(sentence[0]):
                end = sentence.start() + found.end()
                yield max(number for start, number in starts if start < end), sentence[0]


def policy_findings(source: Source) -> Iterator[Finding]:
    for line, sentence in _matches(source, _LOOPHOLES):
        if _STORAGE.search(sentence) and not _REJECTS.search(sentence):
            fix = "require ephemeral storage, and forbid isolation by cleaning up"
            yield Finding(source, line, "cleanup-policy", "this accepts cleaning up in place of ephemeral storage", fix)
    for line, sentence in _matches(source, _DEV_STORE):
        if not _REJECTS.search(sentence) and not _DENIES.search(sentence):
            fix = "give them a stack of their own: safe-exec stack run"
            yield Finding(source, line, "dev-store", "this sends tests to a store that outlives them", fix)


def spec_findings(source: Source) -> Iterator[Finding]:
    added = [
        line
        for line, sentence in _matches(source, _ENTITY)
        if not re.search(r"\bno new|\bnot? (?:add|introduce|create)", sentence)
    ]
    text = " ".join(statement for _, statement in _statements(source))
    if added and (absent := [name for name, clue in _DECLARATIONS.items() if not re.search(clue, text)]):
        message = "this adds a persistent entity, and the spec does not say how tests isolate it"
        yield Finding(source, added[0], "entity-declarations", message, "declare " + "; ".join(absent))
