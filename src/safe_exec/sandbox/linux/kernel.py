"""Linux's interface: system call numbers, constants and structures, under the names in its headers."""

from __future__ import annotations

import _ctypes
import _struct as struct
import os

from safe_exec.lean import TYPE_CHECKING

if TYPE_CHECKING:
    from ctypes import Array, c_char

    Buffer = Array[c_char]

_ARCHITECTURES = {"x86_64": (0, 0xC000003E), "aarch64": (1, 0xC00000B7)}  # column below, AUDIT_ARCH_*
MACHINE = os.uname().machine
IS_SUPPORTED = MACHINE in _ARCHITECTURES and struct.calcsize("P") == 8
_COLUMN, AUDIT_ARCH = _ARCHITECTURES.get(MACHINE, (0, 0))

# name: (x86-64, aarch64)
# fmt: off
NUMBERS: dict[str, tuple[int, int | None]] = {
    "open": (2, None), "creat": (85, None), "openat": (257, 56), "openat2": (437, 437), "truncate": (76, 45),
    "mkdir": (83, None), "mkdirat": (258, 34), "mknod": (133, None), "mknodat": (259, 33),
    "unlink": (87, None), "unlinkat": (263, 35), "rmdir": (84, None),
    "rename": (82, None), "renameat": (264, 38), "renameat2": (316, 276),
    "link": (86, None), "linkat": (265, 37), "symlink": (88, None), "symlinkat": (266, 36),
    "chmod": (90, None), "fchmod": (91, 52), "fchmodat": (268, 53), "fchmodat2": (452, 452),
    "chown": (92, None), "lchown": (94, None), "fchown": (93, 55), "fchownat": (260, 54),
    "utime": (132, None), "utimes": (235, None), "futimesat": (261, None), "utimensat": (280, 88),
    "setxattr": (188, 5), "lsetxattr": (189, 6), "fsetxattr": (190, 7), "setxattrat": (463, 463),
    "removexattr": (197, 14), "lremovexattr": (198, 15), "fremovexattr": (199, 16), "removexattrat": (466, 466),
    "socket": (41, 198), "bind": (49, 200), "listen": (50, 201), "connect": (42, 203), "setsockopt": (54, 208),
    "sendto": (44, 206), "sendmsg": (46, 211), "sendmmsg": (307, 269), "socketpair": (53, 199),
    "kill": (62, 129), "tkill": (200, 130), "tgkill": (234, 131), "pidfd_send_signal": (424, 424),
    "rt_sigqueueinfo": (129, 138), "rt_tgsigqueueinfo": (297, 240), "fcntl": (72, 25), "prlimit64": (302, 261),
    "execve": (59, 221), "execveat": (322, 281), "ioctl": (16, 29), "ptrace": (101, 117),
    "add_key": (248, 217), "request_key": (249, 218), "keyctl": (250, 219), "open_by_handle_at": (304, 265),
    "io_uring_setup": (425, 425), "io_uring_enter": (426, 426), "io_uring_register": (427, 427),
    "seccomp": (317, 277), "prctl": (157, 167), "capget": (125, 90), "capset": (126, 91),
    "ftruncate": (77, 46), "fallocate": (285, 47), "mount": (165, 40), "pivot_root": (155, 41),
    "clone": (56, 220), "unshare": (272, 97),
    "readlink": (89, None), "readlinkat": (267, 78), "stat": (4, None), "newfstatat": (262, 79), "statx": (332, 291),
    "setpriority": (141, 140), "ioprio_set": (251, 30), "sched_setaffinity": (203, 122), "sched_setattr": (314, 274),
    "sched_setparam": (142, 118), "sched_setscheduler": (144, 119), "migrate_pages": (256, 238),
    "move_pages": (279, 239), "process_madvise": (440, 440),
    "process_vm_readv": (310, 270), "process_vm_writev": (311, 271),
    "shmget": (29, 194), "shmat": (30, 196), "shmctl": (31, 195), "semget": (64, 190), "semctl": (66, 191),
    "semop": (65, 193), "semtimedop": (220, 192),
    "msgget": (68, 186), "msgctl": (71, 187), "msgsnd": (69, 189), "msgrcv": (70, 188),
    "mq_open": (240, 180), "mq_unlink": (241, 181),
    "pidfd_open": (434, 434), "pidfd_getfd": (438, 438),
    "landlock_create_ruleset": (444, 444), "landlock_add_rule": (445, 445), "landlock_restrict_self": (446, 446),
}
# fmt: on
NR = {name: number for name, pair in NUMBERS.items() if (number := pair[_COLUMN]) is not None}
LAST_KNOWN_CALL = 468  # anything newer might reach a file or a socket unjudged

