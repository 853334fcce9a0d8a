"""Deleting or moving a folder counts for all that is in it."""

import itertools
import os
import sys

import pytest
from support.machine import wait_until

SERVER = """import os, socket, sys
server = socket.socket(socket.AF_UNIX)
server.bind(sys.argv[1]); server.listen(); os.rename(sys.argv[1], sys.argv[2])
open("ready", "w"); sys.stdin.read()"""


def test_no_folder_is_too_large_to_be_searched(machine):
    machine.write({"svc/z/api/.env": "", "build/a/.env": "", "node_modules/a/.env": ""})
    for number in range(3500):
        os.link(machine.notes, machine.project / f"svc/{number}")
    assert machine.verdict("mv svc build/svc") == "ask"
    assert machine.verdict("rm -rf node_modules; mv build old") == "allow"


def test_a_folder_that_cannot_be_read_may_hold_anything(machine, monkeypatch):
    machine.write({"svc/closed/.env": ""})
    places, closed, scandir, access = machine.guard().places, f"{machine.project}/svc/closed", os.scandir, os.access

    def refusing(folder):  # as for any user but root
        if folder == closed:
            raise PermissionError
        return scandir(folder)

    with monkeypatch.context() as patch:
        patch.setattr(os, "scandir", refusing)
        patch.setattr(os, "access", lambda path, *a, **k: path != closed and access(path, *a, **k))
        assert [effect.target for effect in places.judge_tree("delete", f"{machine.project}/svc")] == [closed]


@pytest.mark.parametrize("source", ["template", "node_modules/template", ""])
def test_a_folder_or_a_link_cannot_bring_settings_along(machine, source):
    machine.write({"template/settings.json": "", "node_modules/template/settings.json": ""})
    places, source = machine.guard().places, source and f"{machine.project}/{source}"
    assert places.judge_arrival(source, f"{machine.project}/.claude")[0].scope == "guard"
    assert not places.judge_arrival(source, f"{machine.project}/other")


def test_the_journals_store_and_linked_settings_are_the_guards_own(machine, link):
    machine.write({"config/agent.json": "{}"})
    link("project/.claude/settings.json", "project/config/agent.json")
    assert machine.verdict("touch .git/.safe-exec-journal/a/b") == machine.verdict("rm -r config") == "deny"


def test_the_runtime_folder_is_scratch_space_but_for_its_services(machine):
    env = {"XDG_RUNTIME_DIR": f"{machine.root}/run"}
    assert machine.verdict("touch $XDG_RUNTIME_DIR/ccache-tmp/a", **env) == "allow"
    for name in ("systemd/user/a.service", "gvfs/share/a", "containers/auth.json", ""):
        assert machine.verdict(f"rm -r $XDG_RUNTIME_DIR/{name}", **env) == "ask"


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux lists its sockets")
@pytest.mark.parametrize("bound", ["{folder}/s", "s", "{folder}/s.Xy12"])
def test_a_socket_is_kept_while_another_program_uses_it(machine, bound):
    folder = machine.root / "t/mux-1"
    folder.mkdir(parents=True)
    env, sweep = {"TMPDIR": str(folder.parent)}, ("check", f"rm -rf {folder.parent}/mux-*")
    server = machine.start(sys.executable, "-c", SERVER, bound.format(folder=folder), "s", cwd=folder, stdin=-1)
    assert wait_until((folder / "ready").exists)
    assert "another program" in machine.safe_exec(*sweep, **env).stdout
    assert not machine.guard(**env).places.judge_tree("delete", str(folder))  # to this process it is a child's
    server.communicate()
    assert machine.safe_exec(*sweep, **env).stdout.startswith("allow")


def test_remembering_a_plain_folder_changes_no_answer(machine, link, monkeypatch):
    machine.policy('[paths]\nprotected = ["data/*.csv", "keep"]\nworkspace = ["~/.config"]\ncredentials = ["keys"]\n')
    link("project/.git/hooks/pre-push", "project/scripts/check")
    link(".zshrc", "project/src/rc")
    quick, thorough = machine.guard().places, machine.guard().places
    monkeypatch.setattr(thorough, "_is_plain_folder", lambda _: False)
    names = (
        "a .env .git hooks config .claude settings.json data a.csv keep keys scripts check src rc gh hosts.yml".split()
    )
    for root in (machine.project, machine.home / ".config", machine.home):
        for parts in itertools.chain(*(itertools.product(names, repeat=depth) for depth in (1, 2, 3))):
            path = "/".join([str(root), *parts])
            assert quick.judge_change("write", path) == thorough.judge_change("write", path), path
