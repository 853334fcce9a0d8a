"""Who owns a process or a port. A session's processes are the descendants of its supervisors."""

import psutil


def descendants(supervisors: list[int]) -> list[psutil.Process]:
    found = []
    for pid in supervisors:
        try:
            found += psutil.Process(pid).children(recursive=True)
        except psutil.Error:
            continue
    return found


def owns_process(supervisors: list[int], pid: int) -> bool:
    return any(process.pid == pid for process in descendants(supervisors))


def ports(supervisors: list[int]) -> dict[int, int]:
    """The TCP ports on which the session listens, each with a process that holds it."""
    found: dict[int, int] = {}
    for process in descendants(supervisors):
        try:
            listening = [c.laddr.port for c in process.net_connections("tcp") if c.status == psutil.CONN_LISTEN]
            found = dict.fromkeys(listening, process.pid) | found
        except psutil.Error:
            continue
    return found


def describe(pid: int) -> str:
    try:
        return psutil.Process(pid).name()
    except (psutil.Error, OverflowError):
        return ""
