"""The test frameworks: how each is recognised, and what it wants a test file to be called."""

import re
import unicodedata
from pathlib import Path
from typing import NamedTuple

from safe_exec.isolation.languages import language_of
from safe_exec.isolation.names import words
from safe_exec.isolation.project import read_text
from safe_exec.isolation.settings import upwards

FOLDER = "tests/isolation"
PSEUDOCODE = "pseudocode"


class Framework(NamedTuple):
    language: str
    signs: str  # files that show that a project uses it
    file: str
    named_in: str = ""  # or a file that mentions it


FRAMEWORKS = {
    "pytest": Framework(
        "python",
        "pytest.ini pyproject.toml setup.cfg setup.py tox.ini conftest.py",
        "test_{snake}_isolation.py",
        "requirements*.txt",
    ),
    "vitest": Framework("javascript", "vitest.config.*", "{kebab}-isolation.test.{suffix}", "package.json"),
    "jest": Framework("javascript", "jest.config.*", "{kebab}-isolation.test.{suffix}", "package.json"),
    "mocha": Framework("javascript", ".mocharc.*", "{kebab}-isolation.test.{suffix}", "package.json"),
    "go": Framework("go", "go.mod", "{snake}_isolation_test.go"),
    "rspec": Framework("ruby", "Gemfile .rspec", "{snake}_isolation_spec.rb"),
    "junit": Framework("java", "pom.xml build.gradle build.gradle.kts", "{pascal}IsolationTest.java"),
    PSEUDOCODE: Framework("", "", "{kebab}-isolation.test.txt"),
}


class Suite(NamedTuple):
    framework: str
    root: Path  # where its runner is started

    @property
    def folder(self) -> Path:
        return self.root / FOLDER

    def path(self, source: Path, *more: str) -> Path:
        stem = source.parent.name if source.stem in ("__init__", "index") else source.stem
        parts = plain_words(stem, *more)
        suffix = "ts" if "ts" in source.suffix.lower() else "js"
        spellings = {"snake": "_".join(parts), "kebab": "-".join(parts), "pascal": "".join(map(str.title, parts))}
        return self.folder / FRAMEWORKS[self.framework].file.format(suffix=suffix, **spellings)

    def says(self, pattern: str, *files: str) -> bool:
        return any(re.search(pattern, read_text(path)) for name in files for path in self.root.glob(name))


def plain_words(*names: str) -> list[str]:
    """Fit for an identifier in any of the languages."""
    texts = [unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode() for name in names]
    parts = [word for text in texts for word in words(text)][:12]
    return parts if parts and parts[0][0].isalpha() else ["module", *parts]


def detect(source: Path, root: Path, chosen: str = "") -> Suite:
    """The nearest folder above the source that has a sign of a framework for its language."""
    names = [name for name, framework in FRAMEWORKS.items() if framework.language == language_of(source)]
    for folder in upwards(source.parent, root):
        if (folder / "__init__.py").exists() and folder != root:
            continue
        suites = [Suite(name, folder) for name in names]
        found = [each for each in suites if each.says(rf'"test"\s*:\s*"[^"]*\b{each.framework}\b', "package.json")]
        for suite in suites:
            framework = FRAMEWORKS[suite.framework]
            has_sign = any(any(folder.glob(sign)) for sign in framework.signs.split())
            if has_sign or suite.says(rf'(?m)(^|"){suite.framework}\b(?!-)', *framework.named_in.split()):
                found.append(suite)
        if found:
            return Suite(chosen or found[0].framework, folder)
    return Suite(chosen or PSEUDOCODE, root)
