"""The host's wrapping of a checkpoint: its own counters, around the guest's state, which it never reads."""

import hashlib
import json
import sys
from dataclasses import dataclass
from typing import Self

from ..contract import Limits
from .services import Samples

FORMAT = 2  # raise it with any change to what a guest saves
_SEAL_BYTES = 32


def stamp_of(source: str, ceiling: Limits) -> str:
    """Return a digest of all that must be the same for a checkpoint to fit."""
    return hashlib.sha256(ascii((FORMAT, sys.version_info[:3], source, ceiling)).encode()).hexdigest()


@dataclass(frozen=True)
class Envelope:
    samples: Samples
    unconsolidated: bool
    state: bytes

    def sealed(self, stamp: str) -> bytes:
        samples = {digest.hex(): count for digest, count in self.samples.items()}
        body = json.dumps([samples, self.unconsolidated]).encode() + b"\n" + self.state
        return _seal(body, stamp) + body

    @classmethod
    def opened(cls, data: bytes, stamp: str) -> Self | None:
        """Return the envelope, or None if it is damaged or was made under another stamp."""
        body = bytes(data[_SEAL_BYTES:])
        if data[:_SEAL_BYTES] != _seal(body, stamp):
            return None
        header, _, state = body.partition(b"\n")
        samples, unconsolidated = json.loads(header)
        return cls({bytes.fromhex(digest): count for digest, count in samples.items()}, unconsolidated, state)


def _seal(body: bytes, stamp: str) -> bytes:
    return hashlib.sha256(stamp.encode() + body).digest()
