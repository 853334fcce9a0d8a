"""The one writer of the audit log: versioned JSON lines, each sealed with the hash of the one before."""

from __future__ import annotations

import fcntl
import os
import time

from safe_exec.lean import TYPE_CHECKING, NamedTuple, digest, from_json, to_json
from safe_exec.state.redaction import redact, secret_values, secrets_in

if TYPE_CHECKING:
    from collections.abc import Mapping

    from safe_exec.policy.folders import Folders
    from safe_exec.policy.model import Table

VERSION = 1
GENESIS = "0" * 64
SEGMENT_SIZE = 16 << 20
_MAX_TEXT = 100_000
_SEAL = b',"hash":"'
_SEAL_LENGTH = len(_SEAL) + 64 + 2
_HEAD_LENGTH = 160
_NOT_FREE_TEXT = frozenset("event id request verdict tier level category action scope".split())


class Head(NamedTuple):
    """The end of the chain. It is stored beside the log, so that a cut-off tail shows."""

    seq: int = 0
    hash: str = GENESIS
    segment: int = 1  # named after its first record
    size: int = 0

    @staticmethod
    def parse(content: bytes) -> Head | None:
        try:
            stored = from_json(content)
            return Head(int(stored["seq"]), str(stored["hash"]), int(stored["segment"]), int(stored["size"]))
        except (ValueError, KeyError, TypeError):
            return None


def segment_path(folder: str, first: int) -> str:
    return f"{folder}/{first:012}.jsonl"


def segments(folder: str) -> list[int]:
    names = os.listdir(folder) if os.path.isdir(folder) else []
    return sorted(int(name[:-6]) for name in names if name.endswith(".jsonl") and name[:-6].isdecimal())


def unseal(line: bytes) -> Table | None:
    """The record on this line, if it is whole and its hash fits its content."""
    body, seal = line[:-_SEAL_LENGTH], line[-_SEAL_LENGTH:]
    if seal != _SEAL + digest(body).encode() + b'"}':
        return None
    record: Table = from_json(line)
    return record


class Audit:
    def __init__(self, folders: Folders, environment: Mapping[str, str]) -> None:
        self._folders, self._secrets = folders, secret_values(environment)

    def conceal(self, command: str) -> None:
        """Hide this command's secrets wherever they turn up."""
        self._secrets += secrets_in(command[:_MAX_TEXT])

    def append(self, record: Table) -> None:
        """Raises OSError if the record is not safely written."""
        fields = self._redacted(record)
        folder = self._folders.make("audit")
        lock = os.open(folder + "/head.json", os.O_RDWR | os.O_CREAT, 0o600)
        try:
            fcntl.flock(lock, fcntl.LOCK_EX)
            head = _append(folder, Head.parse(os.read(lock, _HEAD_LENGTH)), fields)
            os.pwrite(lock, to_json({"v": VERSION, **head._asdict()}).ljust(_HEAD_LENGTH).encode(), 0)
        finally:
            os.close(lock)

    def _redacted(self, record: Table) -> Table:
        def clean(key: str, value: object) -> object:
            if isinstance(value, str) and key not in _NOT_FREE_TEXT:
                return redact(value[:_MAX_TEXT], self._secrets) + "[cut]" * (len(value) > _MAX_TEXT)
            if isinstance(value, list):
                return [clean(key, item) for item in value[:500]]
            return self._redacted(value) if isinstance(value, dict) else value

        return {key: clean(key, value) for key, value in record.items() if value not in ("", None)}


def _append(folder: str, head: Head | None, fields: Table) -> Head:
    head = head or Head(segment=max(segments(folder), default=1))
    head, torn = _caught_up(folder, head)
    if head.size >= SEGMENT_SIZE and not torn and head.seq >= head.segment:
        head, torn = _caught_up(folder, head._replace(segment=head.seq + 1, size=0))
    now = time.time()
    stamp = time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(now)) + f".{int(now % 1 * 1000):03}Z"
    record = {"v": VERSION, "seq": head.seq + 1, "time": stamp, **fields, "prev": head.hash}
    body = to_json(record).encode()[:-1]
    seal = digest(body)
    line = b"\n" * torn + body + _SEAL + seal.encode() + b'"}\n'
    with open(os.open(segment_path(folder, head.segment), os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600), "ab") as file:
        file.write(line)
    return Head(head.seq + 1, seal, head.segment, head.size + len(line))


def _caught_up(folder: str, head: Head) -> tuple[Head, bool]:
    """Take in what a writer that died before updating the head left. Also: whether it tore a line."""
    path = segment_path(folder, head.segment)
    size = os.path.getsize(path) if os.path.exists(path) else 0
    if size in (head.size, 0):
        return head._replace(size=size), False
    with open(path, "rb") as file:
        file.seek(min(head.size, size - 1))
        for line in file:
            if (record := unseal(line.rstrip(b"\n"))) and record["seq"] > head.seq:
                head = head._replace(seq=record["seq"], hash=record["hash"])
        return head._replace(size=size), not line.endswith(b"\n")
