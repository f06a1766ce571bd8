"""Runs a command for which the kernel has no Landlock: python without_landlock.py COMMAND [ARGUMENT ...]"""

import ctypes
import errno
import os
import struct
import sys

LOAD, JUMP_IF_EQUAL, RETURN = 0x20, 0x15, 0x06
FAIL, ALLOW = 0x50000, 0x7FFF0000
CREATE_RULESET = 444
SET_SECCOMP, SET_NO_NEW_PRIVILEGES = 22, 38

if __name__ == "__main__":
    steps = [(LOAD, 0, 0, 0), (JUMP_IF_EQUAL, 0, 1, CREATE_RULESET), (RETURN, 0, 0, FAIL | errno.ENOSYS)]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *s) for s in [*steps, (RETURN, 0, 0, ALLOW)]))
    prctl, zero = ctypes.CDLL(None).prctl, ctypes.c_long(0)
    assert prctl(SET_NO_NEW_PRIVILEGES, ctypes.c_long(1), zero, zero, zero) == 0
    assert prctl(SET_SECCOMP, ctypes.c_long(2), struct.pack("HP", 4, ctypes.addressof(code)), zero, zero) == 0
    os.execv(sys.argv[1], sys.argv[1:])
