"""Holds a catalog entry against its own examples. Each is judged as text, and none is run."""

import os
import tempfile
from collections.abc import Iterator

from safe_exec.analysis import Context, analyse
from safe_exec.host.places import Places
from safe_exec.policy.entry_schema import Entry
from safe_exec.policy.folders import Folders
from safe_exec.policy.model import Policy


def disagreements(entries: dict[str, Entry], policy: Policy, folders: Folders) -> Iterator[str]:
    """An empty project and a bare environment make the answers the same in any folder."""
    environment = {"HOME": folders.home, "PATH": os.defpath}
    with tempfile.TemporaryDirectory() as folder:
        project = os.path.realpath(folder)
        context = Context(policy, Places(project, folders, policy, environment), environment, list)
        for name, entry in entries.items():
            for command, expected in entry.examples.items():
                findings = analyse(command, project, context)
                found = [" ".join(effect.key) for effect in findings.effects] + ["unseen"] * bool(findings.unseen)
                found = [text.replace(project, ".").replace(folders.home + "/", "~/") for text in found]
                if findings.refusal or _plain(found) != _plain(expected):
                    yield f"catalog.{name}: `{command}` gives {findings.refusal or found}, not {expected}"


def _plain(answers: list[str]) -> set[str]:
    return {" ".join(answer.lower().split()) for answer in answers}
