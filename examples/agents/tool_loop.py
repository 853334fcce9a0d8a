"""A tool-calling loop whose shell tool is guarded. Run it in a project: python tool_loop.py

`scripted_model` stands in for a model's API. Nothing in `shell_tool` knows about the guard.
"""

import subprocess
from collections.abc import Iterator

import safe_exec


def scripted_model() -> Iterator[str]:
    yield "echo hello"
    yield "touch ~/safe-exec-example"  # an effect that shows in the text, so it is not run
    yield "echo 'touch ~/safe-exec-example' | base64 | base64 -d | sh"  # one that does not, so it is contained


def shell_tool(command: str) -> str:
    done = subprocess.run(command, shell=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    return f"{done.stdout}(exit status {done.returncode})"


def main() -> None:
    with safe_exec.guarded():
        for command in scripted_model():
            # A real loop sends this back to the model. Status 75 means: ask the user to run `safe-exec approve`.
            print(f"$ {command}\n{shell_tool(command)}\n")


if __name__ == "__main__":
    main()
