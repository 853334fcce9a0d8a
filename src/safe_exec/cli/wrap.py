"""`safe-exec -c` inside an agent, whose hook has usually decided already."""

from __future__ import annotations

import os
import time

from safe_exec.agents import handover
from safe_exec.agents.clients import CLIENTS, CODEX, Client
from safe_exec.agents.environment import believed
from safe_exec.agents.script import Script
from safe_exec.cli import WRAPPED_BY, working_folder
from safe_exec.lean import TYPE_CHECKING
from safe_exec.policy.folders import Folders
from safe_exec.sandbox.foreground import as_our_own, bash, is_nested, outcome_record, run_directly
from safe_exec.state.audit import Audit
from safe_exec.state.sessions import Session

if TYPE_CHECKING:
    from safe_exec.guard import Assessment
    from safe_exec.policy.model import Table


def main(arguments: list[str]) -> int:
    text = arguments[1]
    for variable, name in WRAPPED_BY.items() if not is_nested() else ():
        if os.environ.get(variable):
            wrapper = Wrapper(CLIENTS[name], os.environ[variable], [bash(), "-c", "--", text])
            # Anyone can call this, so the whole of what looks like Claude Code's script is judged.
            script = Script.parse(text) if name == "claude" else None
            if decided := wrapper.claim(script.command if script else text):
                return wrapper.run_as_is(decided) if decided["as_is"] and not script else wrapper.run(text, decided)
    from safe_exec.cli import run

    return run.main(arguments)


class Wrapper:
    def __init__(self, client: Client, session: str, argv: list[str]) -> None:
        self.client, self.argv, self.cwd = client, argv, working_folder()
        self.environment = believed(client, self.cwd)
        self.folders = Folders.of(self.environment)
        self.session = Session(self.folders, session)

    def claim(self, command: str) -> Table | None:
        call = os.environ.get("CODEX_TOOL_CALL_ID", "") if self.client is CODEX else ""
        return handover.claim(self.session, command, self.cwd, call)

    def run_as_is(self, decided: Table) -> int:
        """Most commands end here, without the cost of loading the analysis again."""
        started, audit = time.monotonic(), Audit(self.folders, os.environ)
        status = run_directly(self.argv, os.environ)
        if decided.get("is_sealed_off"):
            from safe_exec.agents.relay import RelayedAudit

            audit = RelayedAudit(decided["relay"])
        try:
            audit.append(decided["story"] | outcome_record(status, started))
        except OSError:
            pass  # the decision is on record, and the next hook will report a broken log
        return as_our_own(status)

    def run(self, command: str, decided: Table | None, is_bash: bool = True) -> int:
        """Apply the hook's decision, once. With none, or if it no longer fits, judge the command here."""
        from safe_exec.agents.hook import guard_for
        from safe_exec.agents.tool_call import authorise
        from safe_exec.cli.run import see_through
        from safe_exec.guard import Purpose

        guard, unused = guard_for(self.client, self.session.name, self.cwd), [decided] if decided else []
        if decided and decided.get("is_sealed_off"):
            from safe_exec.agents.relay import divert

            divert(guard, decided["relay"])

        def assess() -> Assessment:
            assessment = guard.assess(command, Purpose(decided["intent"] if decided else ""))
            assessment.findings.writes |= not is_bash  # another shell may read it in another way
            return assessment

        def decide() -> Assessment:
            applied = handover.apply(unused.pop(), guard, assess) if unused else None
            return applied or authorise(guard, assess(), assess)

        return see_through(guard, decide, self.argv, may_prompt=False)
