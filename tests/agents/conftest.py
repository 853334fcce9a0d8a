import json
import shlex
from pathlib import Path

import pytest
from support.machine import SAFE_EXEC


class Agent:
    """Stands in for a client: it sends the hook its events, and starts commands as the client would."""

    def __init__(self, machine, name):
        self.machine, self.name, self.session, self.calls = machine, name, "s1", 0
        self.transcript = machine.root / "transcript.jsonl"

    def send(self, event, env=None, **fields):
        payload = {"hook_event_name": event, "session_id": self.session, "cwd": str(self.machine.project)}
        payload |= {"transcript_path": str(self.transcript), **fields}
        done = self.machine.safe_exec("hook", self.name, stdin=json.dumps(payload), **(env or {}))
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout or "{}")

    def tool(self, tool, env=None, **arguments):
        self.calls += 1
        event = "BeforeTool" if self.name == "gemini" else "PreToolUse"
        return self.send(event, env, tool_name=tool, tool_input=arguments, tool_use_id=f"call{self.calls}")

    def reason(self, tool, env=None, **arguments):
        """Why the call is stopped; empty if it is not."""
        answer = self.tool(tool, env, **arguments)
        return answer.get("reason") or answer.get("hookSpecificOutput", {}).get("permissionDecisionReason", "")

    def say(self, prompt, prompt_id="p1", **fields):
        event = "BeforeAgent" if self.name == "gemini" else "UserPromptSubmit"
        return self.send(event, prompt=prompt, prompt_id=prompt_id, **fields)

    def note(self, **row):
        with self.transcript.open("a") as file:
            file.write(json.dumps(row) + "\n")

    def script(self, command):
        word = "'" + command.replace("'", "'\"'\"'") + "'"
        preamble = "source /nowhere/snapshot-bash-1.sh 2>/dev/null || true && eval 'true'"
        return f"{preamble} && eval {word} < /dev/null && pwd -P >| {shlex.quote(f'{self.machine.project}/build/cwd')}"

    def through_prefix(self, text, **env):
        prefix = Path(self.machine.home, ".local/share/safe-exec/bin/safe-exec-prefix")
        if not prefix.exists():
            assert self.machine.run(SAFE_EXEC, "install", "claude").returncode == 0
        return self.machine.run(prefix, text, **{"CLAUDE_CODE_SESSION_ID": self.session} | env)


@pytest.fixture
def agent(machine):
    return lambda name: Agent(machine, name)


@pytest.fixture
def claude(agent):
    return agent("claude")
