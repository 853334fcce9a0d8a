"""Writes, as lines for people and as JSON for programs."""

from collections import Counter
from functools import cache
from typing import Any

from safe_exec.display import printable, shorten
from safe_exec.isolation.readers import dependents
from safe_exec.isolation.scan import Scan, shown
from safe_exec.isolation.writes import Site, Write

_dependents = cache(dependents)


def place(site: Site) -> str:
    return f"{shown(site.scope.file.path)}:{site.call.line}"


def as_json(write: Write, scan: Scan) -> dict[str, Any]:
    path, judgement = write.site.scope.file.path, write.judgement
    return {
        "file": shown(path),
        "line": write.site.call.line,
        "resource": write.resource,
        "posture": judgement.posture,
        "scope": judgement.scope,
        "key": write.key,
        "value": write.value,
        "function": write.site.function.qualified,
        "reason": judgement.reason,
        "from_request": judgement.from_request,
        "global": write.global_reason or None,
        "readers": [{"file": shown(site.scope.file.path), "line": site.call.line} for site in write.readers],
        "dependents": _dependents(path.parent, scan.project.root),
    }


def headline(write: Write) -> str:
    posture = "global" if write.global_reason else write.judgement.posture
    return printable(f"{place(write.site)}: {posture} {write.resource} write: {shorten(write.key, 120)}")


def request_warning(write: Write) -> str:
    return f"{write.judgement.scope} comes from request input, so a client can name any tenant; use authentication"


def describe(write: Write, scan: Scan) -> str:
    readers = [place(site) for site in write.readers]
    more = f" and {len(readers) - 3} more" if len(readers) > 3 else ""
    rows = {
        "why": f"declared global: {write.global_reason}" if write.global_reason else write.judgement.reason,
        "warning": request_warning(write) if write.judgement.from_request else "",
        "value": shorten(write.value, 100),
        "readers": ", ".join(readers[:3]) + more or "none found",
        "dependents": ", ".join(_dependents(write.site.scope.file.path.parent, scan.project.root)),
    }
    return "\n".join([headline(write), *(f"  {name:<11}{printable(text)}" for name, text in rows.items() if text)])


def summary(scan: Scan) -> str:
    counts = Counter("global" if write.global_reason else write.judgement.posture for write in scan.writes)
    kinds = ", ".join(f"{counts[name]} {name}" for name in ("unscoped", "unclear", "scoped", "global") if counts[name])
    total, files = len(scan.writes), len(scan.files)
    return f"{total} shared write{'s' * (total != 1)} in {files} file{'s' * (files != 1)}" + (
        f": {kinds}" if kinds else ""
    )
