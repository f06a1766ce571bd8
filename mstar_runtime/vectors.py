"""Packs vectors as compact text, and unpacks them."""

import base64
from array import array
from collections.abc import Iterable, Sequence


def pack_vectors(vectors: Iterable[Sequence[float]]) -> list[str]:
    return [base64.b64encode(array("f", vector).tobytes()).decode() for vector in vectors]


def unpack_vectors(packed: Iterable[str]) -> list[list[float]]:
    return [array("f", base64.b64decode(each)).tolist() for each in packed]
