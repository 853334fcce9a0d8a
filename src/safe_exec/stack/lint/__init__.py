"""`stack lint`: finds what would let test data outlive its run, or reach the dev stack."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from safe_exec.stack.lint import files, model
from safe_exec.stack.lint.code import code_findings
from safe_exec.stack.lint.findings import MAX_FILE, Edit, Finding, Source, Suppressions
from safe_exec.stack.lint.model import TEST_NAME, Project
from safe_exec.stack.lint.prose import policy_findings, spec_findings
from safe_exec.stack.lint.shape import Shape
from safe_exec.stack.lint.sharing import shared_projects, shared_with_dev
from safe_exec.stack.lint.tree import parse
from safe_exec.stack.names import BadInput


class _Lint:
    def __init__(self, paths: list[Path], as_compose: bool = False) -> None:
        self.findings: list[Finding] = []
        self.problems: list[str] = []
        self.tests: dict[str, Project] = {}  # by real path
        self._sources: list[Source] = []
        self._neighbours: set[Path] = set()  # Compose files that may be the dev stack's
        for path in paths:
            repository, is_named = files.repository_of(path), not path.is_dir()
            for file in [path] if is_named else files.below(path):
                try:
                    self.findings += self._read(file, repository, is_named, as_compose)
                except BadInput as problem:
                    self.problems.append(str(problem))
        self._compare()

    def _read(self, path: Path, repository: Path, is_named: bool, as_compose: bool) -> Iterator[Finding]:
        """A file that the user names is judged as a test's, wherever it lies."""
        words = files.words_of(path, repository)
        is_code, is_prose = files.is_code(path) and not as_compose, files.is_prose(path) and not as_compose
        if is_code or is_prose:
            is_relevant = files.is_guidance(path, words) if is_prose else files.is_live_test(path, words)
            if is_named or (is_relevant and path.stat().st_size <= MAX_FILE):
                self._sources.append(source := Source(path, strict=False))
                yield from code_findings(source) if is_code else policy_findings(source)
                yield from spec_findings(source) if is_prose and files.is_spec(words) else ()
        elif is_named and not (as_compose or files.is_yaml(path)):
            raise BadInput(
                f"{path}: {'no rule reads this kind of file' if path.exists() else 'No such file or folder'}"
            )
        elif is_named or (files.is_compose(path) and (files.is_for_tests(words) or _has_test_name(path))):
            project = self.tests[os.path.realpath(path)] = model.load(path)
            self._sources += project.sources
            self.problems += project.problems
            self._neighbours |= {*path.parent.iterdir(), *map(Path, map(os.path.relpath, repository.iterdir()))}
            yield from Shape(project, repository).findings()
        elif files.is_compose(path):
            self._neighbours.add(path)

    def _compare(self) -> None:
        others: dict[str, Project] = {}
        for path in sorted(filter(files.is_compose, self._neighbours)) if self.tests else ():
            real = os.path.realpath(path)
            if real not in self.tests and not files.is_for_tests(files.words_of(path, files.repository_of(path))):
                with suppress(BadInput):  # the dev stack's faults are not this lint's to report
                    others.setdefault(real, model.load(path))
        dev = [other for other in others.values() if not TEST_NAME.search(other.name)]
        self.findings += shared_projects(list(self.tests.values()), dev)
        for project in self.tests.values():
            self.findings += shared_with_dev(project, dev)

    def unsuppressed(self) -> list[Finding]:
        suppressions = {source: Suppressions(source) for source in self._sources}
        faults = [fault for each in suppressions.values() for fault in each.faults]
        return [finding for finding in self.findings + faults if not suppressions[finding.source].cover(finding)]


def _has_test_name(path: Path) -> bool:
    try:
        return bool(TEST_NAME.search(model.load(path).name))
    except BadInput:
        return False


def lint(paths: list[Path], as_compose: bool = False) -> tuple[list[Finding], list[str]]:
    """The findings in the order of their files and lines, and what could not be read."""
    run = _Lint(paths, as_compose)
    # A line that several services or files share is reported once.
    distinct = {(str(f.source.path), f.line, f.rule, f.message): f for f in reversed(run.unsuppressed())}
    return [distinct[key] for key in sorted(distinct)], list(dict.fromkeys(run.problems))


def fix(paths: list[Path]) -> dict[Path, int]:
    """Edit the test Compose files, but none that they include, which may be the dev stack's. Counts the edits."""
    run, counts = _Lint(paths), {}
    findings = run.unsuppressed()
    for source in (project.source for project in run.tests.values()):
        # Keyed by place, since services that share an anchor each have a finding there.
        wanted = {f.edits[len(f.edits) // 2][:2]: f.edits for f in findings if f.source is source and f.edits}
        if wanted:
            source.text = _edited(source.text, sorted({edit for edits in wanted.values() for edit in edits}))
            parse(source)  # never write what does not read back
            try:
                source.path.write_bytes(source.mark + source.text.encode())
            except OSError as error:
                raise BadInput(f"{source.path}: {error.strerror}") from None
            counts[source.path] = len(wanted)
    return counts


def _edited(text: str, edits: list[Edit]) -> str:
    pieces, at = [], 0
    for start, end, replacement in edits:
        if start >= at:
            pieces += [text[at:start], replacement]
            at = end
    return "".join([*pieces, text[at:]])
