"""Claude Code's shell prefix. It is given a tool's script, a user's `!command`, a hook or an MCP server."""

from __future__ import annotations

import os

from safe_exec.agents.clients import CLAUDE
from safe_exec.agents.script import Script
from safe_exec.errors import GuardError
from safe_exec.lean import TYPE_CHECKING, signal
from safe_exec.sandbox.foreground import IGNORED_BY_PYTHON, bash, is_nested

if TYPE_CHECKING:
    from safe_exec.cli.wrap import Wrapper
    from safe_exec.policy.model import Table


def main(arguments: list[str]) -> int:
    if len(arguments) != 1:
        raise GuardError("Claude Code's shell prefix takes one script")
    text = arguments[0]
    script = Script.parse(text)
    if script is None and os.environ.get("AI_AGENT", "").endswith("_harness"):
        # The user's own hook or MCP server. An agent that calls this launcher is running unseen code, so is contained.
        for number in IGNORED_BY_PYTHON:
            signal.signal(number, signal.SIG_DFL)
        os.execv("/bin/sh", ["/bin/sh", "-c", text])
    from safe_exec.cli.wrap import Wrapper

    zsh = script.zsh() if script else ""
    wrapper = Wrapper(CLAUDE, os.environ.get("CLAUDE_CODE_SESSION_ID", ""), [zsh or bash(), "-c", "--", text])
    if script is None or is_nested():
        return wrapper.run(script.command if script else text, None)
    decided = wrapper.claim(script.command) or _typed_by_the_user(wrapper, script.command)
    if decided and decided["as_is"] and (decided["permitted"] or not zsh):
        return wrapper.run_as_is(decided)
    return wrapper.run(script.command, decided, is_bash=not zsh)


def _typed_by_the_user(wrapper: Wrapper, command: str) -> Table | None:
    """A decision for the user's own `!command`, which is not the guard's to stop."""
    from safe_exec.agents.transcript import typed_command

    folder = CLAUDE.user_folder(wrapper.folders.home, wrapper.environment)
    place = typed_command(folder, wrapper.session.name, command)
    if not place or not wrapper.session.first_time(place):
        return None
    from safe_exec.state.audit import Audit

    project = (wrapper.session.record or {}).get("project")
    story = {"id": os.urandom(4).hex(), "session": wrapper.session.name, "agent": "user", "project": project}
    audit = Audit(wrapper.folders, os.environ)
    audit.conceal(command)
    audit.append(
        story | {"event": "decision", "cwd": wrapper.cwd, "command": command, "verdict": "allow", "effects": []}
    )
    return {"story": story, "as_is": True, "permitted": True}
