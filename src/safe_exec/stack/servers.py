"""PostgreSQL and Redis from the machine's own programs, with their data in memory."""

import os
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from safe_exec.errors import GuardError
from safe_exec.lean import digest
from safe_exec.sandbox.foreground import Unavailable, is_nested
from safe_exec.sandbox.lifecycle import stop_descendants
from safe_exec.sandbox.plan import Plan
from safe_exec.stack import confinement, folders, programs
from safe_exec.stack.names import LOOPBACK, Run, secret
from safe_exec.stack.processes import LINUX, die_with_parent, hosted, kill_each

_PREFIX = "safe-exec-stack-"
_PATIENCE = 120  # seconds
_LOCALE = "C.UTF-8" if sys.platform == "linux" else "en_US.UTF-8"
_INITDB = [
    *"--username=postgres --auth=reject --encoding=UTF8 --lc-messages=C --no-sync --wal-segsize=1".split(),
    f"--locale={_LOCALE}",
]
_POSTGRES_SETTINGS = f"""
listen_addresses = '{LOOPBACK}'
unix_socket_directories = ''
dynamic_shared_memory_type = mmap
fsync = off
synchronous_commit = off
full_page_writes = off
max_wal_size = 64MB
min_wal_size = 8MB
max_connections = 200
log_min_messages = log
password_encryption = 'scram-sha-256'
"""
_FAR_REACHING = ("CONFIG", "DEBUG", "MIGRATE", "MODULE", "REPLICAOF", "SLAVEOF")  # Redis commands


class Stack(NamedTuple):
    """What a running stack gives to its command."""

    variables: dict[str, str]
    ports: list[int]


def postgres_variables(port: int, user: str, password: str, database: str) -> dict[str, str]:
    login = ":".join(quote(part, safe="") for part in (user, password) if part)
    return {
        "TEST_DB_URL": f"postgresql://{login}@{LOOPBACK}:{port}/{quote(database, safe='')}",
        # With these, a client that names no server finds this one, and not the developer's.
        "PGHOST": LOOPBACK,
        "PGPORT": str(port),
        "PGUSER": user,
        "PGPASSWORD": password,
        "PGDATABASE": database,
    }


def redis_variables(port: int, password: str) -> dict[str, str]:
    login = f"default:{quote(password, safe='')}@" if password else ""
    return {"TEST_REDIS_URL": f"redis://{login}{LOOPBACK}:{port}/0"}


@contextmanager
def running(run: Run, services: list[str], plan: Plan) -> Iterator[Stack]:
    """In namespaces where the machine permits them, and otherwise under a watchdog."""
    found = {
        name: programs.postgres_folder("postgres", "initdb") if name == "postgres" else programs.redis_server()
        for name in services
    }
    ports = {name: run.claim_port() for name in services}
    for base in folders.bases():
        folders.sweep(base, _PREFIX, _stop_strays)

    def start(folder: Path) -> dict[str, str]:
        servers = _Servers(run, folder, plan)
        variables: dict[str, str] = {}
        for name, program in found.items():
            variables |= (servers.postgres if name == "postgres" else servers.redis)(program, ports[name])
        servers.wait_until_ready()
        return variables

    @contextmanager
    def in_namespaces(_: object) -> Iterator[dict[str, str]]:
        yield start(folders.MEMORY)

    @contextmanager
    def under_watch(_: object) -> Iterator[dict[str, str]]:
        with folders.held(folder := folders.bases()[0] / (_PREFIX + run.id)):
            try:
                confinement.shed_root()
                yield start(folder)
            finally:
                stop_descendants()

    # Under containment a mount fails, and the supervisor could not follow paths into one.
    if LINUX and not is_nested():
        with suppress(Unavailable), hosted(in_namespaces, confinement.enter_namespaces) as variables:
            yield Stack(variables, list(ports.values()))
            return
    with hosted(under_watch) as variables:
        yield Stack(variables, list(ports.values()))


def _stop_strays(folder: Path) -> bool:
    """A server's processes work in its folder, which tells them from any that have since got their ids."""
    names = ("postgres", "redis-server", "valkey-server")
    return kill_each(lambda each: each.name().startswith(names) and Path(each.cwd()).is_relative_to(folder.resolve()))


