"""Adds the guard to an agent's settings, and takes it out again."""

import copy
import json
import shlex
from pathlib import Path
from typing import Any

from safe_exec.agents import launchers
from safe_exec.agents.clients import CLAUDE, GEMINI, PREFIX_VARIABLE, Client
from safe_exec.errors import GuardError
from safe_exec.policy.folders import replace_file

Settings = dict[str, Any]
_TIMEOUT = 15  # seconds


def handler(client: Client, event: str, home: str) -> Settings:
    program, is_gate = f"{home}/{launchers.GUARD}", event == client.tool_event
    # Without a shell, Claude Code's hook stays clear of its shell prefix.
    command: Settings = {"command": program, "args": ["hook", client.name]}
    if client is not CLAUDE:
        command = {"command": f"{shlex.quote(program)} hook {client.name}" + " || exit 2" * is_gate}
    timeout = _TIMEOUT * 1000 if client is GEMINI else _TIMEOUT
    failure = {"onFailure": "block"} if is_gate and client is not GEMINI else {}
    return {"type": "command", **command, "timeout": timeout, **failure}


def is_ours(entry: object) -> bool:
    return isinstance(entry, dict) and launchers.GUARD in str(entry.get("command"))


def our_handlers(settings: Settings, event: str) -> list[tuple[int, int, Settings]]:
    """Each with the number of its group, and its number in that."""
    groups = enumerate(settings.get("hooks", {}).get(event, []))
    return [(g, n, entry) for g, group in groups for n, entry in enumerate(group.get("hooks", [])) if is_ours(entry)]


def has_our_prefix(settings: Settings) -> bool:
    return str(settings.get("env", {}).get(PREFIX_VARIABLE)).endswith(launchers.PREFIX)


def with_guard(client: Client, settings: Settings, home: str) -> Settings:
    """An entry of ours keeps its place, since Codex trusts a hook by its position."""
    merged = copy.deepcopy(settings)
    for event in client.events:
        ours, groups = our_handlers(merged, event), merged.setdefault("hooks", {}).setdefault(event, [])
        for group, number, _ in ours:
            groups[group]["hooks"][number] = handler(client, event, home)
        if not ours:
            groups.append({"hooks": [handler(client, event, home)]})
    if client is CLAUDE and (has_our_prefix(merged) or not merged.setdefault("env", {}).get(PREFIX_VARIABLE)):
        merged["env"][PREFIX_VARIABLE] = f"{home}/{launchers.PREFIX}"
    return merged


def without_guard(settings: Settings) -> Settings:
    """Whatever held nothing but ours goes too."""
    rest = copy.deepcopy(settings)
    for event in list(rest.get("hooks", {})):
        for group, number, _ in reversed(our_handlers(rest, event)):
            _prune(rest, "hooks", event, group, "hooks", number)
    if has_our_prefix(rest):
        _prune(rest, "env", PREFIX_VARIABLE)
    return rest


def _prune(parent: Any, key: str | int, *below: str | int) -> None:
    if below:
        _prune(parent[key], *below)
    if not below or not parent[key]:
        del parent[key]


class SettingsFile:
    def __init__(self, path: str) -> None:
        self.path, self.backup = Path(path), Path(path + ".safe-exec.bak")
        self.content = self.path.read_bytes() if self.path.exists() else None
        self.settings = self._parse(self.content)

    def _parse(self, content: bytes | None) -> Settings:
        try:
            text = (content or b"").decode("utf-8-sig")
            settings: Settings = json.loads(text if text.strip() else "{}")
        except (ValueError, RecursionError) as error:
            raise GuardError(f"{self.path} is not plain JSON in UTF-8, and was left as it is: {error}") from None
        if not _has_known_shape(settings):
            raise GuardError(f'{self.path} has an unknown shape of "hooks" or "env", and was left as it is')
        return settings

    def save(self, settings: Settings) -> None:
        is_first = self.settings == without_guard(self.settings)
        if is_first and self.content is not None:
            replace_file(str(self.backup), self.content, self._mode())
        self._write(render(settings).encode())

    def restore(self, settings: Settings) -> None:
        """The very bytes from before, if nothing else has changed since."""
        original = self.backup.read_bytes() if self.backup.exists() else None
        if _without_empties(self._parse(original)) != _without_empties(settings):
            self._write(render(settings).encode())
        elif original is None:
            self.path.unlink()
        else:
            self._write(original)
            self.backup.unlink()

    def _write(self, content: bytes) -> None:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        replace_file(str(self.path.resolve()), content, self._mode())  # a dotfile is often a link

    def _mode(self) -> int:
        return self.path.stat().st_mode & 0o777 if self.path.exists() else 0o600


def render(settings: Settings) -> str:
    return json.dumps(settings, indent=2, ensure_ascii=False) + "\n"


def _has_known_shape(settings: object) -> bool:
    if not isinstance(settings, dict) or not all(isinstance(settings.get(key, {}), dict) for key in ("hooks", "env")):
        return False
    return all(
        isinstance(groups, list) and all(isinstance(g, dict) and isinstance(g.get("hooks", []), list) for g in groups)
        for groups in settings.get("hooks", {}).values()
    )


def _without_empties(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    items = ((key, _without_empties(item)) for key, item in value.items())
    return {key: item for key, item in items if item not in ({}, [], "")}
