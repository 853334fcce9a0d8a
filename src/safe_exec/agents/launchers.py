"""The two small programs that the agents' settings name.

They record where the policy and the state are, and start Python deaf to PYTHONPATH, so that no project's settings can
steer the guard. Claude Code needs one of its own: it cannot start an MCP server through a prefix that has an option.
"""

import os
import shlex
import site
import sys
from pathlib import Path

from safe_exec.host.places import within
from safe_exec.policy.folders import PACKAGE, replace_file, xdg_homes

GUARD, PREFIX = ".local/share/safe-exec/bin/safe-exec", ".local/share/safe-exec/bin/safe-exec-prefix"
_LONGEST_SHEBANG = 127


def content(role: str, home: str) -> str:
    option = "-EP" if within(PACKAGE, str(Path(site.getusersitepackages()).resolve())) else "-I"
    start = f"#!{sys.executable} {option}"
    if len(start.split()) > 2 or len(start.encode()) > _LONGEST_SHEBANG:  # sh reads this line, and Python a string
        start = f"#!/bin/sh\n'''exec' {shlex.quote(sys.executable)} {option} \"$0\" \"$@\"\n'''"
    recorded = {"HOME": home, **xdg_homes(home, os.environ)}
    lines = [start, "# Written by `safe-exec install`, in format 1.", "from safe_exec.cli import launch", ""]
    return "\n".join([*lines, f"launch({role!a}, {recorded!a})", ""])


def write(home: str) -> None:
    for name, role in ((GUARD, "guard"), (PREFIX, "prefix")):
        path = Path(home, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        replace_file(str(path), content(role, home).encode(), 0o755)
