"""Rules for the code of live-stack tests. They match text in any language, and parse none."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from itertools import accumulate

from safe_exec.stack.lint.findings import Finding, Source

_COMMENT = re.compile(r"\s*(?:#|//|/\*|\*\s|--\s)")
_STORE_PORTS = "5432|5433|3306|6379|6380|27017|5672|9092|9200|11211|1433|9042|4222"
_ADDRESS = re.compile(
    r"(?<![\w+])(?:postgres(?:ql)?|mysql|mariadb|rediss?|valkey|mongodb|amqps?|sqlserver|mssql|nats)(?:\+\w+)?://"
    r"(?:[^\s/@\"']*@)?(?![\w.-]*\b(?:example|invalid)\b)(?:[a-z0-9][\w.-]*|\[::1\])(?::\d+)?(?=[/?\"'`\s]|$)"
    rf"|(?:localhost|127\.0\.0\.1|[\"'(][a-z][\w-]*):(?:{_STORE_PORTS})\b"
    rf"|port[\"']?\s*(?:=>|[=:])\s*[\"']?(?:{_STORE_PORTS})\b"
    rf"|[\"'](?:localhost|127\.0\.0\.1)[\"'],\s*(?:{_STORE_PORTS})\b"
    r"|\bhost=(?:localhost|127\.0\.0\.1)\b[^\n$%{]{0,80}\b(?:dbname|database)=",
    re.IGNORECASE,
)
_EMPTYING = re.compile(
    r"""\bTRUNCATE\s+(?:TABLE\b|["'`{$%\w])|(?i:["'`]\s*truncate\s+table\b|(?:exec\w*|query|raw|run)\W{1,20}truncate\s)"""
    r"""|(?i:\bdelete\s+from\s+(?:[\w.{}$%]+|"\w+")\s*(?:;|["'`](?!\s*\+?\s*["'`]\s*where)))"""
    r"""|(?i:\bflush_?(?:all|db)\b)|\.delete_?[mM]any\(\s*(?:\{\s*\})?\s*\)|\.objects\.all\(\)\.delete\(\)"""
    r"""|\.drop_all\(|\.drop_?[dD]atabase\(|\b[A-Z]\w+\.(?:delete|destroy)_all\b|Repository\.deleteAll\(\)"""
    r"""|:truncation\b|\btruncate_?(?:[tT]ables|[aA]ll)\w*\(|\)\.truncate\(\)"""
)
_CREATION = re.compile(
    r"(?i)(?<!def )(?<!function )\b(?:create|insert|upsert|register|sign_?up|put_?object|upload|post|save|add)"
    r"(?!_?(?:engine|app|client|server|pool|connection|context|table|index|argument|option))\w*!?\("
)
_IDENTITY = r"(?:user_?|display_?|org_?|tenant_?|file_?|bucket_?)?name|e_?mail|login|slug|external_?id|key|bucket"
_LITERAL = r"""[fr]?(?P<quote>["'`])(?P<value>[^"'`\n]+)(?P=quote)(?P<after>\s*[+%.])?"""
_NAMED_VALUE = re.compile(rf"""(?i)(?<![\w-])(?:{_IDENTITY})["']?\s*(?:=>|[=:])\s*{_LITERAL}""")
_INSERT = re.compile(r"(?i)\binsert\s+into\s+\S{1,100}?\s*\(([^()]{1,500})\)[\s\"'+]*values\s*\(([^\n]{1,500})")
_MAX_CALL = 800


def _is_prefixed(value: str, is_joined: bool = False) -> bool:
    """Whether it begins with a variable, which may be the prefix, or with `test-` and then a variable."""
    return bool(re.match(r"(?:test-)?(?:[$#]?\{|\$\w|%[sv(])", value)) or (value == "test-" and is_joined)


def _unprefixed(text: str) -> Iterator[int]:
    for call in _CREATION.finditer(text):
        depth, end = 1, call.end()
        while depth and end < min(len(text), call.end() + _MAX_CALL):
            depth += (text[end] == "(") - (text[end] == ")")
            end += 1
        for found in _NAMED_VALUE.finditer(text, call.end(), end):
            if not _is_prefixed(found["value"], bool(found["after"])):
                yield found.start()
    for insert in _INSERT.finditer(text):
        values = re.findall(r"\s*('[^']*'|[^,]+),?", insert[2])
        for column, value in zip(insert[1].split(","), values, strict=False):
            is_identity = re.fullmatch(_IDENTITY, column.strip(' \t\n"`').lower())
            if is_identity and value.startswith("'") and not _is_prefixed(value[1:].lstrip('"').rstrip("'"), True):
                yield from [insert.start(2)] * ("+" not in value)


def code_findings(source: Source) -> Iterator[Finding]:
    lines = ["" if _COMMENT.match(line) or len(line) > 2000 else line for line in source.lines]
    text, starts = "\n".join(lines), list(accumulate((len(line) + 1 for line in lines), initial=0))
    rules = (
        (
            "hardcoded-address",
            (found.start() for found in _ADDRESS.finditer(text)),
            "a fixed address leads to the dev store",
            "read TEST_DB_URL or TEST_REDIS_URL, with no fallback",
        ),
        (
            "truncate-cleanup",
            (found.start() for found in _EMPTYING.finditer(text)),
            "this empties a store, and would empty the dev one",
            "remove it: each run of safe-exec stack run begins with an empty store",
        ),
        ("unprefixed-data", _unprefixed(text), "this test data lacks the run's prefix", "begin it with TEST_PREFIX"),
    )
    for rule, offsets, message, fix in rules:
        for offset in offsets:
            yield Finding(source, bisect_right(starts, offset), rule, message, fix)
