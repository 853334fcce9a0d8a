"""find: its start points and name tests become partly known paths for its actions."""

from __future__ import annotations

import os

from safe_exec.catalog.uses import use
from safe_exec.lean import TYPE_CHECKING
from safe_exec.shell.globs import blurred
from safe_exec.shell.values import ANY, NAME

if TYPE_CHECKING:
    from safe_exec.analysis.programs import Program

_RUNS = ("-exec", "-execdir", "-ok", "-okdir")
_WRITES = {"-fprint": 1, "-fprint0": 1, "-fls": 1, "-fprintf": 2}
_WIDE_TESTS = ("-type", "-xtype", "-maxdepth", "-mindepth", "-printf", "-regextype")
_NARROW_TESTS = frozenset(
    """-name -iname -path -ipath -wholename -iwholename -regex -iregex -lname -ilname -size -perm -user -group
    -uid -gid -links -inum -samefile -fstype -newer -anewer -cnewer -used -mtime -atime -ctime -Btime -mmin -amin
    -cmin""".split()
)
_FLAGS = frozenset(
    """( ) ! , -a -and -o -or -not -print -print0 -ls -prune -quit -depth -d -xdev -mount -follow -daystart -true
    -false -readable -writable -executable -empty -nouser -nogroup -noleaf -ignore_readdir_race -delete
    --help --version""".split()
)


def read(program: Program) -> None:
    reading, words = program.reading, program.launch.argv[1:]
    while words and words[0] in ("-H", "-L", "-P", "-E", "-x", "-s", "-O1", "-O2", "-O3"):
        words = words[1:]
    count = next((at for at, word in enumerate(words) if word[:1] in ("-", "(", "!")), len(words))
    roots, words = words[:count] or ["."], words[count:]
    reading.uses, reading.unseen = [], []
    names: list[str] = []
    commands: list[list[str]] = []
    narrowed, at = False, 0
    while at < len(words):
        word, argument = words[at], words[at + 1 : at + 2]
        if word in _RUNS:
            ends = (n for n in range(at, len(words)) if words[n] == ";" or words[n - 1 : n + 1] == ["{}", "+"])
            end = next(ends, len(words))
            commands.append(words[at + 1 : end])
            program.findings.uncertain |= word.endswith("dir")
            at = end
        elif word in _WRITES:
            reading.uses += [use("write", path) for path in argument]
            at += _WRITES[word]
        elif word in _NARROW_TESTS or word in _WIDE_TESTS or word.startswith("-newer"):
            negated = words[at - 1 : at] in (["!"], ["-not"]) or "-prune" in words[at + 2 : at + 4]
            names += argument if word in ("-name", "-iname") and not negated else []
            narrowed |= word not in _WIDE_TESTS and not negated
            at += 1
        elif word not in _FLAGS:
            reading.unseen.append(f"find's {word}")
        narrowed |= word == "-empty"
        at += 1
    if any(root.startswith(ANY) for root in roots):
        program.findings.uncertain = True  # it may be an action
    tails = [os.path.join(NAME, blurred(name)) for name in names] or [NAME]
    found = [os.path.join(root, tail) for root in roots for tail in tails]
    # With nothing to narrow it, what find removes is the start point itself.
    doomed = found if narrowed else [os.path.join(root, "*") for root in roots]
    if "-delete" in words:
        reading.uses += [use("delete-tree", path) for path in doomed]
    for command in filter(None, commands):
        paths = doomed if os.path.basename(command[0]) in ("rm", "shred", "unlink") else found
        role = "delete-tree" if paths is doomed and not narrowed else ""
        for path in paths:
            reading.uses += [use("argv", *(word.replace("{}", path) for word in command))]
            reading.uses += [use(role, path)] if role else []
    plain = not commands and "-printf" not in words and "-ls" not in words
    program.printed = "".join(path + "\n" for path in found) if plain else ANY
