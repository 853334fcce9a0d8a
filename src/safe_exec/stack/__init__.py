"""Ephemeral test stacks: the backing store does not survive the run."""
