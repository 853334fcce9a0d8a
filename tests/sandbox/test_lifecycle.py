"""No process gets away because /proc shows it badly, or because it keeps the supervisor busy."""

import signal
import subprocess
import sys

import psutil
import pytest
from support.machine import SAFE_EXEC, wait_until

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
# From its first line of output on, it makes one trapped call after another.
BUSY = """
import os, sys, time
file = os.open("busy", os.O_WRONLY | os.O_CREAT)
print(os.getpid(), flush=True)
os.closerange(0, 3)
while True:
    os.ftruncate(file, 0)
    time.sleep(float(sys.argv[1]))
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


@pytest.mark.parametrize("pause", [0, 0.005])
def test_a_signal_reaches_a_command_that_makes_calls_without_end(contained, pause):
    front = contained.start(SAFE_EXEC, "--", sys.executable, "-c", BUSY, str(pause), stdout=subprocess.PIPE)
    front.stdout.readline()
    front.terminate()
    assert front.wait(20) == -signal.SIGTERM


@pytest.mark.parametrize("pause", [0, 0.005])
def test_a_leftover_that_makes_calls_without_end_is_stopped(contained, pause):
    contained.write({"busy.py": BUSY})
    done = contained.safe_exec("-c", f"read -r pid < <({sys.executable} busy.py {pause}); echo $pid", timeout=20)
    assert wait_until(lambda: not psutil.pid_exists(int(done.stdout)))
