"""Measures replay on the transcripts given, or on your own, and says where the time goes. No call is run.

Usage: python tests/benchmarks/replay.py [PATH...]
"""

import os
import resource
import subprocess
import sys
import time

from safe_exec.review import transcripts
from safe_exec.review.replay import Replay


def main(paths):
    argv = [sys.executable, "-m", "safe_exec", "replay", "--json", *paths]
    total = subprocess.run(argv, check=True, capture_output=True).stdout.count(b"\n")
    whole = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    files = transcripts.find(paths or list(filter(os.path.isdir, transcripts.own_folders(os.environ))))
    reader, replay = transcripts.Reader(lambda size: None), Replay(os.getcwd(), os.environ)
    started = time.process_time()
    calls = [call for path in files for call in reader.calls(path)]
    read = time.process_time()
    for call in calls:
        replay.judge(call)
    judging, megabytes = time.process_time() - read, sum(map(os.path.getsize, files)) / 1e6
    print(f"{total} calls in {reader.transcripts} transcripts of {megabytes:.0f} MB; all times are CPU")
    print(f"reading {read - started:.2f} s, judging {judging:.2f} s ({total / judging:.0f} a second)")
    print(f"the whole of `replay --json` {whole:.2f} s ({total / whole:.0f} a second)")


if __name__ == "__main__":
    main(sys.argv[1:])
