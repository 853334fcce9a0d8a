"""Answers the event that comes before each tool call."""

from __future__ import annotations

import os

from safe_exec.agents import shell_tool
from safe_exec.agents.clients import CODEX, Client
from safe_exec.decision import ASK
from safe_exec.errors import GuardError
from safe_exec.guard import Purpose
from safe_exec.lean import TYPE_CHECKING
from safe_exec.state import records
from safe_exec.state.permissions import binding

if TYPE_CHECKING:
    from collections.abc import Callable

    from safe_exec.guard import Assessment, Guard
    from safe_exec.policy.model import Table

PROBE = "safe_exec_probe"  # marks an event from `doctor`, which is refused and not recorded


class ToolCall:
    def __init__(self, client: Client, guard: Guard, event: Table) -> None:
        tool, arguments = event.get("tool_name"), event.get("tool_input")
        if not tool or not isinstance(tool, str) or not isinstance(arguments, dict):
            raise GuardError("the event needs a tool_name and a tool_input")
        self.client, self.guard, self.event, self.tool, self.arguments = client, guard, event, tool, arguments
        self.id = str(event.get("tool_use_id"))

    def answer(self) -> Table:
        is_socket_monitor = "ws" in self.arguments and "command" not in self.arguments
        if self.tool in ("Bash", "run_shell_command") or (self.tool == "Monitor" and not is_socket_monitor):
            return self._shell()
        parent = self.event.get("parent_tool_use_id")
        if self.tool == "apply_patch" and parent and records.remove(self._patch_mark(str(parent))):
            return {}
        assessment = self._assess_tool(self.tool, self.arguments)
        is_of_note = assessment.effects or assessment.findings.writes or self.tool.startswith("mcp_")
        if is_of_note:  # a record for each file that is read would bury the rest
            assessment = authorise(self.guard, assessment, lambda: self._assess_tool(self.tool, self.arguments))
        return self._refusal(assessment) or {}

    def _shell(self) -> Table:
        client, guard, arguments = self.client, self.guard, self.arguments
        if self.tool == "run_shell_command":
            self._enter(str(arguments.get("dir_path") or "."))
        if client is CODEX and (patch := shell_tool.patch_in(str(arguments.get("command")))):
            return self._patch_command(*patch)
        assessment = shell_tool.assess(client, guard, arguments)
        if PROBE in self.event:
            return client.refusal(guard.explain(assessment))
        assessment = authorise(guard, assessment, lambda: shell_tool.assess(client, guard, arguments))
        return self._refusal(assessment) or shell_tool.let_through(client, guard, assessment, arguments, self.id)

    def _patch_command(self, folder: str, patch: str) -> Table:
        """Codex raises a second event for the patch itself, which must not need a second grant."""
        self._enter(folder)
        assessment = self.guard.authorise(self._assess_tool("apply_patch", {"command": patch}))
        if assessment.verdict < ASK and not assessment.unrecorded:
            self.guard.session.make("patches")
            records.save(self._patch_mark(self.id), {})
        return self._refusal(assessment) or {}

    def _patch_mark(self, call: str) -> str:
        return f"{self.guard.session.folder}/patches/{binding(call, self.guard.cwd)}"

    def _enter(self, folder: str) -> None:
        self.guard.cwd = os.path.normpath(os.path.join(self.guard.cwd, folder))

    def _assess_tool(self, tool: str, arguments: Table) -> Assessment:
        from safe_exec.agents.tools import examine

        command, findings = examine(self.guard, tool, arguments)
        assessment = self.guard.weigh(findings, command, Purpose())
        assessment.tool = tool
        return assessment

    def _refusal(self, assessment: Assessment) -> Table | None:
        return self.client.refusal(self.guard.explain(assessment)) if assessment.verdict >= ASK else None


def authorise(guard: Guard, assessment: Assessment, assess_again: Callable[[], Assessment]) -> Assessment:
    """As `Guard.authorise`, once any restatement in Claude Code's chat has been verified."""
    if records.listing(guard.session.folder + "/candidates"):
        from safe_exec.agents.chat import settle

        guard.remarks += settle(guard, binding(assessment.command, guard.cwd)[:8])
        assessment = assess_again()
    return guard.authorise(assessment)
