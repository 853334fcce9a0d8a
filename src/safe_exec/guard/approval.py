"""Turns the user's words into a grant."""

from __future__ import annotations

from safe_exec.lean import TYPE_CHECKING
from safe_exec.state import events, restatement
from safe_exec.state.permissions import Permissions

if TYPE_CHECKING:
    from safe_exec.policy.folders import Folders
    from safe_exec.state.audit import Audit
    from safe_exec.state.permissions import Request


def confirm(
    text: str, requests: list[Request], folders: Folders, audit: Audit, channel: str, seconds: int = 0
) -> restatement.Answer:
    """The caller vouches that a human typed the text. It is logged before it grants anything."""
    answer = restatement.read(text, requests, folders.home)
    lasts = f"{seconds}s" if seconds else "session" if answer.for_session else "once"
    record(audit, answer.request or requests[0], text, channel, accepted=answer.request is not None, lasts=lasts)
    if answer.request:
        Permissions(folders).grant(answer.request, answer.for_session, seconds)
    return answer


def record(audit: Audit, request: Request, text: str, channel: str, **fields: object) -> None:
    audit.conceal(request.command)
    log = events.logger(audit, request=request.id, session=request.session, project=request.project)
    effects = [effect.as_json() for effect in request.effects]
    log.info("confirmation", command=request.command, restatement=text, channel=channel, effects=effects, **fields)
