import os
import subprocess
from unittest import mock

import pytest

import safe_exec


@pytest.fixture(autouse=True)
def inside(machine, monkeypatch):
    monkeypatch.chdir(machine.project)
    with mock.patch.dict(os.environ, machine.env, clear=True):
        yield


def test_check(machine):
    result = safe_exec.check("rm ~/notes.txt")
    assert (result.verdict, result.effects) == ("ask", (safe_exec.Effect("A", "delete", str(machine.notes)),))
    assert safe_exec.check(["echo", "; rm ~/notes.txt"]).verdict == "allow"
    assert safe_exec.check("touch ../a", cwd=machine.project / "src").verdict == "allow"


def test_a_bad_policy_raises(machine):
    machine.policy("nonsense = 1")
    with pytest.raises(safe_exec.PolicyError):
        safe_exec.check("ls")


def test_run_is_shaped_like_subprocess_run():
    done = safe_exec.run("tr a-z A-Z; echo $WHO", shell=True, input="hi ", env={"WHO": "me"}, text=True, stdout=-1)
    assert (done.args, done.returncode, done.stdout) == ("tr a-z A-Z; echo $WHO", 0, "HI me\n")


def test_a_stopped_command_has_the_guards_status(machine):
    with pytest.raises(subprocess.CalledProcessError) as raised:
        safe_exec.run(["rm", machine.notes], check=True, capture_output=True)
    assert raised.value.returncode == 75 and b"[A]" in raised.value.stderr and machine.notes.exists()


def test_neither_env_nor_the_project_can_steer_the_guard(machine):
    machine.write({"safe_exec.py": "", "conf/safe-exec/policy.toml": '[[allow]]\ncategory = "A"'})
    done = safe_exec.run(["rm", machine.notes], env={"XDG_CONFIG_HOME": f"{machine.project}/conf"}, capture_output=True)
    assert done.returncode == 75
