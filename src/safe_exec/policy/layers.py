"""Layers the shipped policies, the user's file and the project's file."""

from __future__ import annotations

import os
import stat

from safe_exec.errors import PolicyError
from safe_exec.lean import TYPE_CHECKING, digest
from safe_exec.policy.cache import Cache
from safe_exec.policy.folders import Folders, replace_file
from safe_exec.policy.model import Policy, Rule

if TYPE_CHECKING:
    from safe_exec.policy.model import Table

PROJECT_FILE = ".safe-exec.toml"
_DEFAULTS = {
    "confirm.headless": False,
    "containment.transport": "auto",
    "containment.lease": 1800,
    "e2e.systems": [],
}
_TIGHTENING_PATHS = ("protected", "credentials")
_MAX_SIZE = 1 << 20


def shipped(cache: Cache) -> Policy:
    tables = cache.shipped()
    paths: dict[str, list[str]] = {"workspace": [], "caches": [], "protected": [], "credentials": []}
    return Policy("protocol", "", [], paths, dict(_DEFAULTS), tables["catalog"], tables, [], [])


def load(folders: Folders, project: str | None) -> Policy:
    cache = Cache(folders)
    policy = shipped(cache)
    path = os.path.join(folders.config, "policy.toml")
    if (content := read(path)) is not None:
        policy = _over(policy, cache.file(path, content), path, folders.home, project)
    if project and (content := read(path := os.path.join(project, PROJECT_FILE))) is not None:
        layer, ignored = _limited(cache.file(path, content), is_trusted(folders, path, content))
        policy = _over(policy, layer, path, folders.home, project)._replace(untrusted=ignored)
    return policy._replace(rules=policy.preset_rules(policy.preset) + policy.rules)


def read(path: str) -> bytes | None:
    try:
        with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as file:
            mode = os.fstat(file.fileno()).st_mode
            content = file.read(_MAX_SIZE + 1) if stat.S_ISREG(mode) else None
    except (FileNotFoundError, NotADirectoryError):
        if os.path.islink(path):
            raise PolicyError(f"{path}: a link to a file that is missing") from None
        return None
    except OSError as error:
        raise PolicyError(f"{path}: {error.strerror}") from None
    if content is None or len(content) > _MAX_SIZE:
        raise PolicyError(f"{path}: not an ordinary file of at most 1 MiB")
    # A project's file needs no such test: it loosens nothing unless its exact content is trusted.
    if mode & stat.S_IWOTH and not path.endswith(PROJECT_FILE):
        raise PolicyError(f"{path}: anyone on this machine can change it; run: chmod o-w {path}")
    return content


def is_trusted(folders: Folders, path: str, content: bytes) -> bool:
    return os.path.exists(f"{folders.state}/trusted/{_trust_name(path, content)}")


def trust(folders: Folders, path: str, content: bytes) -> None:
    replace_file(f"{folders.make('trusted')}/{_trust_name(path, content)}", os.fsencode(path))


def _trust_name(path: str, content: bytes) -> str:
    return "v1-" + digest(os.fsencode(path) + b"\0" + content)


def _limited(layer: Table, trusted: bool) -> tuple[Table, list[str]]:
    """What counts of a project's file, and the names of what does not."""
    settings = layer["settings"]
    kept = {**layer, "tier": layer["tier"] if layer["tier"] == "host" else None}
    kept["settings"] = {k: v for k, v in settings.items() if k != "confirm.headless" or not v}
    if not trusted:
        kept |= {
            "preset": layer["preset"] if layer["preset"] == "protocol" else None,
            "rules": [rule for rule in layer["rules"] if rule["verdict"] != "allow"],
            "paths": {key: paths if key in _TIGHTENING_PATHS else [] for key, paths in layer["paths"].items()},
            "settings": {k: v for k, v in kept["settings"].items() if not k.startswith("containment.")},
            "catalog": {},
        }
    return kept, ["allow" if key == "rules" else key for key in layer if kept[key] != layer[key]]


def _over(policy: Policy, layer: Table, source: str, home: str, project: str | None) -> Policy:
    def absolute(path: str) -> str:
        if path == "~" or path.startswith("~/"):
            path = home + path[1:]
        return os.path.realpath(os.path.join(project or "/nonexistent", path))

    def targets(rule: Table) -> list[str]:
        target, action = rule.get("target", ""), rule.get("action")
        if target.startswith(("~", "/", ".")):
            return [absolute(target)]
        if rule.get("category") != "A" or target[:1] in "*" or action == "discard":
            return [target]
        # With no action, "uncommitted changes" may be a file, or what git discards.
        return [absolute(target)] + [target] * (not action and " " in target)

    rules = [Rule(source=source, **rule | {"target": target}) for rule in layer["rules"] for target in targets(rule)]
    return policy._replace(
        preset=layer["preset"] or policy.preset,
        tier=layer["tier"] or policy.tier,
        rules=policy.rules + rules,
        paths={key: paths + [absolute(p) for p in layer["paths"][key]] for key, paths in policy.paths.items()},
        settings=policy.settings | layer["settings"],
        catalog=policy.catalog | layer["catalog"],
        sources=[*policy.sources, source],
    )