AT_FDCWD = -100
AT_SYMLINK_NOFOLLOW = 0x100
AT_SYMLINK_FOLLOW = 0x400
RENAME_EXCHANGE = 2
RENAME_WHITEOUT = 4
AT_REMOVEDIR = 0x200
RESOLVE_IN_ROOT = 0x10
PR_SET_PDEATHSIG = 1
PR_SET_DUMPABLE = 4
PR_SET_MM = 35
PR_SET_CHILD_SUBREAPER = 36
PR_SET_NO_NEW_PRIVS = 38
TIOCSTI = 0x5412
TIOCLINUX = 0x541C
FIOSETOWN = 0x8901
SIOCSPGRP = 0x8902
FS_IOC_SETFLAGS = 0x40086602
FS_IOC_SETVERSION = 0x40087602
FS_IOC_FSSETXATTR = 0x401C5820
FS_IOC_ENABLE_VERITY = 0x40806685
FS_IOC_SET_ENCRYPTION_POLICY = 0x800C6613
BTRFS_IOC_SNAP_CREATE = 0x50009401
BTRFS_IOC_SUBVOL_CREATE = 0x5000940E
BTRFS_IOC_SNAP_DESTROY = 0x5000940F
BTRFS_IOC_SNAP_CREATE_V2 = 0x50009417
BTRFS_IOC_SUBVOL_CREATE_V2 = 0x50009418
BTRFS_IOC_SUBVOL_SETFLAGS = 0x4008941A
BTRFS_IOC_SNAP_DESTROY_V2 = 0x5000943F
CLONE_NEWNS = 0x20000
PRIO_PROCESS = 0
IOPRIO_WHO_PROCESS = 1
IPC_RMID = 0
IPC_SET = 1
SETVAL = 16
SETALL = 17
F_OWNER_PGRP = 2
F_SETOWN = 8
F_SETOWN_EX = 15
AF_UNSPEC = 0
AF_UNIX = 1
AF_INET = 2
AF_INET6 = 10
AF_NETLINK = 16
AF_ALG = 38
MSG_FASTOPEN = 0x20000000
SOL_SOCKET = 1
SO_BINDTODEVICE = 25

_LINUX_CAPABILITY_VERSION_3 = 0x20080522
# CAP_CHOWN, DAC_OVERRIDE, FOWNER, FSETID, KILL, SETGID, SETUID, SETPCAP, NET_BIND_SERVICE, SYS_CHROOT, SETFCAP
ORDINARY_CAPABILITIES = sum(1 << bit for bit in (0, 1, 3, 4, 5, 6, 7, 8, 10, 18, 31))

SECCOMP_SET_MODE_FILTER = 1
SECCOMP_GET_ACTION_AVAIL = 2
SECCOMP_FILTER_FLAG_SPEC_ALLOW = 4
SECCOMP_FILTER_FLAG_NEW_LISTENER = 8
SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV = 32
SECCOMP_FILTER_FLAG_RESTART_BEFORE_RECV = 64
SECCOMP_RET_ERRNO = 0x00050000
SECCOMP_RET_USER_NOTIF = 0x7FC00000
SECCOMP_RET_TRACE = 0x7FF00000
SECCOMP_RET_ALLOW = 0x7FFF0000
SECCOMP_IOCTL_NOTIF_RECV = 0xC0502100
SECCOMP_IOCTL_NOTIF_SEND = 0xC0182101
SECCOMP_IOCTL_NOTIF_ADDFD = 0x40182103
SECCOMP_IOCTL_NOTIF_SET_FLAGS = 0x40082104
SECCOMP_USER_NOTIF_FLAG_CONTINUE = SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP = SECCOMP_ADDFD_FLAG_SETFD = 1
seccomp_notif = struct.Struct("QIIiIQ6Q")  # id, pid, flags, nr, arch, instruction_pointer, args
seccomp_notif_resp = struct.Struct("QqiI")  # id, val, error, flags
seccomp_notif_addfd = struct.Struct("QIIII")  # id, flags, srcfd, newfd, newfd_flags
sock_filter = struct.Struct("HBBI")  # code, jt, jf, k
BPF_LD_W_ABS = 0x20
BPF_ALU_AND = 0x54
BPF_JEQ = 0x15
BPF_JGT = 0x25
BPF_JSET = 0x45
BPF_RET = 0x06

