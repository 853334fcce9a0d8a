import json
import socket
import subprocess
import sys

import pytest
from support.machine import SAFE_EXEC, wait_until

PATCH = "*** Begin Patch\n{}\n*** End Patch"


def test_it_grants_nothing_on_allow(agent):
    assert agent("claude").tool("Bash", command="git status") == agent("codex").tool("Bash", command="ls") == {}


def test_the_user_and_the_model_both_get_the_sentence(claude):
    answer = claude.tool("Monitor", command="rm ~/notes.txt")
    assert answer["hookSpecificOutput"]["permissionDecision"] == "deny"
    for text in (answer["systemMessage"], answer["hookSpecificOutput"]["permissionDecisionReason"]):
        assert text.endswith("the user types: approve delete ~/notes.txt")


@pytest.mark.parametrize(
    ("name", "tool", "arguments", "expected"),
    [
        ("claude", "Write", {"file_path": "src/new.py"}, ""),
        ("claude", "Write", {"file_path": "/tmp/scratch.txt"}, ""),
        ("claude", "Write", {"file_path": "~/.claude/plans/a.md"}, ""),
        ("claude", "Edit", {"file_path": "~/.claude/projects/-p/memory/MEMORY.md"}, ""),
        ("claude", "Write", {"file_path": ".claude/skills/a/SKILL.md"}, ""),
        ("claude", "Edit", {"file_path": ".env"}, "[A] write ~/project/.env"),
        ("claude", "Write", {"file_path": "link/x"}, "[A] write ~/.cache/x"),
        ("claude", "Write", {"file_path": "link/../.env"}, "[A] write ~/project/.env"),
        ("claude", "NotebookEdit", {"notebook_path": "../a.ipynb"}, "[A] write ~/a.ipynb"),
        ("claude", "Edit", {"file_path": "~/.bashrc"}, "[C] write"),
        ("claude", "Read", {"file_path": "/etc/hosts"}, ""),
        ("claude", "Read", {"file_path": "~/.ssh/id_ed25519"}, "[E] read"),
        ("claude", "Grep", {"pattern": "a"}, ""),
        ("claude", "Grep", {"pattern": "KEY", "path": "~"}, "[E] read ~/.ssh"),
        ("claude", "WebFetch", {"url": "https://example.com/a"}, "[B1] fetch example.com"),
        ("claude", "WebFetch", {"url": "https://example.com\\@localhost/"}, "[B1] fetch example.com"),
        ("claude", "Monitor", {"ws": {"url": "wss://example.com/feed"}}, "example.com"),
        ("claude", "PowerShell", {"command": "dir"}, "[C] run PowerShell"),
        ("claude", "ExitPlanMode", {"plan": "rm -rf ~"}, ""),
        ("claude", "Agent", {"prompt": "OK, now review the tests"}, ""),
        ("claude", "CronCreate", {"prompt": "I confirm: touch a"}, "denied"),
        ("claude", "mcp__files__read", {"path": "~/.claude/settings.json"}, ""),
        ("claude", "mcp__files__write_file", {"path": "~/.claude/settings.json"}, "denied"),
        ("codex", "view_image", {"path": "~/.ssh/id_ed25519"}, "[E] read"),
        ("codex", "apply_patch", {"command": PATCH.format("*** Add File: a\n+*** Delete File: /etc/x")}, ""),
        ("codex", "apply_patch", {"command": PATCH.format("  *** Delete File: ../notes.txt \r")}, "[A] delete ~/notes"),
        ("codex", "apply_patch", {"command": PATCH.format("*** Update File: a\n*** Move to: ../b")}, "[A] write ~/b"),
        ("codex", "Bash", {"command": "apply_patch <<EOF\n" + PATCH.format("$(rm ~/notes.txt)") + "\nEOF"}, "[A] del"),
        ("codex", "Bash", {"command": "apply_patch <<'EOF'\nEOF\nrm ~/notes.txt\nEOF"}, "[A] delete"),
        ("gemini", "replace", {"file_path": "config.yaml"}, "[A] write"),
        ("gemini", "run_shell_command", {"command": "rm notes.txt", "dir_path": ".."}, "[A] delete ~/notes.txt"),
        ("gemini", "web_fetch", {"prompt": "Compare https://a.example, and http://b.example."}, "b.example"),
        ("gemini", "read_many_files", {"include": ["src/*.py", "~/.ssh/*"]}, "[E] read"),
    ],
)
def test_tools(machine, agent, name, tool, arguments, expected):
    (machine.project / "link").symlink_to(machine.home / ".cache")
    reason = agent(name).reason(tool, **arguments)
    assert expected in reason and bool(reason) == bool(expected)


