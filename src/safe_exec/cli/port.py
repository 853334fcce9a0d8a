"""`safe-exec port`"""

from argparse import ArgumentParser

from safe_exec.errors import GuardError
from safe_exec.host.addresses import free_port


def main(arguments: list[str]) -> int:
    ArgumentParser("safe-exec port", description="Print a free port in 49152-65535.").parse_args(arguments)
    if (port := free_port()) is None:
        raise GuardError("no port could be confirmed free, so no server should be started")
    print(port)
    return 0