LANDLOCK_CREATE_RULESET_VERSION = LANDLOCK_RULE_PATH_BENEATH = 1
LANDLOCK_ACCESS_FS_WRITE_FILE = 1 << 1
LANDLOCK_ACCESS_FS_READ_FILE = 1 << 2
LANDLOCK_ACCESS_FS_REMOVE_AND_MAKE = 0x1FF0  # REMOVE_DIR to MAKE_SYM
LANDLOCK_ACCESS_FS_REFER = 1 << 13
LANDLOCK_ACCESS_FS_TRUNCATE = 1 << 14
LANDLOCK_ACCESS_NET_CONNECT_TCP = 2
LANDLOCK_SCOPE_SIGNAL = 2

PTRACE_POKEUSER = 6
PTRACE_CONT = 7
PTRACE_GETREGSET = 0x4204
PTRACE_SETREGSET = 0x4205
PTRACE_ATTACH = 16
PTRACE_SEIZE = 0x4206
PTRACE_LISTEN = 0x4208
PTRACE_GET_SYSCALL_INFO = 0x420E
PTRACE_O_TRACEFORK = 2
PTRACE_O_TRACEVFORK = 4
PTRACE_O_TRACECLONE = 8
PTRACE_O_TRACEEXEC = 16
PTRACE_O_TRACESECCOMP = 0x80
PTRACE_O_EXITKILL = 0x100000
PTRACE_EVENT_SECCOMP = 7
PTRACE_EVENT_STOP = 128
WALL = 0x40000000
NT_PRSTATUS = 1
NT_ARM_SYSTEM_CALL = 0x404
RAX = 80
ORIG_RAX = 120
ptrace_syscall_info = struct.Struct("24xQ6QI4x")  # of a seccomp stop: nr, args, ret_data

NETLINK_SOCK_DIAG = 4
SOCK_DIAG_BY_FAMILY = 20
NLM_F_REQUEST_DUMP = 0x301
NLMSG_ERROR = 2
NLMSG_DONE = 3
TCP_LISTEN = 10
UDIAG_SHOW_NAME_AND_VFS = 3
UNIX_DIAG_NAME = 0
UNIX_DIAG_VFS = 1


# `ctypes` takes a fifth of a whole Python start-up to load, so the three types that are needed are made from its core.


class _Long(_ctypes._SimpleCData):  # type: ignore[type-arg]
    _type_ = "l"


class _Char(_ctypes._SimpleCData):  # type: ignore[type-arg]
    _type_ = "c"


class _Function(_ctypes.CFuncPtr):
    _flags_ = _ctypes.FUNCFLAG_CDECL | _ctypes.FUNCFLAG_USE_ERRNO
    _restype_ = _Long


_syscall = _Function(_ctypes.dlsym(_ctypes.dlopen(None), "syscall"))  # type: ignore[arg-type]


def buffer(content: bytes) -> Buffer:
    """Memory that the kernel may write to."""
    return (_Char * len(content)).from_buffer_copy(content)  # type: ignore[return-value]


def syscall(name: str, *arguments: int | bytes | Buffer) -> int:
    words = [_Long(word) if isinstance(word, int) else word for word in arguments]
    result: int = _syscall(NR[name], *words, None, None, None)  # some calls insist on zeros in what they do not use
    if result < 0:
        number = _ctypes.get_errno()
        raise OSError(number, f"{name}: {os.strerror(number)}")
    return result


def pointing_to(target: Buffer, layout: str, count: int) -> Buffer:
    """A `sock_fprog` ("HP") or an `iovec` ("PN")."""
    address = _ctypes.addressof(target)
    return buffer(struct.pack(layout, *((count, address) if layout == "HP" else (address, count))))


def drop_capabilities() -> None:
    """Root keeps what builds need, and loses the clock, modules, mounts, reboot and raw networking."""
    header, sets = buffer(struct.pack("Ii", _LINUX_CAPABILITY_VERSION_3, 0)), buffer(bytes(24))
    syscall("capget", header, sets)
    kept = [bits & ORDINARY_CAPABILITIES for bits in struct.unpack("3I", sets.raw[:12])]
    syscall("capset", header, struct.pack("6I", *kept, 0, 0, 0))
