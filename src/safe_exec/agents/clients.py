"""What differs between the agent clients: names, files and the shapes of their answers."""

from __future__ import annotations

from safe_exec.lean import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from collections.abc import Mapping

    from safe_exec.policy.model import Table

PREFIX_VARIABLE = "CLAUDE_CODE_SHELL_PREFIX"


class Client(NamedTuple):
    name: str
    title: str
    home_variable: tuple[str, str]  # that moves its folder, and the folder's path below that
    files: tuple[str, ...]  # of hooks; a project may have each, and the user the first
    tool_event: str
    prompt_event: str
    other_events: tuple[str, ...] = ()

    @property
    def events(self) -> tuple[str, ...]:
        return self.tool_event, self.prompt_event, "SessionStart", "SessionEnd", *self.other_events

    def user_folder(self, home: str, environment: Mapping[str, str]) -> str:
        variable, below = self.home_variable
        return environment[variable] + below if environment.get(variable) else f"{home}/.{self.name}"

    def project_files(self, project: str) -> list[str]:
        return [f"{project}/.{self.name}/{name}" for name in self.files]

    def refusal(self, reason: str) -> Table:
        if self is GEMINI:
            return {"decision": "deny", "reason": reason}
        answer = {"hookEventName": self.tool_event, "permissionDecision": "deny", "permissionDecisionReason": reason}
        # Claude Code folds the reason away from the user, and Codex shows it.
        return {"systemMessage": reason if self is CLAUDE else reason.splitlines()[-1], "hookSpecificOutput": answer}

    def rewrite(self, arguments: Table) -> Table:
        if self is GEMINI:
            return {"hookSpecificOutput": {"hookEventName": self.tool_event, "tool_input": arguments}}
        # Codex ignores a rewrite that comes without `allow`. Its rules and its sandbox still apply.
        answer = {"hookEventName": self.tool_event, "permissionDecision": "allow", "updatedInput": arguments}
        return {"hookSpecificOutput": answer}


CLAUDE = Client(
    "claude",
    "Claude Code",
    ("CLAUDE_CONFIG_DIR", ""),
    ("settings.json", "settings.local.json"),
    "PreToolUse",
    "UserPromptSubmit",
    ("ConfigChange", "DirectoryAdded"),
)
CODEX = Client("codex", "Codex", ("CODEX_HOME", ""), ("hooks.json",), "PreToolUse", "UserPromptSubmit", ("Stop",))
GEMINI = Client(
    "gemini", "Gemini CLI", ("GEMINI_CLI_HOME", "/.gemini"), ("settings.json",), "BeforeTool", "BeforeAgent"
)
CLIENTS = {client.name: client for client in (CLAUDE, CODEX, GEMINI)}


def remark(event: str, for_model: str, for_user: str = "") -> Table:
    context = {"hookSpecificOutput": {"hookEventName": event, "additionalContext": for_model}}
    return context | {"systemMessage": for_user} if for_user else context
