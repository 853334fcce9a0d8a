import sys
from pathlib import Path

from support.machine import SAFE_EXEC

EXAMPLES = Path(__file__).parents[1] / "examples/agents"


def test_the_tool_loop(contained):
    said = contained.run(sys.executable, EXAMPLES / "tool_loop.py").stdout
    assert "hello\n(exit status 0)" in said and "(exit status 75)" in said and "blocked under containment" in said
    assert not (contained.home / "safe-exec-example").exists()


def test_the_persistent_shell(contained):
    done = contained.run(sys.executable, EXAMPLES / "persistent_shell.py")
    assert all(text in done.stdout for text in ("still in /tmp", "permission needed", "blocked under")), done.stderr
    assert not (contained.home / "safe-exec-example").exists()


def test_the_ci_job(contained):
    (contained.root / "bin/safe-exec").symlink_to(SAFE_EXEC)
    contained.write({"good.sh": "true", "bad.sh": "touch ~/a || true"})
    assert contained.run(EXAMPLES / "ci_job.sh", "sh", "good.sh").returncode == 0
    done = contained.run(EXAMPLES / "ci_job.sh", "sh", "bad.sh")
    assert done.returncode == 1 and "attempted a side effect" in done.stderr
