"""Detects a full disk, and keeps a small file in reserve that is given up so that the pause can be written."""

import errno
import shutil
from contextlib import suppress
from pathlib import Path

from django.conf import settings
from django.db import OperationalError

RESERVE_BYTES = 4 * 1024**2
FULL = "The disk is full. Make room (`mstar prune` can help), and resume: nothing is lost."


def is_full(error: BaseException) -> bool:
    if isinstance(error, OSError):
        return error.errno in (errno.ENOSPC, errno.EDQUOT)
    words = str(error).lower() if isinstance(error, OperationalError) else ""
    return "disk is full" in words or "no space left" in words or ("disk i/o" in words and _free() < RESERVE_BYTES)


def keep_reserve() -> None:
    if not _reserve().exists() and _free() > 3 * RESERVE_BYTES:
        with suppress(OSError):
            _reserve().write_bytes(b"\xff" * RESERVE_BYTES)


def give_up_reserve() -> None:
    with suppress(OSError):
        _reserve().unlink()


def _reserve() -> Path:
    return Path(settings.MSTAR_HOME) / "disk-reserve"


def _free() -> int:
    return shutil.disk_usage(settings.MSTAR_HOME).free
