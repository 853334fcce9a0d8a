"""A guard between an AI coding agent and the machine it works on.

The names in `__all__` are the whole public API. They load on first use, because every command that
the guard judges pays for this import.
"""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from safe_exec.api import Effect, GuardError, PolicyError, Result, check, guarded, run

__version__ = "0.1.0"
__all__ = ["Effect", "GuardError", "PolicyError", "Result", "check", "guarded", "run"]


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module 'safe_exec' has no attribute {name!r}")
    return getattr(__import__("safe_exec.api", fromlist=[name]), name)
