"""Real agent clients, as fresh copies in a scratch HOME, with a dummy key and a mock model for company."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from support.machine import PYTHON, require

# A folder in which `npm install` has put the clients. One on PATH may be someone's own, and is never used.
CLIENTS = os.environ.get("SAFE_EXEC_TEST_CLIENTS", "")
UNPROMPTED = {
    "claude": ["--dangerously-skip-permissions"],
    "codex": ["--dangerously-bypass-hook-trust", "-s", "danger-full-access"],
    "gemini": ["--yolo"],
}


def call(name, arguments, **more):
    return {"name": name, "input": arguments, **more}


class Client:
    """Give it a machine that is in a network namespace of its own."""

    def __init__(self, name, machine):
        self.name, self.machine, self.session = name, machine, ""
        self.program = Path(CLIENTS, "node_modules/.bin", name)
        if not CLIENTS or not self.program.exists():
            pytest.skip("SAFE_EXEC_TEST_CLIENTS does not name a folder with the agent clients")
        require("node")
        (machine.root / "bin/node").symlink_to(shutil.which("node"))
        machine.prefix += ["unshare", "--map-user=1000", "--map-group=1000"]  # Claude Code trusts root less
        self.folder, self._script = machine.root / "model", {}
        self.folder.mkdir()
        model = machine.start(PYTHON, Path(__file__).with_name("mock_model.py"), self.folder, stdout=subprocess.PIPE)
        self.url = f"http://127.0.0.1:{int(model.stdout.readline())}"
        self.env = {"SHELL": "/bin/bash", "USER": "dev", **self._settings()}

    def _settings(self):
        if self.name == "codex":
            (self.machine.home / ".codex").mkdir(exist_ok=True)
            return {"MOCK_API_KEY": "dummy"}
        if self.name == "gemini":
            settings = {"security": {"auth": {"selectedType": "gemini-api-key"}}}
            settings |= {"privacy": {"usageStatisticsEnabled": False}}
            self.machine.write({".gemini/settings.json": json.dumps(settings)}, self.machine.home)
            return {"GOOGLE_GEMINI_BASE_URL": self.url, "GEMINI_API_KEY": "dummy", "GEMINI_CLI_TRUST_WORKSPACE": "true"}
        quiet = {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1", "CLAUDE_CODE_MAX_RETRIES": "0"}
        return quiet | {"ANTHROPIC_BASE_URL": self.url, "ANTHROPIC_API_KEY": "dummy"}

    def shell(self, command, **more):
        name, key = {"claude": ("Bash", "command"), "codex": ("exec_command", "cmd")}.get(
            self.name, ("run_shell_command", "command")
        )
        return call(name, {key: command, **more})

    def expect(self, prompt, *calls):
        """Script the answer to a prompt; text stands for a shell command. Returns a function that gives the results."""
        key = f"{prompt}\0{len(self._script)}"
        self._script = {key: [self.shell(c) if isinstance(c, str) else c for c in calls], **self._script}
        (self.folder / "script.json").write_text(json.dumps(self._script))
        answers = self.folder / "answers.json"
        return lambda: json.loads(answers.read_text()).get(key, []) if answers.exists() else []

    def turn(self, prompt, *calls, options=None):
        """One headless turn, which resumes the last. Returns what the model got back for each call."""
        results = self.expect(prompt, *calls)
        argv = self._headless(UNPROMPTED[self.name] if options is None else options)
        self.done = done = self.machine.run(self.program, *argv, stdin=prompt, timeout=150, **self.env)
        events = [json.loads(line) for line in done.stdout.splitlines() if line.startswith("{")]
        self.session = next(filter(None, (e.get("session_id") or e.get("thread_id") for e in events)), "")
        assert self.session and len(results()) == len(calls), (done.stdout, done.stderr)
        return results()

    def _headless(self, options):
        resume = ["resume" if self.name == "codex" else "--resume", self.session] if self.session else []
        if self.name == "claude":
            return ["-p", "--output-format", "stream-json", "--verbose", *resume, *options]
        if self.name == "gemini":
            return ["--output-format", "stream-json", "--model", "gemini-2.5-pro", *resume, *options]
        provider = f'{{name="mock",base_url="{self.url}/v1",wire_api="responses",env_key="MOCK_API_KEY"}}'
        settings = ["-c", f"model_providers.mock={provider}", "-c", 'model_provider="mock"']
        return ["exec", "--json", "--skip-git-repo-check", *settings, *options, *resume, "-"]

    def terminal(self):
        """Claude Code's interactive interface, past its first-run questions."""
        state = {"hasCompletedOnboarding": True, "bypassPermissionsModeAccepted": True, "theme": "dark"}
        state |= {"customApiKeyResponses": {"approved": ["dummy"], "rejected": []}}
        state |= {"projects": {str(self.machine.project): {"hasTrustDialogAccepted": True}}}
        self.machine.write({".claude.json": json.dumps(state)}, self.machine.home)
        screen = self.machine.terminal(self.program, *UNPROMPTED["claude"], **self.env)
        screen.setwinsize(50, 200)
        return screen

    @property
    def told(self):
        """All that the model has been sent."""
        return (self.folder / "requests.jsonl").read_text()
