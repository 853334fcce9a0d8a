"""Hosts and ports, as they appear in arguments."""

from __future__ import annotations

from safe_exec.lean import NamedTuple
from safe_exec.shell.values import ANY, known, shown

WILDCARDS = ("0.0.0.0", "::", "0", "*", "")
FIRST_UNPRIVILEGED, FIRST_EPHEMERAL, LAST_PORT = 1024, 49152, 65535
_DEFAULT_PORTS = {"http": "80", "https": "443", "ws": "80", "wss": "443", "ssh": "22", "ftp": "21"}


class Address(NamedTuple):
    host: str
    port: str = ""
    scheme: str = ""

    @staticmethod
    def parse(text: str) -> Address:
        """From a URL, `user@host:port`, `host:path` or a bare host."""
        scheme, separator, rest = text.partition("://")
        if not separator or "/" in scheme:
            scheme, rest = "", text
        for end in "/?#":
            rest = rest.partition(end)[0]
        rest = rest.rpartition("@")[2]
        if rest.startswith("["):
            host, _, port = rest[1:].partition("]")
        else:
            host, _, port = (rest, "", "") if "::" in rest and rest.count(":") > 1 else rest.partition(":")
        port = port.removeprefix(":")
        is_port = (port.isascii() and port.isdecimal() and len(port) < 6) or not known(port)
        return Address(ANY if ANY in host else host.lower().rstrip("."), port if is_port else "", scheme.lower())

    @property
    def is_loopback(self) -> bool:
        host = self.host.removeprefix("::ffff:")
        is_number = host.startswith("127.") and host.replace(".", "").isdecimal()
        return is_number or host in ("localhost", "::1", "ip6-localhost") or host.endswith(".localhost")

    @property
    def is_local(self) -> bool:
        """Connecting to a wildcard address reaches this machine too."""
        return self.is_loopback or self.host in WILDCARDS

    def with_port(self, default: str = "") -> Address:
        return self._replace(port=self.port or _DEFAULT_PORTS.get(self.scheme, default))

    def __str__(self) -> str:
        host = "localhost" if self.is_local else shown(self.host)
        return f"{f'[{host}]' if ':' in host else host}:{shown(self.port)}" if self.port else host


def is_free(port: int) -> bool:
    """Whether a server could listen on this port on loopback, by trying."""
    import errno
    import socket

    for family, host in ((socket.AF_INET, "127.0.0.1"), (socket.AF_INET6, "::1")):
        try:
            with socket.socket(family) as probe:
                probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)  # as servers do, to ignore TIME_WAIT
                probe.bind((host, port))
        except OSError as error:
            if family == socket.AF_INET or error.errno == errno.EADDRINUSE:
                return False
    return True


def free_port() -> int | None:
    import random

    ports = random.sample(range(FIRST_EPHEMERAL, LAST_PORT + 1), 200)
    return next(filter(is_free, ports), None)
