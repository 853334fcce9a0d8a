"""Perl one-liners. Only a plain substitution or a filtered `print` is understood."""

import re

from safe_exec.catalog.readers import other
from safe_exec.catalog.uses import Use
from safe_exec.shell.values import known

_PLAIN = re.compile(
    r"\s*(?:s([/#|!,~])(?:\\.|(?!\1)[^\\])*\1(?:\\.|(?!\1)[^\\])*\1[gimsx]*"
    r"|s\{[^{}\\]*\}\{[^{}\\]*\}[gimsx]*"
    r"|print(?: (?:if|unless) /(?:\\.|[^/\\])*/i?(?: ?\.\. ?/(?:\\.|[^/\\])*/)?)?)\s*(?:;|$)\s*",
    re.DOTALL,
)
# Interpolation can run code: `@{[ ]}`, `${\ }`, `(?{ })`, and a variable's subscript.
_INTERPOLATES = re.compile(r"[@$]\{(?!\d+\})|\(\?\??\{|\(\*\{|[@$][\w:#]++(?:->)?[\[{]|\$\$[\[{-]")


def read(code: str) -> list[Use]:
    at = 0
    while found := _PLAIN.match(code, at):
        at = found.end()
    understood = at == len(code) and known(code) and not _INTERPOLATES.search(code)
    return [] if understood else other.read(code)
