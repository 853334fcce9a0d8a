"""Files that are protected for what points to them, whatever their own name."""

from __future__ import annotations

import os

from safe_exec.host.repository import read_text

_SETTINGS = (
    ".claude/settings.json",
    ".claude/settings.local.json",
    ".codex/hooks.json",
    ".gemini/settings.json",
)
_PROJECT_VARIABLES = ("CLAUDE_PROJECT_DIR", "GEMINI_PROJECT_DIR")


def indirectly_protected(project: str, home: str, configuration: list[str]) -> dict[str, str]:
    """Each file, with the reason."""
    links = [path for name in configuration if os.path.islink(path := f"{project}/{name}")]
    found = dict.fromkeys(map(os.path.realpath, links), "runtime configuration")
    for settings in (f"{folder}/{name}" for folder in (project, home) for name in _SETTINGS):
        for word in _hook_words(read_text(settings)):
            for variable in _PROJECT_VARIABLES:
                word = word.replace(f"${{{variable}}}", project).replace(f"${variable}", project)
            word = word.replace("$(git", "").removeprefix("--show-toplevel)/")
            if os.path.isfile(path := os.path.join(project, word)):
                found[os.path.realpath(path)] = "an agent runs it as a hook"
    return found


def _hook_words(text: str) -> list[str]:
    if '"hooks"' not in text:
        return []
    import json

    words: list[str] = []

    def note(table: dict[str, object]) -> None:
        command, arguments = table.get("command"), table.get("args")
        if isinstance(command, str) and table.get("type") == "command":
            unquoted = command.replace('"', "").replace("'", "").replace("\0", "")
            words.extend([unquoted, *unquoted.replace(";", " ").split()])
            words.extend(map(str, arguments if isinstance(arguments, list) else ()))

    try:
        json.loads(text, object_hook=note)
    except (ValueError, RecursionError):
        pass  # the agent cannot load these hooks either
    return words
