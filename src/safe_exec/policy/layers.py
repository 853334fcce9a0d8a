"""Layers the shipped policies, the user's file and the project's file."""

from __future__ import annotations

import os
import stat

from safe_exec.errors import PolicyError
from safe_exec.lean import digest
from safe_exec.model.effects import Category
from safe_exec.model.verdicts import Tier, Verdict
from safe_exec.policy.cache import Cache
from safe_exec.policy.folders import PROJECT_FILE, Folders, replace_file
from safe_exec.policy.model import PRESETS, Layer, Paths, Policy, Rule, Settings
from safe_exec.policy.tables import Shipped

_MAX_SIZE = 1 << 20
_HOME_VARIABLES = ("$HOME", "${HOME}")


def shipped(cache: Cache) -> Policy:
    """The policy of a user who has no file."""
    compiled = cache.shipped()
    return Policy(
        preset="protocol",
        tier=None,
        rules=[],
        paths=Paths(workspace=[], caches=[], protected=[], credentials=[]),
        settings=Settings(),
        catalog=compiled["catalog"],
        shipped=Shipped.of(compiled),
        presets=compiled["presets"],
        sources=[],
        untrusted=[],
    )


def load(folders: Folders, project: str | None) -> Policy:
    cache = Cache(folders)
    policy = shipped(cache)
    path = os.path.join(folders.config, "policy.toml")
    if (content := read(path)) is not None:
        from safe_exec.policy.ownership import refuse_if_others_can_replace

        # A project's file needs no such test: it loosens nothing unless its exact content is trusted.
        refuse_if_others_can_replace(path, folders.home)
        policy = _over(policy, cache.file(path, content), path, folders.home, project)
    if project and (content := read(path := os.path.join(project, PROJECT_FILE))) is not None:
        written = cache.file(path, content)
        layer = _without_users_keys(written)
        if not is_trusted(folders, path, content):
            layer = _tightening_only(layer, policy.preset)
        policy = _over(policy, layer, path, folders.home, project)._replace(untrusted=_ignored(written, layer))
    return policy._replace(rules=policy.preset_rules(policy.preset) + policy.rules)


def read(path: str) -> bytes | None:
    try:
        with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as file:
            is_ordinary = stat.S_ISREG(os.fstat(file.fileno()).st_mode)
            content = file.read(_MAX_SIZE + 1) if is_ordinary else None
    except (FileNotFoundError, NotADirectoryError):
        if os.path.islink(path):
            raise PolicyError(f"{path}: a link to a file that is missing") from None
        return None
    except OSError as error:
        raise PolicyError(f"{path}: {error.strerror}") from None
    if content is None or len(content) > _MAX_SIZE:
        raise PolicyError(f"{path}: not an ordinary file of at most 1 MiB")
    return content


def is_trusted(folders: Folders, path: str, content: bytes) -> bool:
    return os.path.exists(f"{folders.state}/trusted/{_trust_name(path, content)}")


def trust(folders: Folders, path: str, content: bytes) -> None:
    replace_file(f"{folders.make('trusted')}/{_trust_name(path, content)}", os.fsencode(path))


def _trust_name(path: str, content: bytes) -> str:
    return "v1-" + digest(os.fsencode(path) + b"\0" + content)


def _without_users_keys(layer: Layer) -> Layer:
    """Even a trusted project cannot loosen the tier, or let a headless prompt confirm."""
    settings = dict(layer.settings)
    if settings.get("confirm_headless"):
        del settings["confirm_headless"]
    return layer._replace(tier=layer.tier if layer.tier is Tier.HOST else None, settings=settings)


def _tightening_only(layer: Layer, users_preset: str) -> Layer:
    no_looser = PRESETS[: PRESETS.index(users_preset) + 1]
    return layer._replace(
        preset=layer.preset if layer.preset in no_looser else None,
        rules=[rule for rule in layer.rules if rule.verdict is not Verdict.ALLOW],
        paths=layer.paths._replace(workspace=[], caches=[]),
        settings={field: value for field, value in layer.settings.items() if not field.startswith("containment_")},
        catalog={},
    )


def _ignored(written: Layer, kept: Layer) -> list[str]:
    """The parts of a project's file that do not count, by the names that its author knows."""
    fields = [field for field in Layer._fields if getattr(written, field) != getattr(kept, field)]
    return ["allow" if field == "rules" else field for field in fields]


def _over(policy: Policy, layer: Layer, source: str, home: str, project: str | None) -> Policy:
    def absolute(path: str) -> str:
        first, slash, rest = path.partition("/")
        if first in ("~", *_HOME_VARIABLES):
            path = home + slash + rest
        return os.path.realpath(os.path.join(project or "/nonexistent", path))

    def anchored(rule: Rule) -> Rule:
        """A request shows a file of the project by its relative path, which looks like any other name."""
        if rule.target.startswith(("~", "/", ".", *_HOME_VARIABLES)):
            return rule._replace(target=absolute(rule.target))
        if rule.target[:1] in ("", "*") or rule.category in (Category.B1, Category.B2, Category.F):
            return rule
        may_be_discarded = rule.action == "discard" or (not rule.action and " " in rule.target)
        if rule.category == Category.A and not may_be_discarded:
            return rule._replace(target=absolute(rule.target))
        return rule._replace(path=absolute(rule.target))

    rules = list(map(anchored, layer.rules))
    paths = [[*earlier, *map(absolute, added)] for earlier, added in zip(policy.paths, layer.paths, strict=True)]
    return policy._replace(
        preset=layer.preset or policy.preset,
        tier=layer.tier or policy.tier,
        rules=policy.rules + rules,
        paths=Paths(*paths),
        settings=policy.settings._replace(**layer.settings),
        catalog={**policy.catalog, **layer.catalog},
        sources=[*policy.sources, source],
        has_own_programs=policy.has_own_programs or bool(layer.catalog),
    )
