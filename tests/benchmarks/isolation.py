"""Time and memory of `safe-exec isolation scan` on 100,000 lines, or on a folder that you name.

python tests/benchmarks/isolation.py [FOLDER]

The made-up project has a cache write in every ten lines, which is many times what real ones have.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from safe_exec.isolation.project import source_files

FUNCTION = """
def get_NAME(tenant_id, query):
    key = f"NAME:{tenant_id}:{query}"
    hit = cache.get(key)
    if hit:
        return json.loads(hit)
    value = compute(tenant_id, query)
    cache.set(key, json.dumps(value))
    return value

"""


def make_project(root):
    for module in range(500):
        functions = "".join(FUNCTION.replace("NAME", f"report_{module}_{number}") for number in range(20))
        (root / f"module_{module}.py").write_text(f"import json\nfrom store import cache\n{functions}")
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
