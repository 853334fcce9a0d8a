"""Finding the servers' programs on this machine."""

import glob
import os
import re
import shutil
import sys

from safe_exec.errors import GuardError

# Where packages keep PostgreSQL off PATH.
_POSTGRES_FOLDERS = (
    "/usr/lib/postgresql/*/bin",
    "/usr/pgsql-*/bin",
    "/usr/libexec/postgresql*",
    "/opt/homebrew/opt/postgresql*/bin",
    "/usr/local/opt/postgresql*/bin",
    "/Applications/Postgres.app/Contents/Versions/*/bin",
)
_INSTALLERS = {
    "apt-get": "sudo apt-get install",
    "dnf": "sudo dnf install",
    "pacman": "sudo pacman -S",
    "apk": "sudo apk add",
}
_PACKAGES = {
    "postgres": {"": "postgresql", "dnf": "postgresql-server"},
    "psql": {"": "postgresql", "apt-get": "postgresql-client", "apk": "postgresql-client"},
    "redis-server": {"": "redis", "apt-get": "redis-server", "pacman": "valkey"},
    "docker compose": {"": "docker-compose", "apt-get": "docker-compose-plugin", "apk": "docker-cli-compose"},
}


def missing(program: str) -> GuardError:
    manager = next((name for name in _INSTALLERS if os.path.exists(f"/usr/bin/{name}")), "apk")
    manager, install = ("", "brew install") if sys.platform == "darwin" else (manager, _INSTALLERS[manager])
    package = _PACKAGES[program].get(manager, _PACKAGES[program][""])
    return GuardError(f"{program} is not installed; install it with: {install} {package}")


def postgres_folder(*programs: str) -> str:
    """The first folder that has all of these: by PATH, then the newest version."""
    on_path = [os.path.dirname(os.path.realpath(path)) for path in map(shutil.which, programs) if path]
    packaged = [folder for pattern in _POSTGRES_FOLDERS for folder in glob.glob(pattern)]
    packaged.sort(key=lambda folder: [int(number) for number in re.findall(r"\d+", folder)], reverse=True)
    for folder in on_path + packaged:
        if all(os.access(f"{folder}/{program}", os.X_OK) for program in programs):
            return folder
    raise missing(programs[0])


def redis_server() -> str:
    if path := shutil.which("redis-server") or shutil.which("valkey-server"):
        return os.path.abspath(path)  # not its real path: the name that it is called by selects the server
    raise missing("redis-server")
