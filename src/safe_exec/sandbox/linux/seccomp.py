"""The seccomp filter: which system calls stop for the supervisor."""

from __future__ import annotations

import errno
import os

from safe_exec.lean import NamedTuple, signal
from safe_exec.sandbox.linux import kernel as k

Instruction = tuple[int, int, int, int]

_ALWAYS = """
    creat openat2 truncate mkdir mkdirat mknod mknodat unlink unlinkat rmdir rename renameat renameat2
    link linkat symlink symlinkat chmod fchmod fchmodat fchmodat2 chown lchown fchown fchownat
    utime utimes futimesat utimensat setxattr lsetxattr fsetxattr removexattr lremovexattr fremovexattr
    bind listen connect sendmsg sendmmsg execve execveat mount pivot_root
    setpriority ioprio_set process_madvise process_vm_readv process_vm_writev pidfd_getfd
    shmget shmat shmctl semget semctl semop semtimedop msgget msgctl msgsnd msgrcv mq_open mq_unlink
""".split()
# Programs fall back from these as they do on an older kernel.
_ABSENT = """
    io_uring_setup io_uring_enter io_uring_register setxattrat removexattrat open_by_handle_at
    add_key request_key keyctl
""".split()
SIGNAL_ARGUMENT = {
    "kill": 1,
    "tkill": 1,
    "tgkill": 2,
    "rt_sigqueueinfo": 1,
    "rt_tgsigqueueinfo": 2,
    "pidfd_send_signal": 1,
}
# These change the process in their first argument, or the caller if that is 0.
ON_A_PROCESS = "sched_setaffinity sched_setattr sched_setparam sched_setscheduler migrate_pages move_pages".split()
SETTING_LENGTHS = ("ftruncate", "fallocate")
LOOKING_AT_LINKS = ("readlink", "readlinkat", "stat", "newfstatat", "statx")
TERMINAL_IOCTLS = (k.TIOCSTI, k.TIOCLINUX)
OWNER_IOCTLS = (k.FIOSETOWN, k.SIOCSPGRP)
# These change a file or a folder through a descriptor that is only open for reading.
FILE_IOCTLS = (
    k.FS_IOC_SETFLAGS,
    k.FS_IOC_SETVERSION,
    k.FS_IOC_FSSETXATTR,
    k.FS_IOC_ENABLE_VERITY,
    k.FS_IOC_SET_ENCRYPTION_POLICY,
    k.BTRFS_IOC_SNAP_CREATE,
    k.BTRFS_IOC_SUBVOL_CREATE,
    k.BTRFS_IOC_SNAP_DESTROY,
    k.BTRFS_IOC_SNAP_CREATE_V2,
    k.BTRFS_IOC_SUBVOL_CREATE_V2,
    k.BTRFS_IOC_SUBVOL_SETFLAGS,
    k.BTRFS_IOC_SNAP_DESTROY_V2,
)
WRITING_FLAGS = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
_ORDINARY_FAMILIES = (k.AF_UNIX, k.AF_INET, k.AF_INET6, k.AF_NETLINK, k.AF_ALG)


class Traps(NamedTuple):
    """The frequent calls, which stop only for a command that needs it."""

    reads: bool = False  # every open
    links: bool = False  # for a program that lists other processes' descriptors
    lengths: bool = False  # a file's length set through its descriptor, for the journal
    socket_options: bool = False  # for a supervisor that cannot borrow sockets


def _load(offset: int) -> Instruction:
    return k.BPF_LD_W_ABS, 0, 0, offset


def _return(action: int) -> Instruction:
    return k.BPF_RET, 0, 0, action


def _when(argument: int, test: int, values: tuple[int, ...], then: int, otherwise: int) -> list[Instruction]:
    """Test the low half of an argument against each value."""
    tests = [(test, len(values) - at, 0, value) for at, value in enumerate(values)]
    return [_load(16 + 8 * argument), *tests, _return(otherwise), _return(then)]


