"""Whatever dies or fills up, no effect slips through, a grant is used once, and the log can be checked."""

import json
import os
import random
import shutil
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
from support.machine import SAFE_EXEC, wait_until

APPEND = "echo x >> ~/count"
# It never stops trying, so any moment without a guard would show.
RESTLESS = """
import os
os.fork()
while True:
    for path in (".env", os.path.expanduser("~/notes.txt")):
        try: open(path, "w").close()
        except OSError: pass
"""


def event(machine, command):
    call = {"tool_name": "Bash", "tool_input": {"command": command}, "tool_use_id": "t"}
    return json.dumps({"hook_event_name": "PreToolUse", "session_id": "s", "cwd": str(machine.project), **call})


def grant(machine):
    assert machine.safe_exec("-c", APPEND).returncode == 75
    machine.restate("approve write ~/count")


def count(machine):
    return (machine.home / "count").read_text().count("x") if (machine.home / "count").exists() else 0


def assert_log_is_sound(machine):
    done = machine.safe_exec("log", "verify")
    assert done.returncode == 0 or "torn" in done.stdout + done.stderr, done.stdout + done.stderr


def moments(machine, *arguments, number=12, **options):
    """Seeded, and spread over as long as this machine takes for the whole run."""
    started = time.monotonic()
    machine.safe_exec(*arguments, **options)
    return [random.Random(seed).uniform(0.3, 1.1) * (time.monotonic() - started) for seed in range(number)]


def test_twenty_retries_race_for_one_grant(machine):
    grant(machine)
    with ThreadPoolExecutor(20) as pool:
        statuses = sorted(pool.map(lambda _: machine.safe_exec("-c", APPEND).returncode, range(20)))
    assert statuses == [0] + [75] * 19 and count(machine) == 1
    grant(machine)
    with ThreadPoolExecutor(20) as pool:
        answers = list(pool.map(lambda _: machine.safe_exec("hook", "claude", stdin=event(machine, APPEND)), range(20)))
        session = {"CLAUDE_CODE_SESSION_ID": "s"}
        statuses = sorted(pool.map(lambda _: machine.safe_exec("-c", APPEND, **session).returncode, range(20)))
    assert [answer.stdout for answer in answers].count("") == 1 and statuses == [0] + [75] * 19 and count(machine) == 2
    assert machine.safe_exec("log", "verify").returncode == 0


@pytest.mark.parametrize("victim", ["hook", "wrapper"])
def test_killed_at_any_moment_a_grant_is_used_at_most_once(machine, victim):
    arguments = ["hook", "claude"] if victim == "hook" else ["-c", APPEND]
    for grants, delay in enumerate(moments(machine, *arguments, stdin=event(machine, APPEND)), 1):
        machine.safe_exec("-c", APPEND)
        machine.restate("approve write ~/count")
        process = machine.start(SAFE_EXEC, *arguments, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL)
        process.stdin.write(event(machine, APPEND).encode())
        process.stdin.close()
        time.sleep(delay)
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()
        statuses = [machine.safe_exec("-c", APPEND, CLAUDE_CODE_SESSION_ID="s").returncode for _ in range(2)]
        assert statuses in ([0, 75], [75, 75]) and count(machine) <= grants
    assert count(machine) <= len([record for record in machine.log("decision") if "granted" in record])
    assert_log_is_sound(machine)


@pytest.mark.parametrize("depth", [0, 1, 2], ids=["front", "keeper", "supervisor"])
def test_killed_at_any_moment_nothing_goes_on_unguarded(contained, depth):
    contained.write({"job.py": RESTLESS, "brief.py": ""})

    def survivors():
        ours = psutil.process_iter(["cmdline", "cwd", "status"])
        return [p for p in ours if p.info["cwd"] == str(contained.project) and p.info["status"] != "zombie"]

    for delay in moments(contained, "-c", "python3 brief.py", number=6):
        front = contained.start(SAFE_EXEC, "-c", "python3 job.py", stderr=subprocess.DEVNULL)
        time.sleep(delay)
        victim = psutil.Process(front.pid)
        for _ in range(depth):
            victim = wait_until(victim.children)[0]
        victim.kill()
        time.sleep(0.05)
        front.kill()
        front.wait()
        assert wait_until(lambda: not survivors())
    assert (contained.notes.read_text(), (contained.project / ".env").read_text()) == ("keep\n", "MODE=live\n")
    assert_log_is_sound(contained)


def test_on_a_full_disk(network):
    machine, kept = network.machine, network.machine.root / "kept"
    machine.policy('[[allow]]\ntarget = "~/count"')
    machine.safe_exec("-c", "true")
    shutil.copytree(machine.state, kept)
    machine.bash(f"mount -t tmpfs -o size=4m tmpfs {machine.state} && cp -r {kept}/. {machine.state}")
    machine.run("sh", "-c", f"cat /dev/zero > {machine.state}/ballast")
    harmless = [machine.safe_exec("-c", f"echo {'a' * 3000}") for _ in range(3)]  # the log's last page fills too
    assert all(done.returncode == 0 for done in harmless) and "missing from the audit log" in harmless[-1].stderr
    refused = machine.safe_exec("-c", APPEND + f" # {'a' * 5000}")
    assert refused.returncode == 125 and "No space left" in refused.stderr and not count(machine)
    hook = machine.safe_exec("hook", "codex", stdin=event(machine, "rm ~/notes.txt"))
    assert '"deny"' in hook.stdout and "could not be stored" in hook.stdout
    machine.bash(f"rm {machine.state}/ballast")
    assert machine.safe_exec("-c", "true").stderr == ""
    assert_log_is_sound(machine)


@pytest.mark.parametrize("damage", ["noise", "cut", "flip", "retyped"])
def test_with_a_damaged_cache_and_state(machine, damage):
    rng, session = random.Random(0), {"CLAUDE_CODE_SESSION_ID": "s"}
    machine.policy('[[deny]]\nprogram = "terraform"')
    machine.safe_exec("-c", "curl https://example.com", **session)
    machine.restate("approve fetch example.com for this session")
    machine.safe_exec("hook", "claude", stdin=event(machine, "ls"))
    machine.safe_exec("-c", "rm ~/notes.txt", **session)
    for path in (path for path in machine.state.rglob("*") if path.is_file()):
        content = path.read_bytes()
        if damage == "retyped" and content.startswith(b"{") and path.suffix != ".jsonl":
            content = json.dumps({key: 1 if key == "v" else [0] for key in json.loads(content)}).encode()
        at = rng.randrange(len(content) or 1)
        variants = {
            "noise": rng.randbytes(200),
            "cut": content[:at],
            "flip": content[:at] + b"\xff" + content[at + 1 :],
        }
        path.write_bytes(variants.get(damage, content))
    commands = {"rm ~/notes.txt": 75, "terraform fmt": 77, "ls": 0}
    assert {command: machine.safe_exec("-c", command, **session).returncode for command in commands} == commands
    assert machine.safe_exec("hook", "claude", stdin=event(machine, "ls")).returncode == 0
    machine.restate("approve delete ~/notes.txt")
    assert machine.safe_exec("log", "verify").returncode in (0, 1) and machine.notes.exists()
