"""Inline code in any other language. It is always unseen, and its plainest effects are named too."""

import re

from safe_exec.catalog.uses import Use, use

_STRING = r"""["']([^"'$#]{1,999})["']"""
_ARGUMENT = r"\s*+\(?\s*+(?:(?:URI|File\.expand_path)\s*+\(\s*+)?" + _STRING
_PATTERNS = (
    ("delete-tree", r"\b(?:unlink|rmtree|remove_tree|File\.delete|FileUtils\.rm\w*+)" + _ARGUMENT),
    ("write", r"\b(?:File\.write|file_put_contents)" + _ARGUMENT),
    ("write", r"\b(?:File\.open|fopen)" + _ARGUMENT + r""", ?["'][wa]"""),
    ("write", r"""\bopen\b[^,;]{1,40}, ?["']>>?(?:["'], ?["'])?([^"'$#]{1,999})["']"""),
    ("read", r"\b(?:File\.read\w*+|file_get_contents)" + _ARGUMENT),
    ("script", r"\b(?:system|shell_exec)" + _ARGUMENT),
    ("pid", r"\bkill\b[^,;]{1,12}, ?(\d+)"),
    ("url", r"""\b(?:HTTP\.get\w*+|URI\.open|file_get_contents|get\w*+)(?=[^"']{0,10}["']https?://)""" + _ARGUMENT),
    ("send", r"""\b(?:HTTP\.)?post\w*+(?=[^"']{0,10}["']https?://)""" + _ARGUMENT),
)
_EFFECTS = {
    "C install a package": r"\binstall(?:\.packages|_github)\(",
    "D write {database}": r"\.(?:(?:delete|destroy|update)_all|create!|bulk_create|(?:all|filter)\([^()]*\)\.delete)",
}


def read(code: str) -> list[Use]:
    found = [use(role, value) for role, pattern in _PATTERNS for value in re.findall(pattern, code)]
    found += [use("effect", effect) for effect, pattern in _EFFECTS.items() if re.search(pattern, code)]
    return [use("unseen", "inline code or an option that the guard cannot read"), *found]
