import json
import random

import pytest

from safe_exec.lean import digest
from safe_exec.review.logs import Log
from safe_exec.review.verify import verify
from safe_exec.state import audit


@pytest.fixture
def path(machine):
    """The file of a log of ten records."""
    writer = machine.guard().audit
    for _ in range(10):
        writer.append({"event": "note", "command": "rm a"})
    return next(machine.state.glob("audit/*.jsonl"))


def findings(path):
    return [(f.kind, f.place and f.place.line, f.message) for f in verify(Log.at(str(path.parent))).findings]


def resealed(line):
    body = line.replace(b"rm a", b"ls a").rpartition(b',"hash"')[0]
    return body + b',"hash":"' + digest(body).encode() + b'"}\n'


@pytest.mark.parametrize(
    ("change", "kind", "line", "words"),
    [
        (lambda x: [*x[:4], x[4].replace(b"rm a", b"ls a"), *x[5:]], "edited", 5, "record 5 "),
        (lambda x: [*x[:9], x[9].replace(b'"seq":10', b'"seq":99')], "edited", 10, "record 10 "),
        (lambda x: [*x[:4], resealed(x[4]), *x[5:]], "edited", 6, "record 6 does not follow"),
        (lambda x: [*x[:9], resealed(x[9])], "edited", None, "record 10 is not the one"),
        (lambda x: x[:3] + x[4:], "removed", 4, "record 4 is"),
        (lambda x: x[2:], "removed", 1, "records 1 to 2"),
        (lambda x: [*x[:3], x[4], x[3], *x[5:]], "reordered", 5, "record 4 comes after record 5"),
        (lambda x: [x[9], *x[:9]], "reordered", 2, "record 1 comes after record 10"),
        (lambda x: [*x[:6], x[2], *x[6:]], "repeated", 7, "record 3 is"),
        (lambda x: x[:8], "truncated", 8, "records 9 to 10"),
        (lambda x: [], "truncated", None, "records 1 to 10"),
        (lambda x: [*x[:9], x[9][:50]], "truncated", 10, "record 10 is cut short"),
        (lambda x: [*x[:4], x[4][:50] + b"\n", *x[5:]], "truncated", 5, "record 5 is cut short"),
        (lambda x: [*x[:4], b'{"verdict": "allow"}\n', *x[4:]], "inserted", 5, "no part"),
        (lambda x: [*x[:4], x[4][:50] + b"\n", *x[4:]], "torn", 5, "never finished"),
        (lambda x: [*x[:4], resealed(x[4].replace(b'"v":1', b'"v":2')), *x[5:]], "unreadable", 5, "format"),
        (lambda x: [*x, x[4][:50]], "torn", 11, "never finished"),
    ],
)
def test_it_says_what_was_done_and_where(path, change, kind, line, words):
    path.write_bytes(b"".join(change(path.read_bytes().splitlines(keepends=True))))
    [found] = findings(path)
    assert found[:2] == (kind, line) and words in found[2]


def test_any_change_of_a_byte_or_of_the_lines_shows(path):
    whole, chance = path.read_bytes(), random.Random(5)
    lines = whole.splitlines(keepends=True)
    assert not findings(path)
    for _ in range(300):
        at = chance.randrange(len(whole) - 1)
        shuffled = b"".join(chance.choices(lines, k=chance.randrange(12)))
        for changed in (whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :], whole[:at], shuffled):
            path.write_bytes(changed)
            assert findings(path)


@pytest.mark.parametrize("head_too", [False, True])
def test_a_cut_off_end_still_shows_after_more_is_written(machine, path, head_too):
    path.write_bytes(b"".join(path.read_bytes().splitlines(keepends=True)[:7]))
    if head_too:
        (path.parent / "head.json").unlink()
        assert [found[:2] for found in findings(path)] == [("head", None)]
    machine.guard().audit.append({"event": "note"})
    assert [found[:2] for found in findings(path)] == [("head" if head_too else "removed", 8)]


def test_a_missing_file_shows(machine, path, monkeypatch):
    monkeypatch.setattr(audit, "SEGMENT_SIZE", 1)
    for _ in range(3):
        machine.guard().audit.append({"event": "note"})
    assert not findings(path)
    (path.parent / "000000000012.jsonl").unlink()
    assert findings(path) == [("removed", 1, "record 12 is missing before this line")]


def test_a_head_kept_elsewhere_shows_a_log_that_was_made_anew(machine, path):
    head = machine.safe_exec("log", "verify").stdout.splitlines()[-1]
    machine.safe_exec("-c", "true")
    assert machine.safe_exec("log", "verify", "--head", head).returncode == 0
    for file in path.parent.iterdir():
        file.unlink()
    for expected in ("no longer in the log", "was rewritten"):
        done = machine.safe_exec("log", "verify", "--head", head)
        assert done.returncode == 1 and expected in done.stdout
        for _ in range(10):
            machine.guard().audit.append({"event": "other"})
    assert machine.safe_exec("log", "verify").returncode == 0


def test_a_torn_record_is_a_finding_that_can_be_waived(machine, path):
    with path.open("ab") as file:
        file.write(b'{"v":1,"seq":11,"ti')
    machine.safe_exec("-c", "true")
    done = machine.safe_exec("log", "verify")
    assert done.returncode == 1 and "000000000001.jsonl:11: torn" in done.stdout
    result = json.loads(machine.safe_exec("log", "verify", "--allow-torn", "--json").stdout)
    assert (result["ok"], result["records"], result["findings"][0]["line"]) == (True, 12, 11)
    path.write_bytes(path.read_bytes().replace(b"rm a", b"ls a", 1))
    assert machine.safe_exec("log", "verify", "--allow-torn").returncode == 1


def test_a_ruined_log_is_not_listed_line_by_line(path):
    path.write_bytes(path.read_bytes() + b"{}\n" * 5000)
    assert [found[:2] for found in findings(path)] == [("edited", 11)]
