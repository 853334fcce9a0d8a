import re
import socket
import sqlite3
import sys
from contextlib import closing

import pytest

SUITE = """
import contextlib, os, socket, sqlite3, subprocess, pytest
from pathlib import Path
swallowed = contextlib.suppress(Exception)

@pytest.fixture(scope="session")
def server():
    with socket.create_server(("127.0.0.1", 0)) as listening:
        yield listening

@pytest.fixture
def untidy():
    yield
    with swallowed: os.remove(Path.home() / "notes.txt")

def test_writes_home():
    with swallowed: (Path.home() / "a").write_text("")
def test_harmless(tmp_path, server):
    (tmp_path / "a").write_text(""), Path("build/a").write_text(""), socket.create_connection(server.getsockname())
def test_writes_home_again_in_a_child():
    subprocess.run("touch ~/a", shell=True)
def test_reaches_a_service():
    with swallowed: socket.create_connection(("127.0.0.1", int(os.environ["PORT"])))
def test_changes_the_database():
    with swallowed: sqlite3.connect("dev.db").execute("drop table t")
def test_reads_a_key():
    with swallowed: (Path.home() / ".ssh/id_ed25519").read_text()
def test_teardown(untidy): pass
def test_with_fakes(fs, monkeypatch):
    monkeypatch.setattr(os, "kill", None), open("/anywhere", "w")
@pytest.mark.unit
def test_unit_writes():
    with swallowed: Path("build/b").write_text("")
@pytest.mark.unit
def test_unit_harmless(tmp_path, server):
    (tmp_path / "a").write_text("")
@pytest.mark.e2e
def test_end_to_end(): pass
"""
PYTEST = [sys.executable, "-m", "pytest", "-rA", "--strict-markers", "-c", "pytest.ini", "--confcutdir=."]


@pytest.fixture
def project(contained):
    contained.write({"test_suite.py": SUITE, "pytest.ini": "[pytest]\n"})
    with closing(sqlite3.connect(contained.project / "dev.db")) as database:
        database.execute("create table t(a)")
    with socket.create_server(("127.0.0.1", 0)) as service:
        contained.env["PORT"] = str(service.getsockname()[1])
        yield contained


def outcomes(done, kind):
    return set(re.findall(rf"(?m)^{kind} test_suite.py::test_(\w+)", done.stdout))


@pytest.mark.parametrize("options", [[], ["-n", "2"]])
def test_the_very_test_that_tried_fails(project, options):
    done = project.run(*PYTEST, "--safe-exec", *options)
    tried = "writes_home writes_home_again_in_a_child reaches_a_service changes_the_database reads_a_key unit_writes"
    assert outcomes(done, "FAILED") == set(tried.split()), done.stdout + done.stderr
    assert outcomes(done, "ERROR") == {"teardown"} and done.returncode == 1
    assert outcomes(done, "PASSED") == {"harmless", "with_fakes", "unit_harmless", "teardown"}
    assert all(word in done.stdout for word in ("tmp_path", "pyfakefs", "HTTP mock", ":memory:", "need confirmation"))
    assert project.notes.exists() and not (project.home / "a").exists()


def test_e2e_tests_run_once_confirmed(project):
    command = ["--level", "e2e", "--", *PYTEST, "--safe-exec", "-m", "e2e"]
    assert project.safe_exec(*command).returncode == 75
    project.restate("approve run e2e tests")
    assert outcomes(project.safe_exec(*command), "PASSED") == {"end_to_end"}


def test_it_is_off_unless_asked_for(machine):
    machine.write({"test_suite.py": "import os\ndef test_a(): os.remove('../notes.txt')", "pytest.ini": ""})
    assert machine.run(*PYTEST).returncode == 0 and not machine.log()


def test_conftest_is_contained_too(project):
    project.write(
        {"conftest.py": "import os; os.remove('../notes.txt')", "pytest.ini": "[pytest]\naddopts=--safe-exec"}
    )
    assert "[A] delete ~/notes.txt" in project.run(*PYTEST).stderr and project.notes.exists()


def test_without_containment_it_says_so(project):
    project.policy('containment.transport = "off"\n[[allow]]\naction = "run"')
    done = project.run(*PYTEST, "--safe-exec")
    assert done.returncode and "safe-exec doctor" in done.stderr and project.notes.exists()
