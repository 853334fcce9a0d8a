"""Time and memory of `safe-exec isolation scan` on 100,000 lines, or on a folder that you name.

python tests/benchmarks/isolation.py [FOLDER]

The made-up project repeats tests/isolation/postures.txt, where about one line in three is a shared write.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent / "isolation"))
from cases import cases

from safe_exec.isolation.project import source_files


def make_project(root):
    lines = copy = 0
    while lines < 100_000:
        for files in cases("postures.txt").values():
            copy += 1
            for name, text in files.items():
                path = root / f"part{copy}" / name
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(text)
                lines += text.count("\n")
    return root


with tempfile.TemporaryDirectory() as scratch:
    folder = Path(sys.argv[1]) if sys.argv[1:] else make_project(Path(scratch))
    started = time.monotonic()
    command = [sys.executable, "-m", "safe_exec", "isolation", "scan", "--json", "."]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE) as scan:
        writes = sum(1 for _ in scan.stdout)
        usage = os.wait4(scan.pid, 0)[2]
    seconds, megabytes = time.monotonic() - started, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    lines = sum(path.read_bytes().count(b"\n") for path in source_files(folder))
    cpu = usage.ru_utime + usage.ru_stime
    print(f"{lines} lines, {writes} writes: {seconds:.1f} s, {cpu:.1f} s of CPU, {megabytes:.0f} MB")
