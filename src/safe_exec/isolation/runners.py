"""How each framework runs one file, and how its own report says what became of each test."""

import json
import os
import re
import shlex
import shutil
import sys
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

from safe_exec.isolation.frameworks import Suite
from safe_exec.isolation.project import read_text

PASSED, FAILED, SKIPPED = "passed", "failed", "skipped"
_DEBIAN_JARS = (
    "junit-jupiter-*",
    "junit-platform-*",
    "junit-vintage-engine",
    "junit4",
    "hamcrest",
    "opentest4j*",
    "picocli",
    "apiguardian-api",
    "univocity-parsers",
)


class Run(NamedTuple):
    command: str
    outcomes: Callable[[Path], list[str]]  # from the scratch folder, where the report is


def run_of(suite: Suite, test: Path, scratch: Path) -> Run:
    file, report = test.relative_to(suite.root).as_posix(), str(scratch / "report")
    match suite.framework:
        case "pytest":
            words = [*_pytest(suite.root), "-q", "--tb=short", f"--junitxml={report}.xml", file]
            return Run(shlex.join(words), _junit_xml)
        case "jest":
            is_module = suite.says("experimental-vm-modules", "package.json")
            start = ["env", "NODE_OPTIONS=--experimental-vm-modules"] if is_module else []
            words = [*start, _node(suite, "jest"), "--json", f"--outputFile={report}", "--coverage=false"]
            return Run(shlex.join([*words, "--watchman=false", "--runTestsByPath", file]), _jest)
        case "vitest":
            words = [_node(suite, "vitest"), "run", "--reporter=default", "--reporter=json"]
            return Run(shlex.join([*words, f"--outputFile.json={report}", file]), _jest)
        case "mocha":
            words = [_node(suite, "mocha"), "--exit", "--reporter=json", f"--reporter-option=output={report}"]
            loader = ["--import=tsx"] if test.suffix == ".ts" and os.path.isabs(_node(suite, "tsx")) else []
            return Run(shlex.join([*words, *loader, file]), lambda folder: _mocha(folder, test))
        case "go":
            names = "|".join(re.findall(r"(?m)^func (Test\w*)\(", read_text(test))) or "$"
            words = ["go", "test", "-json", "-count=1", f"-run=^({names})$", f"./{os.path.dirname(file)}"]
            return Run(f"{shlex.join(words)} > {shlex.quote(report)}", _go)
        case "rspec":
            start = ["bundle", "exec"] if (suite.root / "Gemfile.lock").exists() else []
            return Run(shlex.join([*start, "rspec", "-fp", "-fj", f"--out={report}", file]), _rspec)
    classpath = os.pathsep.join([str(scratch), *_classpath(suite.root)])
    sources = ["-sourcepath", os.pathsep.join(["src/main/java", "src/test/java"])]
    build = ["javac", "-encoding", "UTF-8", "-d", str(scratch), "-cp", classpath, *sources, file]
    package = re.search(r"(?m)^package ([\w.]+);", read_text(test))
    words = ["java", "-cp", classpath, "org.junit.platform.console.ConsoleLauncher", "--disable-banner"]
    words += [f"--reports-dir={scratch}", f"--select-class={f'{package[1]}.' if package else ''}{test.stem}"]
    return Run(f"{shlex.join(build)} && {shlex.join(words)}", _junit_xml)


def _pytest(root: Path) -> list[str]:
    """The project's own, which has the project's dependencies."""
    homes = [*filter(None, [os.environ.get("VIRTUAL_ENV")]), root / ".venv", root / "venv"]
    found = shutil.which("pytest", path=os.pathsep.join(f"{home}/bin" for home in homes)) or shutil.which("pytest")
    return [found] if found else [sys.executable, "-m", "pytest"]


def _node(suite: Suite, program: str) -> str:
    folders = [f"{folder}/node_modules/.bin" for folder in (suite.root, *suite.root.parents)]
    return shutil.which(program, path=os.pathsep.join(folders)) or program


def _classpath(root: Path) -> list[str]:
    built = [str(each) for each in (root / "target/classes", root / "build/classes/java/main") if each.exists()]
    jars = [jar for name in _DEBIAN_JARS for jar in Path("/usr/share/java").glob(f"{name}.jar")]
    return [*built, *filter(None, [os.environ.get("CLASSPATH")]), *sorted({str(jar.resolve()) for jar in jars})]


def _junit_xml(scratch: Path) -> list[str]:
    cases = [case for path in scratch.glob("*.xml") for case in ElementTree.parse(path).iter("testcase")]
    tags = [{child.tag for child in case} for case in cases]
    return [FAILED if each & {"failure", "error"} else SKIPPED if "skipped" in each else PASSED for each in tags]


def _outcome(status: str) -> str:
    return {"passed": PASSED, "pass": PASSED, "failed": FAILED, "fail": FAILED}.get(status, SKIPPED)


def _jest(scratch: Path) -> list[str]:
    files = json.loads((scratch / "report").read_bytes())["testResults"]
    return [_outcome(test["status"]) for file in files for test in file["assertionResults"]]


def _mocha(scratch: Path, file: Path) -> list[str]:
    """Its settings may add other files to the run."""
    report = json.loads((scratch / "report").read_bytes())
    for test in report["failures"]:
        print(f"{test['fullTitle']}\n{test['err'].get('message')}\n", file=sys.stderr)
    kinds = {"passes": PASSED, "failures": FAILED, "pending": SKIPPED}
    return [
        outcome for kind, outcome in kinds.items() for test in report[kind] if test.get("file") in (None, str(file))
    ]


def _go(scratch: Path) -> list[str]:
    events = [json.loads(line) for line in read_text(scratch / "report").splitlines() if line.startswith("{")]
    print("".join(event.get("Output", "") for event in events), end="", file=sys.stderr)
    return [_outcome(e["Action"]) for e in events if "Test" in e and e["Action"] in ("pass", "fail", "skip")]


def _rspec(scratch: Path) -> list[str]:
    return [_outcome(example["status"]) for example in json.loads((scratch / "report").read_bytes())["examples"]]
