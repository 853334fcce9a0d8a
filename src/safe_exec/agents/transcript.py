"""Who typed something in Claude Code. Its hooks do not say, and its own files do."""

from __future__ import annotations

import json
import os
import time

from safe_exec.lean import TYPE_CHECKING

if TYPE_CHECKING:
    from collections.abc import Iterator

    from safe_exec.policy.model import Table

_LOOK_BACK = 1 << 20
_JUST_TYPED = 30  # seconds


def size(path: str) -> int:
    return os.path.getsize(path) if os.path.isfile(path) else 0


def _rows(path: str, start: int) -> Iterator[tuple[int, Table]]:
    if not os.path.isfile(path):
        return
    with open(path, "rb") as file:
        position = file.seek(max(start, 0))
        for line in file:
            try:
                yield position, dict(json.loads(line))
            except (ValueError, TypeError):
                pass  # the first line may be a part, and the last may be half written
            position += len(line)


def prompts(path: str, text: str, prompt_id: str, heard_at: int) -> Iterator[tuple[str, str]]:
    """The lines that record this prompt: each one's place, and "human", "headless" or "other".

    `heard_at` is the transcript's size when the prompt hook ran. An older line counts only in the same turn,
    so that a model cannot replay what the user once typed.
    """
    turn = None
    for position, row in _rows(path, heard_at - _LOOK_BACK):
        turn = row.get("promptId", turn)
        attached = row.get("attachment")
        is_queued = isinstance(attached, dict) and attached.get("type") == "queued_command"
        entry: Table = row["attachment"] if is_queued else row
        content = entry.get("prompt") if is_queued else row.get("type") == "user" and _content(row)
        is_current = turn == prompt_id or (is_queued and position >= heard_at)
        if content == text and is_current and not row.get("isSidechain"):
            yield f"{path}:{position}", _source(entry)


def _content(row: Table) -> object:
    message = row.get("message")
    content = message.get("content") if isinstance(message, dict) else None
    if isinstance(content, list):  # a prompt with a picture, or from a program
        return "".join(str(part.get("text", "")) for part in content if isinstance(part, dict))
    return content


def _source(entry: Table) -> str:
    origin = entry.get("origin")
    if entry.get("isMeta"):
        return "other"
    if isinstance(origin, dict):
        return "human" if origin.get("kind") == "human" else "other"
    return "headless" if entry.get("promptSource") == "sdk" else "other"


def typed_command(folder: str, session: str, command: str) -> str | None:
    """The place in the input history where the user has just typed `!command`. Only the keyboard adds to that file."""
    path = folder + "/history.jsonl"
    rows = [(at, row) for at, row in _rows(path, size(path) - 65536) if row.get("sessionId") == session]
    for position, row in rows[-1:]:
        typed, stamp = str(row.get("display")), row.get("timestamp")
        is_recent = isinstance(stamp, int | float) and abs(time.time() - stamp / 1000) < _JUST_TYPED
        if is_recent and typed.startswith("!") and typed[1:].strip() == command.strip():
            return f"{path}:{position}:{stamp}"
    return None
