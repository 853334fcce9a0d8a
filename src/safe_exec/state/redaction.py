"""Keeps secrets out of the audit log."""

from __future__ import annotations

from safe_exec.lean import TYPE_CHECKING

if TYPE_CHECKING:
    from collections.abc import Mapping
    from re import Pattern

    from safe_exec.policy.model import Table

MASK = "[redacted]"
_MAX_TEXT = 100_000
_NOT_FREE_TEXT = frozenset("event id request verdict tier level category action scope".split())
_SECRET_WORDS = (
    "pass",
    "secret",
    "token",
    "key",
    "credential",
    "auth",
    "cookie",
    "_pwd",
    "signature",
    "sig=",
    "dsn",
)
_NAME = (
    r"[\w.-]{0,60}?(?:pass(?:word|wd|phrase)?|secret|token|[_-]key|apikey|credentials?|auth|_pwd|signature|sig|dsn)"
    r"(?:[_-][\w-]{0,30})?"
)
_VALUE = r"""(?:\\?"[^"]*"|'[^']*'|[^\s"'&;]+)"""
# A pattern is compiled only if one of its clues is in the text. What follows its first group is masked.
_PATTERNS = (
    (("private key",), r"(?s)(-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----).*?(?=-----END|$)"),
    (
        ("authorization", "cookie", "api-key", "-token"),
        r"""(?i)((?:authorization|cookie|api-key|-token):\s*)[^"'\n]+""",
    ),
    (("bearer ",), r"(?i)(bearer )[\w.~+/=-]{8,}"),
    (_SECRET_WORDS, rf"""(?i)((?<![\w.-]){_NAME}\\?["']?\s*(?:=(?!=)|:(?![/:]))\s*){_VALUE}"""),
    (_SECRET_WORDS, rf"(?i)((?<!\S)--{_NAME}\s+)(?!-){_VALUE}"),
    (_SECRET_WORDS, rf"(?i)(\b(?:set|add|put)\s+(?:\S+/:)?{_NAME}\s+){_VALUE}"),
    (("password", "identified"), r"(?i)(\b(?:password|identified\s+by)\s+)'[^']*'"),
    (("@",), r"(://[^\s/:@]*:)[^\s/]+(?=@)"),
    (("@",), r"(https?://)[\w-]{16,}(?=@)"),
    (
        ("curl", "wget"),
        rf"(\b(?:curl|wget)\b[^\n|;]{{0,500}}?\s(?:-\w*[uUb]|--(?:proxy-)?user)[ =]?\s*){_VALUE}",
    ),
    (("mysql", "mariadb"), rf"(\b(?:mysql|mariadb)[^\n|;]{{0,300}}?\s-p){_VALUE}"),
    (("sshpass", "login", "mongo"), rf"(\b(?:sshpass|login|mongo)[^\n|;]{{0,300}}?\s-p\s*){_VALUE}"),
    (("redis-cli", "valkey-cli"), rf"(-cli\b[^\n|;]{{0,300}}?\s(?:-a|(?i:auth))\s+){_VALUE}"),
    (("ssh-keygen",), rf"(\s-[NP]\s+){_VALUE}"),
    (("secret set",), rf"(\bsecret set\b[^\n|;]{{0,300}}?\s(?:-b|--body)[ =]){_VALUE}"),
    (("cargo login", "vault login"), rf"(\b(?:cargo|vault) login\s+)(?!-){_VALUE}"),
    (
        ("-stdin", "with-token"),
        r"(\b(?:echo|printf)\s+)[^|\n]{1,500}(?=\|[^\n]*--(?:password-stdin|with-token))",
    ),
    (("hooks.slack.com", "/webhooks/"), r"(hooks\.slack\.com/|/webhooks/)[\w/-]{16,}"),
    (
        (
            "ghp_",
            "gho_",
            "ghs_",
            "ghu_",
            "ghr_",
            "_pat_",
            "glpat-",
            "sk-",
            "k_live_",
            "k_test_",
            "xox",
            "npm_",
            "pypi-",
            "hf_",
        ),
        r"()\b(?:gh[posur]_|github_pat_|glpat-|sk-|[sr]k_(?:live|test)_|xox[a-z]-|npm_|pypi-|hf_)(?=[\w-]*[A-Z\d])[\w-]{16,}",
    ),
    (
        ("akia", "asia", "aiza", "eyj"),
        r"()\b(?:A[KS]IA[A-Z0-9]{16}|AIza[\w-]{30,}|eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*)",
    ),
)
_CLUES = {clue for clues, _ in _PATTERNS for clue in clues}
_SECRET_VARIABLES = ("TOKEN", "SECRET", "PASSWORD", "PASSWD", "_KEY", "CREDENTIAL")


def secret_values(environment: Mapping[str, str]) -> list[str]:
    """The values of variables that are named like secrets. Analysis may expand one into a target."""
    return [
        value
        for name, value in environment.items()
        if len(value) >= 8 and not value.startswith("/") and any(word in name for word in _SECRET_VARIABLES)
    ]


def redact(text: str, secrets: list[str]) -> str:
    for secret in secrets:
        text = text.replace(secret, MASK).replace(secret.lower(), MASK)
    for pattern in _patterns_for(text):
        text = pattern.sub(rf"\1{MASK}", text)
    return text


def _patterns_for(text: str) -> list[Pattern[str]]:
    if not (found := set(filter(text.lower().__contains__, _CLUES))):
        return []
    import re

    return [re.compile(pattern) for clues, pattern in _PATTERNS if not found.isdisjoint(clues)]


def redacted(record: Table, secrets: list[str]) -> Table:
    """The record without its secrets and its empty values, and of a bounded size."""

    def clean(key: str, value: object) -> object:
        if isinstance(value, str) and key not in _NOT_FREE_TEXT:
            return redact(value[:_MAX_TEXT], secrets) + "[cut]" * (len(value) > _MAX_TEXT)
        if isinstance(value, list):
            return [clean(key, item) for item in value[:500]]
        return redacted(value, secrets) if isinstance(value, dict) else value

    return {key: clean(key, value) for key, value in record.items() if value not in ("", None)}


def secrets_in(text: str) -> list[str]:
    """What `redact` hides in a command. It must not resurface in a target or a reason, out of its context."""
    text = text[:_MAX_TEXT]
    patterns = _patterns_for(text)
    found = (match[0][len(match[1]) :].strip("\\\"' ") for p in patterns for match in p.finditer(text))
    return [secret for secret in dict.fromkeys(found) if len(secret) >= 6][:100]
