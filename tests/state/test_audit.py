import hashlib
import json
import multiprocessing
import shutil

import pytest

from safe_exec.guard import Purpose
from safe_exec.state import audit

SECRET = "hunter2Secret99"


def assert_chained(lines):
    previous = "0" * 64
    for number, line in enumerate(lines, 1):
        record = json.loads(line)
        assert (record["v"], record["seq"], record["prev"]) == (1, number, previous)
        previous = hashlib.blake2b(line.rpartition(b',"hash"')[0], digest_size=32).hexdigest()
        assert record["hash"] == previous


def lines(machine):
    return [line for path in sorted(machine.state.glob("audit/*.jsonl")) for line in path.read_bytes().splitlines()]


def test_a_command_leaves_its_request_confirmation_and_outcome(machine):
    machine.safe_exec("--why", "stale", "-c", "rm ~/notes.txt")
    machine.restate("approve delete ~/notes.txt")
    machine.safe_exec("-c", "rm ~/notes.txt")
    asked, confirmed, allowed, outcome = machine.log()
    assert (asked["verdict"], asked["why"], allowed["verdict"]) == ("ask", "stale", "allow")
    assert (confirmed["restatement"], outcome["status"]) == ("approve delete ~/notes.txt", 0)
    assert asked["request"] == confirmed["request"] == allowed["request"] and allowed["id"] == outcome["id"]
    assert_chained(lines(machine))


def test_64_parallel_writers_lose_nothing_across_rotations(machine, monkeypatch):
    monkeypatch.setattr(audit, "SEGMENT_SIZE", 20_000)
    writer = machine.guard().audit

    def write(name):
        for count in range(10):
            writer.append({"event": "note", "mark": f"{name}-{count}"})

    processes = [multiprocessing.get_context("fork").Process(target=write, args=(name,)) for name in range(64)]
    for step in ("start", "join"):
        for process in processes:
            getattr(process, step)()
    assert len({record["mark"] for record in machine.log()}) == 640
    assert len(list(machine.state.glob("audit/*.jsonl"))) > 3
    assert_chained(lines(machine))


def test_a_writer_that_dies_costs_at_most_its_own_record(machine):
    writer, head = machine.guard().audit, machine.state / "audit/head.json"
    writer.append({"event": "note"})
    stale = head.read_bytes()
    writer.append({"event": "note"})
    head.write_bytes(stale)
    with next(machine.state.glob("audit/*.jsonl")).open("ab") as file:
        file.write(b'{"v":1,"seq":3,"ti')
    writer.append({"event": "note"})
    first, second, torn, third = lines(machine)
    assert torn == b'{"v":1,"seq":3,"ti'
    assert_chained([first, second, third])


@pytest.mark.parametrize(
    "command",
    [
        f"curl -H 'Authorization: Bearer {SECRET}' example.com",
        f"curl -su admin:{SECRET} example.com",
        f"curl 'https://example.com/?a=1&api_key={SECRET}'",
        f"""curl -d '{{"password": "{SECRET}"}}' example.com""",
        f"psql postgres://app:{SECRET}@db.example.com/shop",
        f"PGPASSWORD={SECRET} psql -c 'drop table a'",
        f"export AWS_SECRET_ACCESS_KEY='{SECRET}'",
        f"mysql -uroot -p{SECRET} shop",
        f"redis-cli -a {SECRET} flushall",
        f"deploy --token {SECRET}",
        f"echo {SECRET} | docker login --password-stdin",
        f"aws configure set aws_secret_access_key {SECRET}",
        f"psql -c \"ALTER USER a PASSWORD '{SECRET}'\"",
        f"echo ghp_{SECRET}{SECRET}",
        f"cat > a <<EOF\n-----BEGIN RSA PRIVATE KEY-----\n{SECRET}\n-----END RSA PRIVATE KEY-----\nEOF",
        f"TOKEN={SECRET}; pkill $TOKEN",
        "pkill $SHOP_TOKEN",
    ],
)
def test_secrets_never_reach_the_log(machine, command):
    guard = machine.guard(**{"SHOP_TOKEN": SECRET} if "SHOP_TOKEN" in command else {})
    guard.authorise(guard.assess(command, Purpose()))
    [line] = lines(machine)
    assert SECRET.lower().encode() not in line.lower()
    assert b"[redacted]" in line


def test_ordinary_text_is_logged_as_it_is(machine):
    command = "git log --author=dev -p src/token.py | grep -u password # keys: a, b"
    guard = machine.guard()
    guard.authorise(guard.assess(command, Purpose()))
    assert machine.log()[0]["command"] == command


def test_an_effect_does_not_run_unrecorded(machine):
    machine.policy('[[allow]]\ncategory = "A"')
    shutil.rmtree(machine.state / "audit", ignore_errors=True)
    (machine.state / "audit").touch()
    assert machine.safe_exec("-c", "rm ~/notes.txt").returncode == 125 and machine.notes.exists()
    done = machine.safe_exec("-c", "echo ran")
    assert done.stdout == "ran\n" and "missing from the audit log" in done.stderr