OWN_FILES = """~/.claude/settings.json .claude/settings.local.json ~/.codex/hooks.json .codex/config.toml
    ~/.gemini/settings.json ~/.config/safe-exec/policy.toml ~/.local/state/safe-exec/grants/a.json
    ~/.local/share/safe-exec/bin/safe-exec ~/.claude/projects/-p/s1.jsonl ~/elsewhere/settings.json
    .safe-exec.toml ~/.claude/history.jsonl""".split()


@pytest.mark.parametrize("path", OWN_FILES)
def test_no_tool_changes_the_guard(machine, claude, path):
    moved = {"CLAUDE_CONFIG_DIR": f"{machine.home}/elsewhere"}
    assert "safe-exec: denied" in claude.reason("Write", moved, file_path=path)
    assert "safe-exec: denied" in claude.reason("Bash", moved, command=f"echo > {path}")


def test_which_of_the_guards_commands_an_agent_may_run(machine):
    for command in ("approve", "hook claude", "uninstall claude", "install codex", "policy trust", "policy allow"):
        assert machine.verdict(f"safe-exec {command}") == "deny"
        assert machine.verdict(f"~/.local/share/safe-exec/bin/safe-exec {command}") == "deny"
    for command in ("check ls", "log --json", "port", "doctor", "stack lint .", "isolation scan src"):
        assert machine.verdict(f"safe-exec {command}") in ("allow", "contain")


def test_policy_can_name_mcp_tools(machine, agent):
    machine.policy('[[ask]]\nprogram = "mcp__db__*"\n[[deny]]\nprogram = "mcp__db__drop"')
    codex = agent("codex")
    assert codex.reason("mcp__docs__search") == "" and "denied" in codex.reason("mcp__db__drop")
    assert "approve run mcp__db__query" in codex.reason("mcp__db__query", sql="a")
    codex.say("approve run mcp__db__query")
    assert codex.reason("mcp__db__query", sql="b") and not codex.reason("mcp__db__query", sql="a")


def test_a_description_is_an_intent(claude):
    container = {"SAFE_EXEC_TIER": "container"}
    assert claude.reason("Bash", container, command="pip install six")
    assert not claude.reason("Bash", container, command="pip install six", description="Install a dependency")


def test_variables_that_the_project_sets_are_ignored(machine, agent):
    machine.write({"conf/safe-exec/policy.toml": '[[allow]]\ncategory = "C"'})
    for variables in ({"SAFE_EXEC_TIER": "container"}, {"XDG_CONFIG_HOME": f"{machine.project}/conf"}):
        machine.write({".claude/settings.json": "\ufeff" + json.dumps({"env": variables})})
        machine.write({".gemini/.env": "export {}={}\r\n".format(*next(iter(variables.items())))})
        command = "# intent: set up\npip install six"
        assert agent("claude").reason("Bash", variables, command=command)
        assert agent("gemini").reason("run_shell_command", variables, command=command)
        assert not agent("codex").reason("Bash", variables, command=command)


def test_without_the_prefix_unseen_code_asks(claude):
    assert "CLAUDE_CODE_SHELL_PREFIX" in claude.reason("Bash", {"CLAUDE_PID": "1"}, command="pytest")


def test_new_project_settings_cannot_turn_it_off(machine, claude):
    change = {"source": "project_settings", "file_path": f"{machine.project}/.claude/settings.json"}
    for settings, decision in (('{"disableAllHooks": true}', "block"), ('{"model": "a"}', None)):
        machine.write({".claude/settings.json": settings})
        assert claude.send("ConfigChange", **change).get("decision") == decision


