"""One long-lived bash for an agent, driven with pexpect. Run it in a project: python persistent_shell.py

The shell itself runs contained, so `cd`, variables and functions last, and no effect gets out of it. A command that
needs permission goes to a guard of its own, which leaves a request or uses the user's grant.
"""

import shlex
import sys

import pexpect

import safe_exec

PROMPT = "<ready>"


class Shell:
    def __init__(self) -> None:
        bash = f"PS1={shlex.quote(PROMPT)} PS2= HISTFILE= bash --norc --noediting -i"
        guard = ["-P", "-m", "safe_exec", "--no-prompt", "-c", bash]
        self._terminal = pexpect.spawn(sys.executable, guard, encoding="utf-8", echo=False)
        self._terminal.expect_exact(PROMPT)

    def run(self, command: str) -> str:
        cwd = self._send("pwd").strip()
        if safe_exec.check(command, cwd=cwd).verdict in ("allow", "contain"):
            return self._send(command)
        done = safe_exec.run(command, shell=True, cwd=cwd, capture_output=True, text=True)
        return done.stdout + done.stderr

    def _send(self, command: str) -> str:
        self._terminal.sendline(f"eval {shlex.quote(command)}")
        self._terminal.expect_exact(PROMPT)
        return self._terminal.before.replace("\r\n", "\n")

    def close(self) -> str:
        """The guard's report of what it blocked."""
        self._terminal.sendline("exit")
        return self._terminal.read().replace("\r\n", "\n")


def main() -> None:
    shell = Shell()
    for command in (
        "cd /tmp; target=~/safe-exec-example",
        "echo still in $PWD",
        "touch ~/safe-exec-example",
        'touch "$target"',
    ):
        print(f"$ {command}\n{shell.run(command)}")
    print(shell.close())


if __name__ == "__main__":
    main()
