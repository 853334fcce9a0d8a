"""Which files of a repository the lint reads, and as what."""

import os
import re
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path

_FOREIGN = set("node_modules vendor third_party site-packages venv __pycache__ .git .venv .tox .nox .tmp".split())
_CODE = tuple(".py .js .jsx .mjs .cjs .ts .tsx .mts .go .rb .java .kt .scala .cs .php .rs .ex .exs .sh .sql".split())
_PROSE = (".md", ".mdc", ".mdx", ".rst", ".adoc", ".txt", ".cursorrules")
_TESTS = {"test", "tests", "testing", "testenv", "spec", "specs", "e2e", "cypress", "playwright", "k6"}
_LIVE = {"integration", "integ", "it", "itest", "e2e", "stress", "load", "cypress", "playwright", "k6"}
_SPECS = {"spec", "specs", "plan", "plans", "design", "designs", "rfc", "rfcs", "prd", "proposals", "features"}


def repository_of(path: Path) -> Path:
    """Without git, the current folder stands in for it, so that `tests/e2e` still says what is in there."""
    start = Path(os.path.abspath(path if path.is_dir() else path.parent))
    default = Path.cwd() if not path.is_absolute() and start.is_relative_to(Path.cwd()) else start
    return next((folder for folder in (start, *start.parents) if (folder / ".git").exists()), default)


def below(folder: Path) -> Iterator[Path]:
    """Less what git ignores, and other people's code."""
    ignored = set[Path]()
    if shutil.which("git") and (repository_of(folder) / ".git").exists():
        argv = "git -c core.fsmonitor= ls-files -z --others --ignored --exclude-standard --directory".split()
        listing = subprocess.run(argv, cwd=folder, capture_output=True).stdout
        ignored = {folder / os.fsdecode(name) for name in listing.split(b"\0") if name}
    for parent, folders, files in os.walk(folder):
        paths = {name: Path(parent, name) for name in folders + files}
        kept = {name for name, path in paths.items() if name not in _FOREIGN and path not in ignored}
        folders[:] = sorted(name for name in folders if name in kept and not os.path.exists(paths[name] / "pyvenv.cfg"))
        yield from (paths[name] for name in sorted(files) if name in kept and paths[name].is_file())


def words_of(path: Path, repository: Path) -> set[str]:
    """Of its path within the repository, however they are joined."""
    relative = os.path.relpath(os.path.abspath(path), repository)
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", relative).lower()
    return set(re.findall("[a-z0-9]+", re.sub("(integration|e2e|stress|load|reg)(?=test)", r"\1 ", spaced)))


def is_yaml(path: Path) -> bool:
    return path.suffix.lower() in (".yml", ".yaml")


def is_compose(path: Path) -> bool:
    is_named = re.search(r"(?i)(?<![a-z])compose(?![a-z])", f"{path.parent.name}/{path.name}")
    return is_yaml(path) and bool(is_named) and ".github" not in path.parts


def is_for_tests(words: set[str]) -> bool:
    return bool(words & (_TESTS | {"ci", "integration", "stress"})) or ("load" in words and "balancer" not in words)


def is_code(path: Path) -> bool:
    return path.suffix.lower() in _CODE


def is_live_test(path: Path, words: set[str]) -> bool:
    is_load_test = "load" in words and re.search(r"(?i)(?:^|/)load(?:/|[_.-]?test)|test[_.-]load\.", path.as_posix())
    return bool(words & _TESTS) and "unit" not in words and bool(words & (_LIVE - {"load"}) or is_load_test)


def is_prose(path: Path) -> bool:
    return path.name.lower().endswith(_PROSE)


def is_guidance(path: Path, words: set[str]) -> bool:
    """A history binds nobody, and most .txt files are data."""
    is_data = path.suffix.lower() == ".txt" and not words & (_SPECS | {"doc", "docs", "policy", "testing", "readme"})
    return not is_data and not re.match(r"(?i)change(?:log|s)|history|licen[cs]e", path.name)


def is_spec(words: set[str]) -> bool:
    """Not the records that are kept beside one."""
    return bool(words & _SPECS) and not words & {"report", "tasks", "scopes", "research", "checklists", "quickstart"}
