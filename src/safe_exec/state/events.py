"""Supervisor and approval events. structlog carries their context, and the audit log stores them."""

from typing import Any

import structlog

from safe_exec.state.audit import Audit


class _Sink:
    def __init__(self, audit: Audit) -> None:
        self._audit = audit

    def info(self, **record: Any) -> None:
        self._audit.append(record)


def logger(audit: Audit, **context: Any) -> Any:
    """Its `info(event, **fields)` appends one record. A host program's structlog settings do not apply."""
    return structlog.BoundLogger(_Sink(audit), processors=[], context=context)
