import sys
from pathlib import Path

import pytest

RESTRICTED = [sys.executable, str(Path(__file__).parents[1] / "support/restricted.py")]


@pytest.fixture
def restrict(contained):
    """Deny system calls to everything that the machine starts from now on."""
    return lambda calls: contained.prefix.extend([*RESTRICTED, calls])


@pytest.fixture(params=["notify", "ptrace", "without pidfd_getfd", "without Landlock"])
def engine(request, contained, restrict):
    """Each way that containment can be built. Call it once the machine is otherwise ready."""

    def apply():
        if request.param == "ptrace":
            contained.policy('containment.transport = "ptrace"')
        elif request.param != "notify":
            restrict("pidfd_getfd" if "pidfd" in request.param else "landlock_create_ruleset")

    return apply
