"""A file that cannot be judged gets a quick error, with its name and line."""

from pathlib import Path

import pytest

from safe_exec.stack.lint import lint

FILE, NAME = "compose.test.yml", "name: shop-test-integration\n"
EXTENDS_BOMB = f"services:\n  a: {{ports: [{'1,' * 1000}]}}\n" + "".join(f"  {n}: {{extends: a}}\n" for n in range(300))
BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(30))


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({FILE: "services:\n  a: [1\n  b: 2\n"}, f"{FILE}:3: not valid YAML"),
        ({FILE: "services:\n\ta: 1\n"}, f"{FILE}:2: not valid YAML"),
        ({FILE: "a: 1\nb: \x01\n"}, f"{FILE}:2: not valid YAML"),
        ({FILE: "a: 1\na: 2\n"}, f"{FILE}:2: the key 'a' is given twice"),
        ({FILE: BOMB}, f"{FILE}:6: with its aliases expanded"),
        ({FILE: EXTENDS_BOMB}, "with what is included and extended"),
        ({FILE: "a: 1\nb: &b [*b]\n"}, f"{FILE}:2: the alias *b"),
        ({FILE: "a: " + "[" * 100_000}, f"{FILE}:1: nesting is deeper"),
        ({FILE: "a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(2000))}, "nesting is deeper"),
        ({FILE: "include: [b.yml]", "b.yml": f"\ninclude: [{FILE}]"}, "b.yml:2: include cycle"),
        ({f"{n or 'compose.test'}.yml": f"include: [{n + 1}.yml, {n + 1}.yml]" for n in range(40)}, "500 includes"),
        ({FILE: "services:\n  a: {extends: b}\n  b: {extends: a}"}, f"{FILE}:2: extends cycle"),
        ({FILE: "services:\n  a: {extends: b}"}, f"{FILE}:2: there is no service 'b'"),
        ({FILE: "\ninclude: [gone.yml]"}, f"{FILE}:2: gone.yml is not a file"),
        ({FILE: "services: [a]"}, f"{FILE}:1: a Compose file has a mapping here"),
        ({FILE: "# nothing\n"}, f"{FILE}:1: the file is empty"),
        ({FILE: NAME.encode("utf-16")}, "save it as UTF-8"),
        ({FILE: b"a: 1\n# caf\xe9"}, f"{FILE}:2: not UTF-8"),
        ({FILE: "#" * (1 << 21)}, "larger than the limit"),
        ({}, f"{FILE}: No such file"),
    ],
)
def test_bad_input_is_named(project, files, message):
    project(files)
    assert message in lint([Path(FILE)])[1][-1]
