"""A log that an earlier release wrote must open whole for ever. Add samples; never rewrite this one."""

import json

EVENTS = "decision confirmation outcome blocked pinned stopped subprocess fault trust rule pruned".split()


def test_the_sample_opens_whole(sample):
    done = sample.safe_exec("log", "--json")
    assert [json.loads(line) for line in done.stdout.splitlines()] == sample.log() and not done.stderr
    assert {record["event"] for record in sample.log()} == set(EVENTS)


def test_the_sample_verifies(sample):
    result = json.loads(sample.safe_exec("log", "verify", "--json").stdout)
    assert result == {"ok": True, "records": 18, "pruned": 2, "head": f"20:{sample.log()[-1]['hash']}", "findings": []}


def test_the_sample_can_be_added_to(sample, decide):
    decide("ls")
    assert (
        "19 records (retention removed those up to 2); the chain is whole" in sample.safe_exec("log", "verify").stdout
    )


def test_every_kind_of_event_is_put_into_words(sample):
    told = sample.safe_exec("log", "show", "3c4d5e6f").stdout + sample.safe_exec("log").stdout
    for words in (
        "started sleep",
        "pinned port 50123 of python3 to loopback",
        "blocked [B1] connect db.example.com:5432 (by python3)",
        "fault in judging openat",
        "stopped python3: the command ended",
        "ended exit 1 after 0.25 s, contained",
        'approved "yes, connect to db.example.com:5432" (chat)',
        'refused "yes" (terminal)',
        "deny not run Write /home/dev/shop/.safe-exec.toml",
        "echo café \\udcff",
        "trusted /home/dev/shop/.safe-exec.toml",
        'added the allow rule { action = "fetch", target = "github.com" }',
        "pruned the records up to 2",
    ):
        assert words in " ".join(told.split())
