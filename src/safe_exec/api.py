"""The public Python API. Its types are its own, so that the guard's insides stay free to change."""

import json
import os
import subprocess
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from safe_exec.errors import GuardError, PolicyError
from safe_exec.guard import Guard, Purpose
from safe_exec.guard.assessment import LEVELS, as_command
from safe_exec.guard.running import COMMAND_ENVIRONMENT

__all__ = ["Effect", "GuardError", "PolicyError", "Result", "check", "run"]

Path = str | os.PathLike[str]
Level = Literal["unit", "integration", "e2e"]


@dataclass(frozen=True)
class Effect:
    category: str  # A, B1, B2, C, D, E or F
    action: str
    target: str


@dataclass(frozen=True)
class Result:
    verdict: str  # allow, contain, ask or deny
    effects: tuple[Effect, ...]
    unseen: tuple[str, ...]  # in words, what the text does not show


def check(
    command: str | Sequence[Path], *, cwd: Path | None = None, intent: str = "", level: Level = "integration"
) -> Result:
    """Judge shell text, or an argv. It runs nothing and records nothing."""
    if level not in LEVELS:
        raise ValueError(f"level must be one of {LEVELS}")
    text = command if isinstance(command, str) else as_command([os.fspath(word) for word in command])
    assessment = Guard(os.path.abspath(cwd or "."), os.environ).assess(text, Purpose(intent, level=level))
    effects = tuple(Effect(*effect.key) for effect in assessment.effects)
    return Result(str(assessment.verdict), effects, tuple(assessment.findings.unseen))


def run(
    args: Path | Sequence[Path],
    *,
    shell: bool = False,
    env: Mapping[str, str] | None = None,
    check: bool = False,
    intent: str = "",
    why: str = "",
    level: Level = "integration",
    **options: Any,
) -> subprocess.CompletedProcess[Any]:
    """`subprocess.run`, guarded. It never prompts: a stopped command has status 75 or 77, and a message on stderr."""
    if options.get("executable"):
        raise ValueError("`executable` would run another program than the one that is judged")
    argv, environment = guarded_call(args, shell, env, ["--intent", intent, "--why", why, "--level", level])
    done = subprocess.run(argv, env=environment, check=False, **options)
    done.args = args
    if check:
        done.check_returncode()
    return done


def guarded_call(
    args: Path | Sequence[Path], shell: bool, env: Mapping[str, str] | None, options: list[str]
) -> tuple[list[str], dict[str, str]]:
    """The argv and environment that start the guard. `env` is the command's, and cannot steer the guard."""
    words = [os.fsdecode(word) for word in ([args] if isinstance(args, str | bytes | os.PathLike) else args)]
    passed = (
        {}
        if env is None
        else {COMMAND_ENVIRONMENT: json.dumps({os.fsdecode(k): os.fsdecode(v) for k, v in env.items()})}
    )
    # -P: a module in the project must not be able to stand in for one of the guard's.
    return [
        sys.executable,
        "-P",
        "-m",
        "safe_exec",
        "--no-prompt",
        *options,
        "-c" if shell else "--",
        *words,
    ], os.environ | passed
