"""Saves the old state of what a command is about to change."""

from __future__ import annotations

import errno
import gc
import os
import stat

from safe_exec.host.paths import status_of
from safe_exec.journal import contents
from safe_exec.journal.closing import Closing, close_abandoned
from safe_exec.journal.contents import LOST
from safe_exec.journal.draft import SMALL, TINY, Draft, OverLimit
from safe_exec.journal.entries import inode_of, parent_of
from safe_exec.journal.notes import notes_on
from safe_exec.journal.races import Flights
from safe_exec.lean import TYPE_CHECKING
from safe_exec.model.changes import Change, ChangeKind

if TYPE_CHECKING:
    from collections.abc import Iterator

    from safe_exec.journal.format import Author
    from safe_exec.journal.scope import Scope
    from safe_exec.journal.store import Store
    from safe_exec.journal.trail import Original

_STREAMS = (stat.S_IFIFO, stat.S_IFCHR, stat.S_IFBLK, stat.S_IFSOCK)  # writing to one changes no file


class CannotSave(Exception):
    """The call would lose something for good. `path` is the file, or empty if the store would take no other either."""

    def __init__(self, path: str, reason: str) -> None:
        super().__init__(reason)
        self.path, self.reason = path, reason


class Recorder:
    """One command's. It writes one record until `conclude`, and a further one for what background jobs do next.

    With no `scope` it records every path.
    """

    def __init__(self, store: Store, author: Author, scope: Scope | None, label: str = "") -> None:
        self._store, self._author, self._scope, self._label = store, author, scope, label
        self._draft: Draft | None = None
        self._waiting: list[Closing] = []  # for files that background jobs have open
        self._flights = Flights()
        self._last_made: dict[int, str] = {}  # by thread
        self._removed: set[int] = set()  # the inodes of the files that were deleted, or replaced by others
        self._trouble = ""  # why something that loses nothing went unrecorded

    def before(self, change: Change) -> CannotSave | None:
        try:
            if self._waiting:
                self._let_go({change.path, change.other})
            if possibilities := self._flights.crossed_by(change):
                for possible in (*possibilities, change):
                    self._prepare_for(possible._replace(status=None))  # the name may hold another file by now
            else:
                self._prepare_for(change)
            if self._draft:
                self._draft.flush()
        except CannotSave as failure:
            return failure
        except OSError as error:
            return self._failed(error, loses=change.kind is not ChangeKind.LINK and bool(status_of(change.path)))
        finally:
            self._flights.add(change)
        return None

    def _prepare_for(self, change: Change) -> None:
        if not change.other:
            if self._records(change.path):
                self._alter(change)
        elif change.kind is ChangeKind.RENAME:
            self._rename(change)
        elif change.kind is ChangeKind.EXCHANGE:
            self._move(change.path, change.other)
            self._move(change.other, change.path)
        else:
            self._link(change.path, change.other)

    def _failed(self, error: OSError, loses: bool) -> CannotSave | None:
        if loses:
            return CannotSave("", _reason(error))
        self._trouble = _reason(error)
        return None

    def _records(self, path: str) -> bool:
        return self._scope is None or self._scope.records(path)

    def _open(self) -> Draft:
        if self._draft is None:
            close_abandoned(self._store)  # or their second look would see this command's work
            self._draft = Draft.begin(self._store, self._author, self._label)
            if self._scope:
                self._draft.vault_home = self._scope.vault_home
        return self._draft

    def _alter(self, change: Change) -> None:
        kind, path, _, thread, status = change
        status = None if kind is ChangeKind.CREATE else status or status_of(path)
        if status and kind in (ChangeKind.WRITE, ChangeKind.APPEND) and stat.S_IFMT(status.st_mode) in _STREAMS:
            return
        draft = self._draft or self._open()
        draft.note(path, status)
        if status is None:
            self._last_made[thread] = path
            if self._scope and self._scope.is_mark(path) and draft.made(parent_of(path)):
                self._scope.skip_if_ignored(parent_of(path))
        elif kind is ChangeKind.DELETE:
            self._save(path, status, is_leaving=True)
            self._note_removal(path, status)
        elif kind is ChangeKind.APPEND and status.st_size > SMALL and status.st_nlink == 1:
            pass  # its length is enough; a further name may be the journal's own, from a delete that failed
        elif kind is not ChangeKind.MODE:
            self._save(path, status, is_leaving=False)

    def _rename(self, change: Change) -> None:
        source, target = change.path, change.other
        self._move(source, target)
        if self._records(target) and (status := status_of(target)):
            self._save(target, status, is_leaving=True)
            if self._last_made.get(change.thread) != source:  # which is how editors and `sed -i` save a file
                self._note_removal(target, status)

    def _move(self, source: str, target: str) -> None:
        leaves, arrives = self._records(source), self._records(target)
        status = status_of(source) if leaves or arrives else None
        if status is None:
            return
        is_folder = stat.S_ISDIR(status.st_mode)
        if is_folder and arrives and self._scope:  # moving even a rebuilt folder is a fact that costs nothing
            leaves = leaves or self._scope.is_ordinary(parent_of(source))
        if leaves and not arrives:  # nothing would notice what becomes of it there
            for path, each in self._walk(source, status):
                self._open().note(path, each)
                self._save(path, each, is_leaving=False)
                self._note_removal(path, each)
        if not arrives:
            return
        draft = self._open()
        draft.note(target, status_of(target))
        if leaves:
            draft.note(source, status)
        if is_folder:
            if leaves:
                draft.note_rename(source)
            draft.note_rename(target, arriving=0 if leaves else inode_of(status))
            if self._scope:
                self._scope.forget()

    def _link(self, source: str, name: str) -> None:
        """From now on a write to the new name changes the old one."""
        status, is_watched = status_of(source), self._records(name)
        if is_watched:
            self._open().note(name, status_of(name))
        if status and self._records(source) and not (self._scope and self._scope.is_object(source)):
            self._open().note(source, status)
            if not is_watched:
                self._save(source, status, is_leaving=False)

    def foresee(self, path: str, may_go: bool, text_digest: str = "") -> CannotSave | None:
        """Save a path that a call names, where nobody will see its system calls.

        `may_go`: it may be deleted or moved, with all that is in it. `text_digest`: of what it will hold.
        """
        status, failure = status_of(path), None
        try:
            draft, missing = self._open(), parent_of(path)
            while missing and not status_of(missing):
                draft.note(missing, None)
                missing = parent_of(missing)
            draft.note(path, status)
            if status:
                for each, its_status in self._walk(path, status) if may_go else [(path, status)]:
                    draft.note(each, its_status)
                    # A link would not survive a write, and only a large file is worth that risk.
                    try:
                        self._save(each, its_status, is_leaving=may_go and its_status.st_size > SMALL)
                    except CannotSave as error:
                        failure = CannotSave("", error.reason) if failure else error
                    if may_go:
                        self._note_removal(each, its_status)
            if text_digest:
                draft.expect(path, text_digest)
            draft.flush()
        except OSError as error:
            return self._failed(error, loses=status is not None)
        return failure

    def _note_removal(self, path: str, status: os.stat_result) -> None:
        """A file that the command made itself may have the inode of an old one."""
        draft = self._draft or self._open()
        original = draft.trail.originals.get(inode_of(status))
        if original and (original.version.mtime == status.st_mtime_ns or not draft.made(path)):
            self._removed.add(original.version.inode)

    def _walk(self, top: str, status: os.stat_result) -> Iterator[tuple[str, os.stat_result]]:
        pending = [(top, status)]
        while pending:
            path, status = pending.pop()
            yield path, status
            for name in os.listdir(path) if stat.S_ISDIR(status.st_mode) else ():
                if self._records(inner := f"{path}/{name}") and (its_status := status_of(inner)):
                    pending.append((inner, its_status))

    def _save(self, path: str, status: os.stat_result, is_leaving: bool) -> None:
        """Keep a file's bytes, if it is older than the command. `is_leaving`: it only loses this name."""
        draft = self._draft or self._open()
        original = draft.trail.originals.get(inode_of(status))
        if original is None or not stat.S_ISREG(original.version.mode) or not stat.S_ISREG(status.st_mode):
            return
        if original.content == LOST:
            if (status.st_size, status.st_mtime_ns) != (original.version.size, original.version.mtime):
                return  # the user has approved that already
        elif original.content and (is_leaving or not original.is_linked):
            return
        try:
            if not status.st_mode & stat.S_IRUSR and is_leaving and status.st_uid == os.geteuid():
                _copy_unreadable(draft, path, status, original)
            elif not (is_leaving and status.st_size > TINY and self._link_in(draft, path, status, original)):
                draft.save_copy(path, status, original)
        except FileNotFoundError:
            if status_of(path):
                raise
        except OSError as error:
            if error.errno == errno.EACCES and not is_leaving and not os.access(path, os.W_OK):
                return  # the call will fail by itself
            draft.give_up_on(original)
            is_alone = status.st_size > (self._store.size_limit if isinstance(error, OverLimit) else SMALL)
            raise CannotSave(path if is_alone or error.errno == errno.EACCES else "", _reason(error)) from None

    def _link_in(self, draft: Draft, path: str, status: os.stat_result, original: Original) -> bool:
        """A link keeps the old content only if nothing can write to the file any more."""
        if status.st_nlink > 1 or contents.has_writer(path):
            return False
        return draft.save_link(path, status, original)

    def leave_open(self) -> None:
        """For a hook, which ends before the tool runs. Whoever comes next closes the record."""
        if self._draft:
            self._draft.release()
            self._draft = None

    def conclude(self, final: bool = True, whole: bool = False, asker: int = 0) -> list[str]:
        """Close the record so far, and return the notes about it. Raises OSError, and then a later command closes it.

        `final`: no process of the command is left. `whole`: it is an undo, and has taken back all that it names.
        `asker`: a thread that waits for this.
        """
        if not final:
            self._flights.await_all(but=asker)  # or the second look would drop what such a call is about to destroy
        for waiting in self._waiting:
            waiting_for = waiting.held
            self._let_go(set(waiting_for) if final else {path for path in waiting_for if not contents.has_writer(path)})
        if whole:
            self._open().flush()
        draft, self._draft = self._draft, None
        trouble = [f"undo will not remove all that this command made: {self._trouble}"] if self._trouble else []
        self._trouble = ""
        if draft is None:
            return trouble
        if self._scope:
            self._scope.forget()
        collects = gc.isenabled()
        gc.disable()  # it would search thousands of new entries again and again, and find no cycle
        try:
            closing = Closing(draft, may_be_written=not final)
            closing.write(whole)
            notes = notes_on(closing.entries, self._removed, self._author, self._scope.places) if self._scope else []
            if closing.held:
                self._waiting.append(closing)
            else:
                closing.finish()
        except OSError:
            draft.release()
            raise
        finally:
            if collects:
                gc.enable()
        return [*notes, *trouble]

    def _let_go(self, paths: set[str]) -> None:
        concerned = [waiting for waiting in self._waiting if waiting.held & paths]
        for waiting in concerned:
            waiting.let_go(waiting.held & paths)
        self._waiting = [waiting for waiting in self._waiting if waiting.held]
        for waiting in concerned:
            waiting.write()
            if not waiting.held:
                waiting.finish()


def _copy_unreadable(draft: Draft, path: str, status: os.stat_result, original: Original) -> None:
    """Its owner may delete a file that it may not read, and the journal has to read it."""
    os.chmod(path, stat.S_IMODE(status.st_mode) | stat.S_IRUSR, follow_symlinks=False)
    try:
        draft.save_copy(path, status, original)
    finally:
        os.chmod(path, stat.S_IMODE(status.st_mode), follow_symlinks=False)


def _reason(error: OSError) -> str:
    if error.errno in (errno.ENOSPC, errno.EDQUOT):
        return "the journal's disk is full"
    return str(error.strerror) if isinstance(error, OverLimit) else f"the journal cannot save it ({error.strerror})"
