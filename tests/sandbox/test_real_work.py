"""Real tools give the same outcome contained as bare, with nothing to report."""

import os
import sys

import pytest
from support.machine import require

NO_SANDBOX = "--no-sandbox"  # the test's namespace makes it root, as which Chromium will not start otherwise
WORK = {
    "make": (
        "make",
        {"a.c": '#include <stdio.h>\nint main(){puts("works");}', "Makefile": "all:\n\t@cc -o a a.c && ./a\n"},
    ),
    "npm": (
        "npm test --silent",
        {
            "package.json": '{"scripts": {"test": "node a.js"}}',
            "a.js": "const s = require('http').createServer((q, r) => r.end('works')).listen(0, async () => {"
            "console.log(await (await fetch('http://localhost:' + s.address().port)).text()); process.exit()})",
        },
    ),
    "go": (
        "go run .",
        {
            "go.mod": "module a\ngo 1.19\n",
            "a.go": 'package main\nimport ("fmt"; "net")\nfunc main() { l, _ := net.Listen("tcp", ":0");'
            ' if _, e := net.Dial("tcp", l.Addr().String()); e == nil { fmt.Println("works") } }',
        },
    ),
    "chromium": (f"chromium --headless {NO_SANDBOX} --disable-gpu --dump-dom a.html", {"a.html": "<p>works"}),
    "sh": (
        # In its namespace every user is root, and pytest refuses a folder that the real root has left.
        f"LOGNAME=uid{os.getuid()} {sys.executable} -B -m pytest -qs -c /dev/null --rootdir . --confcutdir . test_a.py",
        {"test_a.py": "def test_a(tmp_path):\n    (tmp_path / 'a').touch()\n    print('works')"},
    ),
}


@pytest.mark.parametrize("tool", WORK)
def test_same_outcome_and_no_noise(contained, network, tool):
    require(tool)
    command, files = WORK[tool]
    contained.write(files)
    done = contained.safe_exec("-c", command)
    assert (done.returncode, "works" in done.stdout, "safe-exec:" in done.stderr) == (0, True, False), done.stderr
    assert network.hits == []
    assert "works" in contained.bash(command)


@pytest.mark.parametrize(
    ("tool", "file", "code"),
    [
        ("node", "a.js", "fetch('http://api.example.test:8080/').catch(() => {})"),
        (
            "node",
            "a.js",
            "new (require('dns').Resolver)({timeout: 200, tries: 1}).resolve('api.example.test', () => {})",
        ),
        ("go run", "a.go", 'package main\nimport "net"\nfunc main() { net.Dial("tcp", "api.example.test:8080") }'),
    ],
    ids=["glibc", "c-ares", "Go"],
)
def test_other_resolvers_are_stopped_and_name_the_host(contained, network, tool, file, code):
    require(tool.split()[0])
    contained.write({file: code})
    assert "[B1] connect api.example.test" in contained.safe_exec("-c", f"{tool} {file}", CGO_ENABLED="0").stderr
    assert network.hits == []


def test_io_uring_and_foreign_abis_do_not_exist(contained):
    numbers = [425, *[0x40000000 + 39] * (os.uname().machine == "x86_64")]
    code = "import ctypes; c = ctypes.CDLL(None, use_errno=True)\n"
    code += f"for n in {numbers}: c.syscall(n, 1, 0); print(ctypes.get_errno())"
    assert set(contained.script(code).stdout.split()) == {"38"}
