"""Exit statuses, and the failures that a user is told about."""

NEEDS_PERMISSION = 75
DENIED = 77
BAD_POLICY = 78
GUARD_FAILED = 125


class GuardError(Exception):
    """The guard could not do its job, so the command was not run."""

    status = GUARD_FAILED


class PolicyError(GuardError):
    """A policy file is unreadable or invalid."""

    status = BAD_POLICY


class LimitExceeded(Exception):
    """A command is too large or too intricate to judge. The message names the limit."""
