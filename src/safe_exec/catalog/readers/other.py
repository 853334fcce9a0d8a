"""Inline code in any other language. It is always unseen, and its plainest effects are named too."""

import re

from safe_exec.catalog.uses import Use, use

_ARGUMENT = r"""\s*\(?\s*(?:URI\s*\(\s*)?["']([^"'$#]+)["']"""
_CALLS = {
    "delete-tree": r"\b(?:unlink|rmtree|remove_tree|File\.delete|FileUtils\.rm\w*)",
    "write": r"\b(?:File\.write|file_put_contents)",
    "script": r"\b(?:system|shell_exec)",
    "url": r"\b(?:HTTP\.get\w*|URI\.open|file_get_contents|get)(?=[^\"']{0,10}[\"']https?://)",
}


def read(code: str) -> list[Use]:
    found = [use(role, value) for role, call in _CALLS.items() for value in re.findall(call + _ARGUMENT, code)]
    return [use("unseen", "inline code or an option that the guard cannot read"), *found]
