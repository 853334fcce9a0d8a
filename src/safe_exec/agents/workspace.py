"""The folders that the user has added to an agent's workspace, which are as ordinary as the project."""

import os
import tomllib
from pathlib import Path

import psutil

from safe_exec.agents.clients import CLAUDE, GEMINI, Client
from safe_exec.agents.environment import read_settings, section
from safe_exec.guard import Guard
from safe_exec.host.places import within

_OPTIONS = ("--add-dir", "--include-directories")


def add(guard: Guard, names: list[str]) -> None:
    home = guard.folders.home
    expanded = [home + name[1:] if name.startswith("~/") else name for name in names if name != "~"]
    paths = [os.path.realpath(os.path.join(_start_folder(guard), name)) for name in expanded]
    guard.session.widen([path for path in paths if os.path.isdir(path) and not within(home, path)])


def _start_folder(guard: Guard) -> str:
    """Not the event's cwd: a session starts again after compaction, wherever the agent has gone by then."""
    return guard.environment.get(f"{guard.agent.upper()}_PROJECT_DIR") or guard.project or guard.folders.home


def at_start(client: Client, guard: Guard) -> list[str]:
    """From the user's own settings and command line. A project's shared settings are not the user's."""
    folder = client.user_folder(guard.folders.home, guard.environment)
    if client is CLAUDE:
        files = [f"{folder}/settings.json", f"{_start_folder(guard)}/.claude/settings.local.json"]
        lists = [section(read_settings(path), "permissions").get("additionalDirectories") for path in files]
    elif client is GEMINI:
        lists = [section(read_settings(f"{folder}/settings.json"), "context").get("includeDirectories")]
    else:
        lists = [section(codex_config(folder), "sandbox_workspace_write").get("writable_roots")]
    named = [name for names in lists if isinstance(names, list) for name in names if isinstance(name, str)]
    return named + _on_command_line(client)


def codex_config(folder: str) -> dict[str, object]:
    try:
        return tomllib.loads(Path(folder, "config.toml").read_text("utf-8-sig"))
    except (OSError, ValueError):
        return {}


def _on_command_line(client: Client) -> list[str]:
    try:
        lines = [process.cmdline() for process in psutil.Process().parents()[:2]]
    except psutil.Error:
        return []
    # A shell that runs the hook may stand between us and the client.
    words = next((line for line in lines if line[1:2] != ["-c"] or client.name in line[0]), [])
    names, is_value = list[str](), False
    for word in words:
        option, _, value = word.partition("=")
        if word.startswith("-"):
            names, is_value = names + [value] * (option in _OPTIONS and bool(value)), word in _OPTIONS
        elif is_value:
            names, is_value = [*names, word], client is CLAUDE  # whose option takes several
    return [part for name in names for part in (name.split(",") if client is GEMINI else [name])]