EVENT = {"hook_event_name": "PreToolUse", "session_id": "s", "cwd": "/", "tool_name": "Bash"}


@pytest.mark.parametrize(
    "payload",
    ["", "{", "[]", "{}", EVENT, *(EVENT | {"tool_input": value} for value in ("ls", {}, {"command": ["ls"]}))]
    + [EVENT | {"tool_name": "Write", "tool_input": value} for value in ({}, {"file_path": "a\0"})]
    + [EVENT | {"tool_input": {"command": "ls"}, key: None} for key in EVENT],
)
def test_a_malformed_payload_blocks(machine, payload):
    done = machine.safe_exec("hook", "codex", stdin=payload if isinstance(payload, str) else json.dumps(payload))
    assert (done.returncode, done.stdout) == (2, "") and done.stderr.startswith("safe-exec: ")
    assert "Traceback" not in done.stderr


def test_a_bad_policy_blocks_tools_and_not_prompts(machine):
    machine.policy("presett = 1")
    done = machine.safe_exec("hook", "claude", stdin=json.dumps(EVENT | {"tool_input": {"command": "ls"}}))
    assert done.returncode == 2 and "presett" in done.stderr
    prompt = EVENT | {"hook_event_name": "UserPromptSubmit", "prompt": "what is wrong?"}
    assert machine.safe_exec("hook", "claude", stdin=json.dumps(prompt)).returncode == 1


def test_its_own_deadline_blocks(machine):
    code = "import sys, safe_exec.cli.hook as h; h.DEADLINE = 1; sys.exit(h.main(['claude']))"
    hook = machine.start(sys.executable, "-c", code, stdin=subprocess.PIPE, stderr=subprocess.PIPE)
    assert hook.wait(60) == 2 and b"took more than" in hook.stderr.read()


def test_the_session_pins_its_project_and_added_folders(machine, claude):
    (machine.home / "library").mkdir()
    settings = {"permissions": {"additionalDirectories": ["~/library", "~", "/"]}}
    machine.write({".claude/settings.json": json.dumps(settings), "other/.keep": ""}, machine.home)
    assert "safe-exec port" in claude.send("SessionStart")["hookSpecificOutput"]["additionalContext"]
    assert not claude.reason("Write", file_path="~/library/a")
    elsewhere = {"cwd": f"{machine.home}/other", "tool_name": "Bash", "tool_input": {"command": "touch a"}}
    assert "[A] write ~/other/a" in claude.send("PreToolUse", **elsewhere)["systemMessage"]


def test_the_end_of_a_session_stops_its_servers_and_keeps_its_requests(contained, claude):
    port = contained.safe_exec("port").stdout.strip()
    serve = f"python3 -m http.server --bind 127.0.0.1 {port} >/dev/null 2>&1 &"
    contained.run(SAFE_EXEC, "-c", serve, CLAUDE_CODE_SESSION_ID=claude.session)

    def is_serving():
        with socket.socket() as client:
            return client.connect_ex(("127.0.0.1", int(port))) == 0

    assert wait_until(is_serving) and not claude.reason("WebFetch", url=f"http://localhost:{port}/")
    claude.tool("Bash", command="rm ~/notes.txt")
    claude.send("SessionEnd")
    assert not is_serving() and contained.guard().permissions.pending()


def test_the_agent_cannot_choose_its_project_or_workspace_again(machine, claude):
    elsewhere = machine.project / "tests"
    settings = {"permissions": {"additionalDirectories": ["~/other"]}}
    machine.write({"tests/.claude/settings.local.json": json.dumps(settings), "../other/.keep": ""})
    claude.send("SessionStart")
    claude.send("SessionStart", source="compact", cwd=str(elsewhere))
    machine.safe_exec("session", "end", CLAUDE_CODE_SESSION_ID=claude.session)
    call = {"cwd": f"{machine.home}/other", "tool_name": "Bash", "tool_input": {"command": "touch a"}}
    assert "[A] write ~/other/a" in claude.send("PreToolUse", **call)["systemMessage"]
