"""Runs generated tests under the guard, and records in the contracts what they showed."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple
from xml.etree.ElementTree import ParseError

from safe_exec import api
from safe_exec.errors import BAD_POLICY, DENIED, GUARD_FAILED, NEEDS_PERMISSION
from safe_exec.isolation import stamps
from safe_exec.isolation.contracts import Contracts
from safe_exec.isolation.frameworks import FOLDER, FRAMEWORKS, PSEUDOCODE, Suite, detect
from safe_exec.isolation.runners import FAILED, PASSED, SKIPPED, run_of
from safe_exec.isolation.scan import Scan
from safe_exec.isolation.stamps import Stamp

_STOPPED = (NEEDS_PERMISSION, DENIED, BAD_POLICY, GUARD_FAILED)


class Test(NamedTuple):
    path: Path
    suite: Suite
    stamp: Stamp


class Verdict(NamedTuple):
    passed: int  # zero unless all did
    problem: str = ""
    status: int = 0  # the guard's, if it stopped the run


def tests_for(scan: Scan) -> list[Test]:
    """Those of the target's writes; or the target may itself be a test, or the folder of them."""
    if scan.folder.match(FOLDER):
        return [test for test in _stamped(scan.folder.parent.parent) if test.path.is_relative_to(scan.path)]
    samples = {(path.parent, path.suffix): path for path in scan.paths}
    suites = {kind: detect(path, scan.project.root) for kind, path in samples.items()}
    tests = [test for root in sorted({suite.root for suite in suites.values()}) for test in _stamped(root)]
    tests = [test for test in tests if (test.suite.root / test.stamp.source).is_relative_to(scan.path)]
    for source in scan.paths:  # someone may have rewritten a test, stamp and all
        suite = suites[source.parent, source.suffix]
        if (path := suite.path(source)).is_file() and not stamps.read(path):
            own = [scan.identity(write) for write in scan.everything if write.site.scope.file.path == source]
            stamp = Stamp(
                source=source.relative_to(suite.root).as_posix(), write=own[0] if len(own) == 1 else "", tests=3
            )
            tests.append(Test(path, suite, stamp))
    if scan.line is None and not scan.interface:
        return tests
    wanted = {(write.site.scope.file.path, scan.identity(write)) for write in scan.writes}
    return [test for test in tests if (test.suite.root / test.stamp.source, test.stamp.write) in wanted]


def _stamped(root: Path) -> Iterator[Test]:
    found = [(path, stamps.read(path)) for path in sorted((root / FOLDER).glob("*.*"))]
    real = {(stamp.source, stamp.write) for _, stamp in found if stamp and stamp.framework != PSEUDOCODE}
    for path, stamp in found:
        if stamp and stamp.framework in FRAMEWORKS:
            if stamp.framework != PSEUDOCODE or (stamp.source, stamp.write) not in real:
                yield Test(path, Suite(stamp.framework, root), stamp)


def run(test: Test) -> Verdict:
    if test.suite.framework == PSEUDOCODE:
        return Verdict(0, "pseudocode cannot be run; generate again with --framework")
    with tempfile.TemporaryDirectory(prefix="safe-exec-isolation-") as scratch:
        command, outcomes = run_of(test.suite, test.path, Path(scratch))
        status = api.run(
            command,
            shell=True,
            intent="run tenant isolation tests",
            cwd=test.suite.root,
            stdin=subprocess.DEVNULL,
            stdout=sys.stderr,
        ).returncode
        try:
            results = outcomes(Path(scratch))
        except (OSError, ValueError, KeyError, ParseError):
            results = []
    if status in _STOPPED:
        return Verdict(0, "the guard stopped the run", status)
    if not results:
        return Verdict(0, f"no tests were collected{' (the runner is not installed)' * (status == 127)}")
    for outcome in (FAILED, SKIPPED):
        if outcome in results:
            return Verdict(0, f"{results.count(outcome)} of {len(results)} tests {outcome}")
    if len(results) < test.stamp.tests:
        return Verdict(0, f"only {len(results)} of its {test.stamp.tests} tests ran")
    return Verdict(0, f"the runner exited with status {status}") if status else Verdict(results.count(PASSED))


def record(test: Test, verdict: Verdict, root: Path) -> Path | None:
    """The contracts that have this test's guarantee, if any."""
    source = test.suite.root / test.stamp.source
    if not source.is_file() or not (contracts := Contracts.of(source, root)):
        return None
    scan = Scan(str(source))
    write = next((each for each in scan.everything if scan.identity(each) == test.stamp.write), None)
    is_there = contracts.verify(source, test.stamp.write, write, verdict.passed)
    contracts.save()
    return contracts.path if is_there else None
