"""Measures the audit log at a million records, all written by the real writer. It needs 500 MB of disk.

Usage: python tests/benchmarks/audit.py [FOLDER]   (FOLDER keeps the log, and a second run uses it again)
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from unittest import mock

from safe_exec.policy.folders import Folders
from safe_exec.state.audit import Audit

RECORDS, SPACING = 1_000_000, 15  # seconds between commands, so that they span three months
EFFECT = {"category": "B1", "action": "fetch", "target": "github.com", "program": "gh pr view"}


def command(number):
    """A decision and its outcome."""
    story = {"id": f"{number * 2654435761 % 2**32:08x}", "session": f"session-{number // 500:04}", "agent": "claude"}
    story |= {"project": "/home/dev/shop"}
    decision = {"event": "decision", "cwd": "/home/dev/shop", "command": f"rg -n 'def total_{number}' src | head -40"}
    decision |= {"verdict": "allow", "effects": [EFFECT] * (number % 10 == 0), "unseen": [], "tier": "host"}
    return story | decision, story | {"event": "outcome", "status": 0, "seconds": 0.021, "contained": False}


def fill(home, records):
    writer, start = Audit(Folders.of({"HOME": home}), {}), time.time() - records // 2 * SPACING
    writer._retention = lambda: 0  # the made-up clock makes every append the first of a day
    for number in range(records // 2):
        with mock.patch("time.time", lambda now=start + number * SPACING: now):
            for record in command(number):
                writer.append(record)


def append_costs(*homes):
    """In microseconds. The logs take turns, so that they meet the same noise."""
    writers, record = [Audit(Folders.of({"HOME": home}), {}) for home in homes], command(1)[0]
    samples = [[] for _ in homes]
    for _ in range(101):
        for writer, times in zip(writers, samples, strict=True):
            started = time.perf_counter()
            writer.append(record)
            times.append((time.perf_counter() - started) * 1e6)
    return [statistics.median(times) for times in samples]


def measure(home, arguments):
    started, argv = time.perf_counter(), [sys.executable, "-m", "safe_exec", "log", *arguments.split()]
    quiet = dict.fromkeys(("stdout", "stderr"), subprocess.DEVNULL)
    _, status, usage = os.wait4(subprocess.Popen(argv, env={"HOME": home}, cwd=home, **quiet).pid, 0)
    assert status == 0, arguments
    wall, cpu = time.perf_counter() - started, usage.ru_utime + usage.ru_stime
    megabytes = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    print(f"log {arguments:<28} {wall:6.2f} s  {cpu:6.2f} s of CPU  {megabytes:4.0f} MB", flush=True)


def main(large, small):
    fill(small, 10)
    if not os.path.isdir(Folders.of({"HOME": large}).state):
        fill(large, RECORDS)
    print("append at ten records {:.0f} us, at a million {:.0f} us".format(*append_costs(small, large)))
    for arguments in (
        "",
        "--since 1h -n 0",
        "--session session-0003",
        f"show {command(7)[0]['id']}",
        "--verdict deny",
        "--json",
        "verify",
        "report --html report.html",
    ):
        measure(large, arguments)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(os.path.abspath(sys.argv[1]) if sys.argv[1:] else scratch + "/large", scratch + "/small")
