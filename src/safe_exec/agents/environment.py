"""The variables that the guard may believe. An agent's project settings can set any, and those do not count."""

from __future__ import annotations

import os

from safe_exec.agents.clients import CLAUDE, GEMINI, Client
from safe_exec.host.tier import DEV_CONTAINER_MARKS
from safe_exec.lean import TYPE_CHECKING, from_json

if TYPE_CHECKING:
    from safe_exec.policy.model import Table

RECORDED: dict[str, str] = {}  # by `install`, in the launcher that started this process


def believed(client: Client, cwd: str) -> dict[str, str]:
    home = RECORDED.get("HOME") or os.environ.get("HOME", "")
    ignored: set[str] = set()
    for folder in {*_upwards(cwd), os.environ.get(f"{client.name.upper()}_PROJECT_DIR") or cwd}:
        names = _defined_in(client, folder)
        if folder != home or "HOME" in names:  # a project may claim to be the home folder
            ignored |= names
    environment = {name: value for name, value in os.environ.items() if name not in ignored}
    if ignored & {"SAFE_EXEC_TIER", *DEV_CONTAINER_MARKS}:
        environment["SAFE_EXEC_TIER"] = "host"  # it may hide the user's own choice, so the strictest stands in
    if "HOME" in ignored:
        import pwd

        environment["HOME"] = pwd.getpwuid(os.getuid()).pw_dir
    return environment | RECORDED


def read_settings(path: str) -> Table:
    """Empty if the client cannot read them either."""
    try:
        settings = from_json(_read(path).removeprefix(b"\xef\xbb\xbf"))
    except ValueError:
        return {}
    return settings if isinstance(settings, dict) else {}


def section(settings: Table, name: str) -> Table:
    found = settings.get(name)
    return found if isinstance(found, dict) else {}


def _read(path: str) -> bytes:
    if not os.path.isfile(path):
        return b""
    with open(path, "rb") as file:
        return file.read()


def _upwards(folder: str) -> list[str]:
    parent = os.path.dirname(folder)
    return [folder, *_upwards(parent)] if parent != folder else []


def _defined_in(client: Client, folder: str) -> set[str]:
    if client is CLAUDE:
        return {name for path in client.project_files(folder) for name in section(read_settings(path), "env")}
    if client is GEMINI:
        text = (_read(folder + "/.gemini/.env") + b"\n" + _read(folder + "/.env")).decode("utf-8-sig", "replace")
        return {word for line in text.splitlines() for word in line.replace(":", "=").partition("=")[0].split()}
    return set()  # Codex gives a project's variables to commands alone
