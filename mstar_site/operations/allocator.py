"""Keeps a long-lived process from growing.

glibc gives threads arenas of their own and seldom returns what they free, and every step starts new threads.
"""

import ctypes
import os
import sys
from contextlib import suppress

M_ARENA_MAX = -8
ARENAS = 2


def limit_arenas() -> None:
    if sys.platform == "linux" and "MALLOC_ARENA_MAX" not in os.environ:
        with suppress(AttributeError):  # musl has no mallopt
            ctypes.CDLL(None).mallopt(M_ARENA_MAX, ARENAS)
