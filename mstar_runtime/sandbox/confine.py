"""Locks down the calling process. Landlock takes its files, and seccomp its network and its power to spawn."""

import ctypes
import os
import platform
import resource
import signal
import struct
import sys
import sysconfig
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from .seccomp import build_filter, number_of
from .syscalls import ARCHITECTURES

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446  # the same on every architecture
_READ_FILE, _READ_DIR = 4, 8
_SET_DEATH_SIGNAL, _SET_SECCOMP, _SET_NO_NEW_PRIVILEGES = 1, 22, 38
OPEN_FILES = 256


def problem() -> str:
    """Return why this system cannot confine a program, or ""."""
    if sys.platform != "linux":
        return f"the sandbox needs Linux, and this is {platform.system()}"
    if platform.machine() not in ARCHITECTURES or sys.maxsize < 2**32:
        return f"the sandbox needs x86_64 or aarch64, and this is {platform.machine()}"
    if _landlock_version() < 1:
        return "the kernel offers no Landlock (it needs Linux 5.13 or newer, and a container must not filter it out)"
    return ""


def file_rules() -> int:
    """Create a Landlock ruleset that allows reading Python's library and the packages imported so far, but not ours."""
    version = _landlock_version()
    rights = 13 + (version >= 2) + (version >= 3) + (version >= 5)
    ruleset = _call("syscall", _CREATE_RULESET, struct.pack("Q", (1 << rights) - 1), 8, 0)
    for path in {*_standard_library(), *_imported_packages()}:
        handle = os.open(path, os.O_PATH)
        allowed = _READ_FILE | _READ_DIR if path.is_dir() else _READ_FILE
        _call("syscall", _ADD_RULE, ruleset, 1, struct.pack("=Qi", allowed, handle), 0)
        os.close(handle)
    return ruleset


def limit(memory_bytes: int) -> None:
    limits = {resource.RLIMIT_CORE: 0, resource.RLIMIT_FSIZE: 0, resource.RLIMIT_NOFILE: OPEN_FILES}
    if sys.platform == "linux":  # macOS refuses to set it
        limits[resource.RLIMIT_AS] = memory_bytes
        _call("prctl", _SET_DEATH_SIGNAL, signal.SIGKILL, 0, 0, 0)
    for kind, value in limits.items():
        hard = resource.getrlimit(kind)[1]
        value = value if hard == resource.RLIM_INFINITY else min(value, hard)
        resource.setrlimit(kind, (value, value))


def lock_down(ruleset: int) -> None:
    """Apply Landlock and seccomp. They bind only this thread and its descendants, so no other may exist yet."""
    if len(list(Path("/proc/self/task").iterdir())) != 1:
        raise OSError("a thread was started before the lock-down")
    _call("syscall", number_of("capset") or 0, struct.pack("Ii", 0x20080522, 0), bytes(24))
    _call("prctl", _SET_NO_NEW_PRIVILEGES, 1, 0, 0, 0)
    _call("syscall", _RESTRICT_SELF, ruleset, 0)
    os.close(ruleset)
    code = build_filter()
    steps = ctypes.create_string_buffer(code)
    _call("prctl", _SET_SECCOMP, 2, struct.pack("HP", len(code) // 8, ctypes.addressof(steps)), 0, 0)


def _standard_library() -> Iterator[Path]:
    for path in Path(sysconfig.get_path("stdlib")).iterdir():
        if path.exists() and not path.name.endswith("-packages"):
            yield path


def _imported_packages() -> Iterator[Path]:
    ours = __name__.partition(".")[0]
    for name, module in list(sys.modules.items()):
        file = None if "." in name or name in (ours, "__main__") else getattr(module, "__file__", None)
        if file and Path(file).exists():
            yield Path(file).parent if Path(file).stem == "__init__" else Path(file)


def _landlock_version() -> int:
    try:
        return _call("syscall", _CREATE_RULESET, 0, 0, 1)
    except OSError:
        return 0


@cache
def _libc() -> ctypes.CDLL:
    return ctypes.CDLL(None, use_errno=True)


def _call(function: str, *arguments: int | bytes) -> int:
    result: int = getattr(_libc(), function)(*(ctypes.c_long(a) if isinstance(a, int) else a for a in arguments))
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result
