"""No process gets away because /proc shows it badly."""

import sys

import psutil
from support.machine import wait_until

# As when a process passes to a new parent between two reads.
MISSED_AT_FIRST = """
import os, subprocess
from safe_exec.host import proc
from safe_exec.sandbox import lifecycle
child = subprocess.Popen(["sleep", "20"], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
look, misses = proc.descendants, [[], []]
proc.descendants = lambda *roots: misses.pop() if misses else look(*roots)
lifecycle.stop_descendants()
print(os.path.exists(f"/proc/{child.pid}"))
"""
# Its first thread ends, so it shows as a zombie while the other goes on.
HEADLESS = """
import ctypes, os, threading, time
from pathlib import Path
if pid := os.fork():
    while ") Z " not in Path(f"/proc/{pid}/stat").read_text(): time.sleep(0.01)
    print(pid)
else:
    os.closerange(0, 3)
    threading.Thread(target=time.sleep, args=[40]).start()
    ctypes.CDLL(None).pthread_exit(None)
"""


def test_a_process_that_one_look_misses_is_still_stopped(contained):
    assert contained.run(sys.executable, "-c", MISSED_AT_FIRST).stdout == "False\n"


def test_a_leftover_whose_first_thread_has_ended_is_stopped(contained):
    pid = int(contained.script(HEADLESS).stdout)

    def is_over():
        try:
            return psutil.Process(pid).num_threads() == 1
        except psutil.NoSuchProcess:
            return True

    assert wait_until(is_over)
