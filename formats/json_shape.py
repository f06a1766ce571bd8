"""Measures how deep and how long JSON is, piece by piece and without parsing it."""

from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

_NOT_MARKS = bytes(set(range(256)) - set(b'"[]{},'))
_STEPS = np.zeros(256, np.int8)
_STEPS[list(b"[{")], _STEPS[list(b"]}")] = 1, -1


def is_deeper(pieces: Iterable[bytes], limit: int) -> bool:
    return any(depths.max() > limit for _, depths in _marks(pieces))


def is_longer(pieces: Iterable[bytes], level: int, limit: int) -> bool:
    """Tell whether a list or an object at this level (the outermost is 1) has more items than the limit."""
    commas = 0
    for marks, depths in _marks(pieces):
        counted = commas + np.cumsum((marks == ord(",")) & (depths == level))
        counted -= np.maximum.accumulate(np.where(depths < level, counted, 0))
        if counted.max() >= limit:
            return True
        commas = int(counted[-1])
    return False


def _marks(pieces: Iterable[bytes]) -> Iterator[tuple[NDArray[np.uint8], NDArray[np.int32]]]:
    """Yield the brackets and commas outside strings, and the depth after each."""
    depth, quoted, escape = 0, False, b""
    for piece in pieces:
        plain = escape + piece
        if b"\\" in plain:
            plain = plain.replace(b"\\\\", b"").replace(b'\\"', b"")
        escape = b"\\" if plain.endswith(b"\\") else b""
        marks = np.frombuffer(plain.translate(None, _NOT_MARKS), np.uint8)
        quotes = marks == ord('"')
        inside = np.logical_xor.accumulate(quotes) ^ quoted
        quoted = bool(inside[-1]) if inside.size else quoted
        if (marks := marks[~(inside | quotes)]).size:
            depths = depth + np.cumsum(_STEPS[marks], dtype=np.int32)
            depth = int(depths[-1])
            yield marks, depths
