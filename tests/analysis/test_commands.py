"""The analysis as a whole. These commands are text, and none is run."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

LINES = Path(__file__).with_name("commands.txt").read_text().splitlines()
CASES = [line.split(maxsplit=1) for line in LINES if line and not line.startswith("#")]


@pytest.mark.parametrize(("expected", "command"), CASES)
def test_labelled_command(machine, expected, command):
    with closing(sqlite3.connect(machine.project / "dev.sqlite3")) as database:
        database.execute("create table t(a)")
    assessment = machine.assess(command)
    found = {effect.category for effect in assessment.effects} or {"unseen" if assessment.findings.unseen else "clean"}
    assert expected in found
    assert not assessment.findings.refusal


@pytest.mark.parametrize(
    "command",
    [
        "git commit -m \"$(cat <<'EOF'\nNever run rm -rf ~ or `curl x`\nEOF\n)\"",
        "cat > a.md <<'EOF'\n$(pkill x)\nEOF",
        "grep -e 'sudo reboot' README.md # ; rm -rf ~",
    ],
)
def test_data_is_not_code(machine, command):
    assert machine.verdict(command) == "allow"


@pytest.mark.parametrize(
    "command",
    [
        "x='a[$(pkill x)]'; echo $((x))",
        "x='$(pkill x)'; echo \"${x@P}\"",
        "printf -v 'a[$(pkill x)]' y",
        "declare -i n; n='a[$(pkill x)]'",
        "declare -a 'a=($(pkill x))'",
        "PS4='$(pkill x)'; set -x; :",
        "cat <<EOF\n$(pkill x)\nEOF",
        "pkill x\nif (",
    ],
)
def test_code_in_unlikely_places_is_found(machine, command):
    assert [effect.key for effect in machine.assess(command).effects] == [("C", "kill", "x")]


@pytest.mark.parametrize(
    ("command", "limit"),
    [
        ("echo " + "a" * (1 << 20), "1 MiB"),
        ("echo " + "$(" * 20_000, "100"),
        ("( " * 101 + "ls" + " )" * 101, "100"),
        ("eval " * 200 + "ls", "100"),
        ("echo " + "{a,b}" * 40, "brace expansion"),
        ("x=ab; " + "x=$x$x; " * 40, "MiB"),
        ("".join(f"f{n}() {{ f{n + 1}; f{n + 1}; }}; " for n in range(40)) + "f0", "steps"),
        ("rm a\0b", "NUL"),
        ("echo \ud83d", "Unicode"),
    ],
    ids=lambda value: ascii(value[:12]),
)
def test_input_past_a_limit_is_denied_and_the_limit_is_named(machine, command, limit):
    assessment = machine.assess(command)
    assert str(assessment.verdict) == "deny"
    assert limit in assessment.findings.refusal


def test_large_input_below_the_limits_is_judged(machine):
    assert machine.verdict("cat > a.txt <<'EOF'\n" + "some text\n" * 50_000 + "EOF") == "allow"
    assert machine.verdict("".join(f"v{n}=a; ls $v{n} | head\n" for n in range(2000)) + "rm /srv/a") == "ask"
    assert machine.verdict("( " * 99 + "ls" + " )" * 99) == "allow"
    assert machine.verdict("".join(f"cd d{n}; " for n in range(60)) + "rm -r a") == "contain"


def test_paths_are_judged_after_links(machine):
    (machine.project / "out").symlink_to(machine.home)
    assert [effect.target for effect in machine.assess("echo > out/notes.txt").effects] == [str(machine.notes)]
    assert machine.verdict("rm out") == "allow"
    assert machine.verdict("rm -r out/") == "deny"


def test_a_glob_outside_is_one_effect(machine):
    machine.write({f"logs/{n}.log": "" for n in range(30)}, machine.home)
    assert [effect.target for effect in machine.assess("rm ~/logs/*.log").effects] == [f"{machine.home}/logs/*.log"]


def test_a_program_or_module_in_the_project_is_unseen_whatever_its_name(machine):
    machine.write({"bin/git": "", "json.py": ""}, executable=True)
    assert machine.verdict("git status", PATH=f"{machine.project}/bin:/usr/bin") == "contain"
    assert machine.verdict("bin/git push") == "ask"
    assert machine.verdict("python3 -c 'import json'") == "contain"


def test_a_git_hook_is_unseen_code(machine):
    assert machine.verdict("git commit -m a") == "allow"
    machine.write({".git/hooks/pre-commit": ""}, executable=True)
    assert machine.verdict("git commit -m a") == "contain"


def test_a_remote_is_named_by_its_host(machine):
    machine.write({".git/config": '[remote "origin"]\n\turl = git@git.example.com:a/b.git\n'})
    assert [effect.key for effect in machine.assess("git push").effects] == [("B1", "send", "git.example.com")]


def test_only_pure_reads_run_outside_containment(machine):
    assert not machine.assess("git status | head; cat README.md").wants_containment
    for command in ("touch a", "cat $(cat list)", "python3 -c 'print(1)'", "sleep 1 &", "cd /tmp && git status"):
        assert machine.assess(command).wants_containment, command