def program(trap: int, traps: Traps) -> list[Instruction]:
    """`trap` is the action that stops a call for the supervisor."""
    allow, absent = k.SECCOMP_RET_ALLOW, k.SECCOMP_RET_ERRNO | errno.ENOSYS

    def unless_null(argument: int) -> list[Instruction]:
        return [
            _load(20 + 8 * argument),
            (k.BPF_JEQ, 1, 0, 0),
            _return(trap),
            *_when(argument, k.BPF_JEQ, (0,), allow, trap),
        ]

    trapped = list(_ALWAYS)
    if traps.links:
        trapped += LOOKING_AT_LINKS
    if traps.lengths:
        trapped += SETTING_LENGTHS
    if traps.socket_options:
        trapped.append("setsockopt")
    blocks = {name: [_return(trap)] for name in trapped}
    blocks |= {name: [_return(absent)] for name in _ABSENT}
    for name, flags in (("open", 1), ("openat", 2)):
        blocks[name] = [_return(trap)] if traps.reads else _when(flags, k.BPF_JSET, (WRITING_FLAGS,), trap, allow)
    for name, number in SIGNAL_ARGUMENT.items():
        # Go's runtime sends itself SIGURG all the time, and other programs ignore it.
        blocks[name] = _when(number, k.BPF_JEQ, (0, signal.SIGURG), allow, trap)
    blocks["sendto"] = unless_null(4)
    blocks["prlimit64"] = [_load(16), (k.BPF_JEQ, 0, 1, 0), _return(allow), *unless_null(2)]
    blocks["socket"] = _when(0, k.BPF_JEQ, _ORDINARY_FAMILIES, allow, trap)
    blocks["fcntl"] = _when(1, k.BPF_JEQ, (k.F_SETOWN, k.F_SETOWN_EX), trap, allow)
    blocks["ioctl"] = _when(1, k.BPF_JEQ, TERMINAL_IOCTLS + OWNER_IOCTLS + FILE_IOCTLS, trap, allow)
    for name in ON_A_PROCESS:
        blocks[name] = _when(0, k.BPF_JEQ, (0,), allow, trap)
    for name in ("clone", "unshare"):
        blocks[name] = _when(0, k.BPF_JSET, (k.CLONE_NEWNS,), trap, allow)
    blocks["ptrace"] = _when(0, k.BPF_JEQ, (k.PTRACE_ATTACH, k.PTRACE_SEIZE), trap, allow)
    # The supervisor knows a process by the addresses of its image, so those must not be rewritten.
    blocks["prctl"] = [_load(16), (k.BPF_JEQ, 0, 1, k.PR_SET_MM), _return(k.SECCOMP_RET_ERRNO | errno.EPERM)]
    # The supervisor could not read the calls of a process that hid its memory, as key agents do. This only pretends.
    blocks["prctl"] += _when(0, k.BPF_JEQ, (k.PR_SET_DUMPABLE,), k.SECCOMP_RET_ERRNO, allow)
    # A listener of the command's own would take precedence over ours.
    busy = k.SECCOMP_RET_ERRNO | errno.EBUSY
    blocks["seccomp"] = _when(1, k.BPF_JSET, (k.SECCOMP_FILTER_FLAG_NEW_LISTENER,), busy, allow)
    code = [_load(4), (k.BPF_JEQ, 1, 0, k.AUDIT_ARCH), _return(absent)]
    code += [_load(0), (k.BPF_JGT, 0, 1, k.LAST_KNOWN_CALL), _return(absent)]  # x32's numbers too
    for name in sorted(blocks.keys() & k.NR.keys(), key=lambda name: len(blocks[name]) == 1):
        code += [(k.BPF_JEQ, 0, len(blocks[name]), k.NR[name]), *blocks[name]]
    return [*code, _return(allow)]


def install(code: list[Instruction], flags: int) -> int:
    """Returns the listener, if the flags ask for one."""
    instructions = k.buffer(b"".join(k.sock_filter.pack(*instruction) for instruction in code))
    sock_fprog = k.pointing_to(instructions, "HP", len(code))
    return k.syscall("seccomp", k.SECCOMP_SET_MODE_FILTER, flags | k.SECCOMP_FILTER_FLAG_SPEC_ALLOW, sock_fprog)
