"""The system calls that a program may make, as a seccomp filter. Any other fails with EPERM."""

import errno
import os
import platform
import socket
import struct
from collections.abc import Iterable
from functools import cache

from .syscalls import ARCHITECTURES, NUMBERS

_LOAD, _IF_EQUAL, _IF_ANY_BIT, _RETURN = 0x20, 0x15, 0x45, 0x06
_NUMBER, _ARCHITECTURE, _ARGUMENTS = 0, 4, 16  # offsets in struct seccomp_data
_CLONE_THREAD = 0x10000
_OWN_PID = 0x7FFFFFFF  # stands for it, and is no process's


def _step(code: int, value: int, if_so: int = 0, if_not: int = 0) -> bytes:
    return struct.pack("HBBI", code, if_so, if_not, value)


_ALLOW = _step(_RETURN, 0x7FFF0000)
_DENY = _step(_RETURN, 0x00050000 | errno.EPERM)
_ABSENT = _step(_RETURN, 0x00050000 | errno.ENOSYS)
_KILL = _step(_RETURN, 0x80000000)


def number_of(name: str) -> int | None:
    return NUMBERS[name][ARCHITECTURES[platform.machine()][0]]


def build_filter() -> bytes:
    """Return the filter for this process."""
    return shared_filter().replace(_step(_IF_EQUAL, _OWN_PID, 0, 1), _step(_IF_EQUAL, os.getpid(), 0, 1))


@cache
def shared_filter() -> bytes:
    steps = [_step(_LOAD, _ARCHITECTURE), _step(_IF_EQUAL, ARCHITECTURES[platform.machine()][1], 1), _KILL]
    steps.append(_step(_LOAD, _NUMBER))
    conditions = _conditions()
    for name in NUMBERS:
        if (number := number_of(name)) is not None:
            verdict = conditions.get(name, [_ALLOW])
            steps += [_step(_IF_EQUAL, number, 0, len(verdict)), *verdict]
    return b"".join([*steps, _DENY])


def _conditions() -> dict[str, list[bytes]]:
    stream = socket.SOCK_STREAM
    streams = [stream | a | b for a in (0, socket.SOCK_CLOEXEC) for b in (0, socket.SOCK_NONBLOCK)]
    return {
        "capset": [_DENY],
        "clone": _by_bits(0, _CLONE_THREAD, _ALLOW, _DENY),
        "clone3": [_ABSENT],  # a filter cannot read its flags; libc then falls back on clone
        "fcntl": _one_of(1, [0, 1, 2, 3, 4, 1030]),  # duplicating and flags; F_SETOWN would signal another process
        "ioctl": _one_of(1, [0x5421, 0x5451]),  # FIONBIO, FIOCLEX
        "openat": _by_bits(2, os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC, _DENY, _ALLOW),
        "prctl": _one_of(0, [15, 16]),  # a thread's name
        "prlimit64": _one_of(0, [0]),
        "sendto": _one_of(5, [0]),  # with no address
        "socketpair": _one_of(1, streams),  # a datagram pair could send to any local socket
        "tgkill": _one_of(0, [_OWN_PID]),
    }


def _one_of(argument: int, values: Iterable[int]) -> list[bytes]:
    tests = [step for value in values for step in (_step(_IF_EQUAL, value, 0, 1), _ALLOW)]
    return [_step(_LOAD, _ARGUMENTS + 8 * argument), *tests, _DENY]


def _by_bits(argument: int, bits: int, if_any: bytes, if_none: bytes) -> list[bytes]:
    return [_step(_LOAD, _ARGUMENTS + 8 * argument), _step(_IF_ANY_BIT, bits, 0, 1), if_any, if_none]
