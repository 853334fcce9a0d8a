"""`stack run --compose` and `stack init`, against the real Compose and a mock engine."""

import json
import os
import shutil
import signal
from pathlib import Path

import psutil
import pytest
from support.machine import PYTHON, SAFE_EXEC, require, wait_until

from safe_exec.stack.names import CATEGORIES, port_block

FILE = "docker-compose.test-integration.yml"
SHOW = ["python3", "-c", "import json, os; print(json.dumps(dict(os.environ)))"]
DOWN = ["down", "--volumes", "--remove-orphans", "--rmi", "local", "--timeout", "0"]


@pytest.fixture
def docker(contained):
    """Gives the calls that have reached the engine."""
    require("docker-compose")
    machine, log = contained, contained.root / "calls"
    mock = f'#!/bin/sh\nexec {PYTHON} {Path(__file__).with_name("mock_docker.py")} "$@"\n'
    machine.write({"bin/docker": mock, "calls": "", "tmp/.keep": ""}, machine.root, executable=True)
    (machine.root / "bin/safe-exec").symlink_to(SAFE_EXEC)
    machine.env |= {"REAL_COMPOSE": shutil.which("docker-compose"), "DOCKER_CALLS": str(log)}
    machine.env["TMPDIR"] = str(machine.root / "tmp")
    assert machine.safe_exec("stack", "init", "--with", "postgres,redis").returncode == 0
    return lambda: list(map(json.loads, log.read_text().splitlines()))


def run(machine, *command, category="integration", **env):
    return machine.safe_exec("stack", "run", category, "--compose", FILE, "--", *command, **env)


@pytest.mark.parametrize("category", CATEGORIES)
def test_init_writes_a_file_that_passes_the_lint(machine, category):
    (folder := machine.home / "Café Shop!").mkdir()
    assert machine.safe_exec("stack", "init", category, "--with", "redis,postgres", cwd=folder).returncode == 0
    file = folder / f"docker-compose.test-{category}.yml"
    assert f"\nname: cafe-shop-test-{category}\n" in file.read_text()
    done = machine.safe_exec("stack", "lint", file)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


def test_init_overwrites_nothing(machine):
    machine.write({FILE: "mine"})
    assert "File exists" in machine.safe_exec("stack", "init").stderr
    assert (machine.project / FILE).read_text() == "mine"


def test_each_run_has_its_own_names_ports_and_secrets(machine, docker):
    dev = {"TEST_DB_PASSWORD": "dev", "COMPOSE_PROJECT_NAME": "dev", "COMPOSE_FILE": "dev.yml"}
    first, second = (json.loads(run(machine, *SHOW, **dev).stdout) for _ in range(2))
    up, down, _, _ = docker()
    name, services = "project-test-integration-" + first["TEST_RUN_ID"], up["model"]["services"]
    assert up["arguments"] == ["--project-name", name, "--file", "-", "up", "--detach", "--wait"]
    assert down["arguments"] == ["--project-name", name, *DOWN]
    assert up["model"]["networks"]["default"]["name"] == f"{name}_default"
    assert "container_name" not in services["postgres"]
    assert services["postgres"]["networks"]["default"]["aliases"] == ["project-test-integration-postgres"]
    [database], [cache] = services["postgres"]["ports"], services["redis"]["ports"]
    assert {int(database["published"]), int(cache["published"])} <= set(port_block("integration"))
    password = services["postgres"]["environment"]["POSTGRES_PASSWORD"]
    assert len(password) == 32 and password != second["TEST_DB_PASSWORD"]
    address = f"127.0.0.1:{database['published']}/project_test"
    assert first["TEST_DB_URL"] == f"postgresql://project_test:{password}@{address}"
    assert (
        first["TEST_REDIS_URL"] == f"redis://default:{services['redis']['command'][2]}@127.0.0.1:{cache['published']}/0"
    )
    assert os.listdir(machine.root / "tmp") == [".keep"]


