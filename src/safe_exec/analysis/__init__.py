"""Text in, effects out. Nothing here runs the command."""

from __future__ import annotations

import sys

from safe_exec.analysis.findings import Context, Findings
from safe_exec.analysis.interpreter import Interpreter
from safe_exec.analysis.world import World
from safe_exec.errors import LimitExceeded
from safe_exec.lean import signal
from safe_exec.shell.scanner import MAX_NESTING
from safe_exec.shell.values import known

__all__ = ["Context", "Findings", "analyse"]

MAX_COMMAND = 1 << 20
MAX_SECONDS = 2.5


def analyse(command: str, cwd: str, context: Context) -> Findings:
    findings = Findings()
    recursion_limit = sys.getrecursionlimit()
    sys.setrecursionlimit(recursion_limit + 40 * MAX_NESTING)
    try:
        if len(command) > MAX_COMMAND or len(command.encode(errors="replace")) > MAX_COMMAND:
            raise LimitExceeded("the command is longer than the limit of 1 MiB")
        if not known(command) or not _encodable(command):
            raise LimitExceeded("the command holds a NUL byte or broken Unicode, which no shell can be given")
        with _Deadline(findings):
            Interpreter(context, findings).shell(command, World(cwd))
    except LimitExceeded as limit:
        findings.refusal = str(limit)
    except RecursionError:
        findings.refusal = f"nesting is deeper than the limit of {MAX_NESTING}"
    except MemoryError:
        findings.refusal = "following the command takes more than the limit on memory"
    finally:
        sys.setrecursionlimit(recursion_limit)
    return findings


class _Deadline:
    """Counting steps cannot bound a huge folder or a library's parser, and an agent goes on if its hook hangs.

    It counts processor time, so that a busy machine changes no verdict.
    """

    def __init__(self, findings: Findings) -> None:
        self._findings, self._armed = findings, False

    def __enter__(self) -> None:
        if signal.getsignal(signal.SIGPROF) == signal.SIG_DFL:  # or else a profiler has the timer
            try:
                signal.signal(signal.SIGPROF, self._expire)
            except ValueError:  # only the main thread gets signals
                return
            self._armed = True
            signal.setitimer(signal.ITIMER_PROF, MAX_SECONDS)

    def __exit__(self, *_: object) -> None:
        if self._armed:
            try:
                signal.setitimer(signal.ITIMER_PROF, 0)
            finally:
                signal.signal(signal.SIGPROF, signal.SIG_DFL)

    def _expire(self, *_: object) -> None:
        # Recorded first, in case the code that is interrupted catches every exception.
        self._findings.refusal = f"following the command takes more than the limit of {MAX_SECONDS:g} seconds"
        raise LimitExceeded(self._findings.refusal)


def _encodable(text: str) -> bool:
    try:
        text.encode(errors="surrogateescape")
    except UnicodeEncodeError:
        return False
    return True
