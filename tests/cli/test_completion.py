import pytest
from support.machine import SAFE_EXEC, require

from safe_exec.cli import COMMANDS


@pytest.mark.parametrize(
    ("line", "wanted", "unwanted"),
    [
        ("", "doctor --intent", "--json"),
        ("install", "claude codex --dry-run", "doctor"),
        ("install claude", "--project", "codex"),
        ("log", "verify review --follow --since", "claude"),
        ("log report", "--html", "verify"),
        ("stack", "run lint", "doctor"),
        ("policy", "trust show", "doctor"),
        ("-- ls", "", "doctor"),
    ],
)
def test_the_next_words(machine, line, wanted, unwanted):
    words = machine.safe_exec("completion", "--after", f"safe-exec {line}").stdout.split()
    assert set(wanted.split()) <= set(words) and unwanted not in words


@pytest.mark.parametrize(
    ("shell", "load"),
    [
        ("bash --norc", 'eval "$(safe-exec completion bash)"'),
        ("zsh -f", 'autoload compinit; compinit -uD; eval "$(safe-exec completion zsh)"'),
        ("fish -N", "safe-exec completion fish | source"),
    ],
)
def test_tab_completes_in_a_real_shell(machine, shell, load):
    require(shell.split()[0])
    (machine.root / "bin/safe-exec").symlink_to(SAFE_EXEC)
    with machine.terminal("env", *shell.split(), TERM="vt100") as terminal:
        terminal.sendline(f"{load}; echo rea''dy")
        terminal.expect("ready")
        terminal.sendline("safe-exec install gem\t --dry-run")
        terminal.expect("BeforeTool")


@pytest.mark.parametrize("command", COMMANDS)
def test_each_command_has_help_with_an_example(machine, command):
    done = machine.safe_exec(command, "--help")
    assert done.returncode == 0 and "safe-exec " in done.stdout.partition("example")[2]
