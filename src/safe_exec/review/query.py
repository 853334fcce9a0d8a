"""Chooses stories and records from one log or many."""

import heapq
import os
import re
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, timedelta
from operator import attrgetter

from safe_exec.host.places import within
from safe_exec.policy.durations import seconds
from safe_exec.review.logs import Log, Sieve
from safe_exec.review.records import Record
from safe_exec.review.stories import LONGEST_WAIT, Story, holding, stories

_TIME = re.compile(rb'"time": ?"([^"]*)')
_BY_TIME = attrgetter("time")
_POLL = 0.25


def moment(text: str, end_of_day: bool = False) -> datetime:
    """`2h` ago, a day, or a time. It is local unless it says otherwise."""
    word, today = text.strip().upper(), date.today()
    word = {"TODAY": str(today), "YESTERDAY": str(today - timedelta(1))}.get(word, word)
    try:
        if word[-1:] in "SMHD":
            return datetime.now(UTC) - timedelta(seconds=seconds(word))
        if re.fullmatch(r"\d\d?:\d\d(:\d\d)?", word):
            word = f"{today} {'0' * (word[1] == ':')}{word}"
        return (datetime.fromisoformat(word) + timedelta(end_of_day and len(word) <= 10)).astimezone()
    except (ValueError, OverflowError):
        raise ValueError(f"{text!r} is not a time such as 30m, 7d, today, 14:30 or 2026-03-01T14:30") from None


@dataclass(frozen=True)
class Query:
    """A story matches if it meets every field that is set."""

    session: str = ""
    project: str = ""  # a path, or a folder's name
    agent: str = ""
    labels: frozenset[str] = frozenset()
    categories: frozenset[str] = frozenset()
    text: str = ""
    since: datetime | None = None
    until: datetime | None = None

    def matches(self, story: Story) -> bool:
        lead = story.lead
        return (
            self.session in ("", lead.session)
            and (not self.agent or self.agent.lower() == lead.agent.lower())
            and (not self.project or self._is_project(lead.project))
            and (not self.labels or not self.labels.isdisjoint(story.labels))
            and (not self.categories or any(effect.category in self.categories for effect in story.effects))
            and (not (self.since or self.until) or any(map(self.spans, story.records)))
            and (not self.text or self.text.casefold() in _searchable(story))
        )

    def _is_project(self, project: str) -> bool:
        if self.project.startswith("/"):
            return bool(project) and (within(project, self.project) or within(self.project, project))
        return self.project.casefold() == os.path.basename(project).casefold()

    def spans(self, record: Record) -> bool:
        return (not self.since or self.since <= record.time) and (not self.until or record.time < self.until)

    def sieve(self) -> Sieve | None:
        """Spares parsing what cannot be part of a match."""
        if self.session:
            return holding(self.session)
        if self.since and self.since.year > 1970:
            earliest = (self.since - LONGEST_WAIT).astimezone(UTC).isoformat().encode()
            return lambda lines: max(_TIME.findall(lines), default=earliest) >= earliest
        return None


def _searchable(story: Story) -> str:
    texts = [story.id, *(f"{effect.action} {effect.target}" for effect in story.effects)]
    for record in story.records:
        texts += (record.command, record.intent, record.why, record.restatement, record.file, record.rule)
    return "\n".join(texts).casefold()


def matching_stories(logs: list[Log], query: Query) -> Iterator[Story]:
    """Newest first."""
    each = (filter(query.matches, stories(log.backwards(query.sieve()))) for log in logs)
    return heapq.merge(*each, key=_BY_TIME, reverse=True)


def matching_records(logs: list[Log], query: Query) -> Iterator[Record]:
    """Oldest first. The times apply to each record, so that exports of adjoining spans hold every record once."""

    def chosen(log: Log) -> Iterator[Record]:
        if replace(query, since=None, until=None) == Query():
            return log.forwards(query.sieve())
        lines = {hash(record.line) for story in matching_stories([log], query) for record in story.records}
        return log.forwards(lambda line: hash(line) in lines)

    return filter(query.spans, heapq.merge(*map(chosen, logs), key=_BY_TIME))


def follow(logs: list[Log], look: Callable[[], list[Log]], query: Query) -> Iterator[tuple[Story, Record]]:
    """Each matching record that is added to these logs, with its story so far. It never ends."""
    known = {log.source: log for log in logs}
    while True:
        time.sleep(_POLL)
        for log in look():
            fresh = {record.line: record for record in log.forwards(after=known.get(log.source))}
            known[log.source] = log
            told: dict[bytes, Story] = {}
            for story in stories(log.backwards()) if fresh else ():
                told |= {record.line: story for record in story.records if record.line in fresh}
                if len(told) == len(fresh):
                    break
            for line, record in fresh.items():
                if line in told and query.matches(told[line]) and query.spans(record):
                    yield told[line], record
