"""One boundary on one kernel: what Landlock enforces, and which calls stop for the supervisor."""

from __future__ import annotations

import os

from safe_exec.lean import TYPE_CHECKING, NamedTuple
from safe_exec.model.invocations import Need
from safe_exec.policy.model import Transport
from safe_exec.sandbox.foreground import Unavailable
from safe_exec.sandbox.linux.abilities import degrade, probe
from safe_exec.sandbox.linux.landlock import Ruleset, can_hide, inherited_files
from safe_exec.sandbox.linux.seccomp import Traps

if TYPE_CHECKING:
    from safe_exec.sandbox.boundary import Boundary
    from safe_exec.sandbox.linux.abilities import Abilities, Enforcement
    from safe_exec.sandbox.plan import Plan


class Rendering(NamedTuple):
    boundary: Boundary  # with the files that the caller has open for writing among its devices
    enforcement: Enforcement
    ruleset: Ruleset
    traps: Traps


def prepare(plan: Plan) -> Rendering:
    """For this kernel, and the transport that the policy asks for. Raises `Unavailable`."""
    transport, abilities = plan.context.policy.settings.containment_transport, probe()
    if transport is Transport.NOTIFY and not abilities.notify:
        raise Unavailable("the notify transport needs Linux 5.9")
    if plan.boundary.cache_homes:
        _make_cache_folders(plan)
    return render(plan, abilities, wants_ptrace=transport is Transport.PTRACE)


def render(plan: Plan, abilities: Abilities, wants_ptrace: bool) -> Rendering:
    boundary = plan.boundary._replace(devices=(*plan.boundary.devices, *inherited_files()))
    enforcement = degrade(abilities, wants_ptrace, can_hide(boundary), bool(boundary.openings))
    # Landlock cannot tell a command's own entries in /proc from the rest, so the supervisor judges those.
    opened = boundary._replace(writable=(*boundary.writable, "/proc"))
    ruleset = Ruleset(opened, enforcement.landlock, plan.context.places, with_openings=not enforcement.hands_over)
    traps = Traps(
        reads=_must_judge_reads(boundary, enforcement, ruleset),
        links=Need.DESCRIPTORS in boundary.needs,
        lengths=plan.observer is not None,
        socket_options=not enforcement.borrows_sockets,
    )
    return Rendering(boundary, enforcement, ruleset, traps)


def _make_cache_folders(plan: Plan) -> None:
    """Landlock can permit only what exists, so an installed tool's cache is made for it."""
    context = plan.context
    search_path = context.environment.get("PATH", os.defpath).split(":")  # os.get_exec_path imports `warnings`
    for tool, folders in plan.table.made_for.items():
        missing = [folder for folder in context.places.expand(folders) if not os.path.exists(folder)]
        if missing and any(os.path.exists(f"{path}/{tool}") for path in search_path):
            try:
                for folder in missing:
                    os.makedirs(folder, exist_ok=True)
            except OSError:
                continue  # the tool will meet the same error, and report it


def _must_judge_reads(boundary: Boundary, enforcement: Enforcement, ruleset: Ruleset) -> bool:
    if not enforcement.landlock.reading or boundary.masked or boundary.needs & {Need.DESCRIPTORS, Need.REGISTRY}:
        return True
    may_grow = [*(opening.path for opening in boundary.openings), *filter(os.path.isdir, boundary.cache_homes)]
    return not all(map(ruleset.lets_read, may_grow))
