"""Where the guard keeps its policy and its state."""

from __future__ import annotations

import os

from safe_exec.lean import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from collections.abc import Mapping

PACKAGE = os.path.dirname(os.path.dirname(os.path.realpath(__file__)))


class Folders(NamedTuple):
    home: str
    config: str
    state: str

    @staticmethod
    def of(environment: Mapping[str, str]) -> Folders:
        home = os.path.realpath(environment.get("HOME") or os.path.expanduser("~"))

        def xdg(variable: str, default: str) -> str:
            base = environment.get(variable, "")
            return os.path.realpath(os.path.join(base if os.path.isabs(base) else default, "safe-exec"))

        return Folders(home, xdg("XDG_CONFIG_HOME", home + "/.config"), xdg("XDG_STATE_HOME", home + "/.local/state"))

    def make(self, name: str) -> str:
        """A folder in the state, created for its owner's eyes only."""
        path = os.path.join(self.state, name)
        if not os.path.isdir(path):
            os.makedirs(self.state, mode=0o700, exist_ok=True)
            os.makedirs(path, mode=0o700, exist_ok=True)
        return path


def replace_file(path: str, content: bytes) -> None:
    """Readers see the old content or the new, never a part."""
    draft = f"{path}.{os.urandom(6).hex()}.tmp"
    with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
        file.write(content)
    os.replace(draft, path)