def test_what_has_a_global_name_is_renamed_and_the_rest_is_kept(machine, docker):
    text = """name: shop-test-integration
services:
  app:
    image: app
    restart: always
    command: echo $$HOME
    ports: ["8080", "0.0.0.0:${WEB_PORT:-80}:80"]
    volumes: ["./src:/src", "modules:/app/node_modules"]
  debugger: {image: debugger, profiles: [debug]}
volumes:
  modules: {name: shop_modules}
"""
    machine.write({FILE: text})
    assert run(machine, "true").returncode == 0
    model = docker()[0]["model"]
    [app] = model["services"].values()
    assert model["volumes"]["modules"]["name"] == model["name"] + "_modules"
    assert (app["command"], app["restart"]) == (["echo", "$$HOME"], "on-failure")
    assert app["volumes"][0]["source"] == f"{machine.project}/src"
    assert [(p["host_ip"], int(p["published"]) in port_block("integration")) for p in app["ports"]] == [
        ("127.0.0.1", True)
    ] * 2


@pytest.mark.parametrize(
    ("text", "status", "message"),
    [
        ("name: shop-test-integration\nservices: {db: {image: redis, ports: ['6379:6379']}}", 1, "fixed-port"),
        ("name: shop-test-load\nservices: {db: {image: redis}}", 2, "is the load stack"),
        ("name: shop-test-integration\nservices: {db: {image: '${NOPE:?set it}'}}", 125, "NOPE"),
        ("services: [", 2, "not valid YAML"),
        (
            "# safe-exec: ignore-file shared-network -- we like it\nname: shop-test-integration\n"
            "services: {db: {image: redis}}\nnetworks: {default: {name: dev, external: true}}",
            2,
            "networks.default is external",
        ),
    ],
)
def test_a_file_that_will_not_do_starts_nothing(machine, docker, text, status, message):
    machine.write({FILE: text})
    done = run(machine, "echo", "ran")
    assert (done.returncode, done.stdout, docker()) == (status, "", []) and message in done.stderr


def test_a_failed_start_is_torn_down(machine, docker):
    done = run(machine, "echo", "ran", DOCKER_FAILS="up")
    assert (done.returncode, done.stdout) == (125, "") and "the engine says no" in done.stderr
    assert docker()[-1]["arguments"][2:] == DOWN


@pytest.mark.parametrize("moment", ["up", "the command"])
def test_kill_9_tears_the_project_down(machine, docker, moment):
    argv = ["stack", "run", "integration", "--compose", FILE, "--", "sh", "-c", "touch began; sleep 600"]
    front = machine.start(SAFE_EXEC, *argv, env={"DOCKER_HANGS": moment})
    assert wait_until(docker if moment == "up" else (machine.project / "began").exists)
    processes = psutil.Process(front.pid).children(recursive=True)
    os.killpg(front.pid, signal.SIGKILL)
    assert wait_until(lambda: docker()[-1]["arguments"][2:] == DOWN)
    assert wait_until(lambda: not any(Path(f"/proc/{process.pid}/cwd").exists() for process in processes))


def test_a_failed_teardown_is_reported_and_retried_but_no_other_project_is_touched(machine, docker):
    done = run(machine, "sh", "-c", "exit 4", DOCKER_FAILS="down")
    name = docker()[0]["arguments"][1]
    assert done.returncode == 4 and f"docker compose -p {name} down" in done.stderr
    [record] = (machine.root / "tmp").glob("safe-exec-compose-*")
    (record / "shop").touch()
    assert run(machine, "true").returncode == 0
    assert docker()[2]["arguments"] == ["--project-name", name, *DOWN]
    assert len(docker()) == 5 and not record.exists()


def test_an_agent_is_asked_once_before_containers_start(machine, docker):
    command = f"safe-exec stack run integration --compose {FILE} -- sh job.sh"
    machine.write({"job.sh": f"echo ran; rm {machine.notes}"})
    done = machine.safe_exec("-c", command)
    assert (done.returncode, docker()) == (75, [])
    machine.restate(done.stderr.rpartition(": ")[2])
    done = machine.safe_exec("-c", command)
    assert done.stdout == "ran\n" and len(docker()) == 2
    assert "blocked under containment" in done.stderr and machine.notes.exists()