class _Servers:
    def __init__(self, run: Run, folder: Path, plan: Plan) -> None:
        self._run, self._folder, self._state = run, folder, plan.context.places.folders
        self._confinement = confinement.Confinement(plan, folder) if confinement.can_confine() else None
        self._is_held_in = bool(self._confinement) or is_nested()
        self._starting: dict[str, subprocess.Popen[bytes]] = {}
        self._hand_over(folder)

    def _hand_over(self, top: Path) -> None:
        for path in [top, *top.rglob("*")] if os.geteuid() == 0 else ():
            os.chown(path, confinement.NOBODY, confinement.NOBODY, follow_symlinks=False)

    def _start(self, name: str, argv: list[str], stdin: str, confined: bool = True) -> subprocess.Popen[bytes]:
        """Secrets go through stdin, where `ps` does not show them."""

        def prepare() -> None:
            if self._confinement and confined:
                self._confinement.apply()
            if os.geteuid() == 0:
                os.setgroups([])
                os.setgid(confinement.NOBODY)
                os.setuid(confinement.NOBODY)
            die_with_parent()

        environment = {name: os.environ[name] for name in ("PATH", "LD_LIBRARY_PATH") if name in os.environ}
        with open(self._folder / f"{name}.log", "wb") as log:
            try:
                process = subprocess.Popen(
                    argv, env=environment | {"TZ": "UTC", "LC_ALL": _LOCALE},
                    stdin=subprocess.PIPE, stdout=log, stderr=log, bufsize=0, cwd=self._folder, preexec_fn=prepare,
                )  # fmt: skip
            except OSError as error:
                remedy = "; root runs it as nobody, so install it where every user can read it" * (os.geteuid() == 0)
                raise GuardError(f"{argv[0]} did not start: {error.strerror}{remedy}") from None
        assert process.stdin
        with suppress(BrokenPipeError), process.stdin:  # its log will say why it has gone
            process.stdin.write(stdin.encode())
        return process

    def _finish(self, name: str, argv: list[str], stdin: str = "", confined: bool = True) -> None:
        if self._start(name, argv, stdin, confined).wait(_PATIENCE):
            raise self._failure(name)

    def _log(self, name: str) -> str:
        return (self._folder / f"{name}.log").read_text(errors="replace")

    def _failure(self, name: str) -> GuardError:
        lines = [line for line in self._log(name).splitlines() if line.strip() and "PASSWORD" not in line]
        return GuardError("\n".join([f"{name} did not start; its last words were:", *lines[-5:]]))

    def wait_until_ready(self) -> None:
        deadline = time.monotonic() + _PATIENCE
        for name, process in self._starting.items():
            while "ready to accept connections" not in self._log(name).lower():
                if process.poll() is not None or time.monotonic() > deadline:
                    raise self._failure(name)
                time.sleep(0.002)
        if "postgres" in self._starting:
            _, segment = (self._folder / "postgres/postmaster.pid").read_text().split("\n")[6].split()
            confinement.free_when_unused(int(segment))

    def redis(self, program: str, port: int) -> dict[str, str]:
        password = secret()
        settings = [f"bind {LOOPBACK}", f"port {port}", f"requirepass {password}", 'save ""', "appendonly no"]
        settings += [] if self._is_held_in else [f'rename-command {command} ""' for command in _FAR_REACHING]
        self._starting["redis"] = self._start("redis", [program, "-"], "\n".join(settings) + "\n")
        return redis_variables(port, password)

    def postgres(self, tools: str, port: int) -> dict[str, str]:
        data, name, password = self._folder / "postgres", f"test_{self._run.id}", secret()
        server = f"{tools}/postgres"
        template = self._template(server)
        # A superuser can run programs as the server, which is harmless only where the server is held in.
        powers = "SUPERUSER" if self._is_held_in else "CREATEDB"
        script = f"CREATE ROLE {name} LOGIN {powers} PASSWORD '{password}'\nCREATE DATABASE {name} OWNER {name}\n"
        try:
            if template.is_dir():
                shutil.copytree(template, data, copy_function=shutil.copyfile)
                self._hand_over(data)
            else:
                self._initialise(f"{tools}/initdb", data, template)
            self._finish("postgres", [server, "--single", "-D", str(data), "--exit_on_error=on", "template1"], script)
        except (GuardError, shutil.Error):
            if not is_nested():
                shutil.rmtree(template, ignore_errors=True)  # it may be damaged, and the next run makes another
            raise
        self._starting["postgres"] = self._start("postgres", [server, "-D", str(data), "-p", str(port)], "")
        return postgres_variables(port, name, password, name)

    def _template(self, server: str) -> Path:
        """It is kept with the guard's state, where no command can tamper with it."""
        build = os.stat(server)
        recipe = repr((build.st_size, build.st_mtime_ns, _INITDB, _POSTGRES_SETTINGS))
        return Path(self._state.state, "stack", f"postgres-{digest(server)[:12]}-{digest(recipe)[:12]}")

    def _initialise(self, initdb: str, data: Path, template: Path) -> None:
        """The first superuser has no password, so nobody can log in with that name."""
        self._finish("initdb", [initdb, *_INITDB, str(data)], confined=False)
        (data / "pg_hba.conf").write_text(f"host all all {LOOPBACK}/32 scram-sha-256\n")
        with open(data / "postgresql.conf", "a") as settings:
            settings.write(_POSTGRES_SETTINGS)
        if not is_nested():
            draft = template.with_name(f"draft-{self._run.id}")
            with suppress(OSError):  # the state is read-only, or another run was quicker
                self._state.make("stack")
                folders.sweep(template.parent, "draft-")
                with folders.held(draft):
                    shutil.copytree(data, draft / "data", copy_function=shutil.copyfile)
                    (draft / "data").rename(template)
                for older in set(template.parent.glob(template.name[:-12] + "*")) - {template}:
                    shutil.rmtree(older)
