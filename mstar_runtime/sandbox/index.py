"""A memory's own index of texts by meaning. It compares every vector, so its searches are exact and repeat."""

import threading
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any

import numpy as np

from .postponed import Postponed, Vectors

Key = int | str
_HALF = np.float16  # halves a checkpoint, and moves a cosine by less than 0.001


class Index:
    def __init__(self, embed: Callable[[list[str]], Vectors], postponed: Postponed) -> None:
        self._embed, self._postponed = embed, postponed
        self.texts: dict[Key, str] = {}  # of the keys that have been embedded
        self._asked = threading.local()  # each order has a thread, so no question outlasts it
        self._keys: list[Key] = []
        self._rows: dict[Key, int] = {}
        self._table: Any = np.empty((0, 0), np.float32)  # a unit vector for each key, and then spare rows

    def __len__(self) -> int:
        self._postponed.settle()
        return len(self._keys)

    def add(self, texts: Mapping[Key, str]) -> None:
        """Index each text under its key, in place of any text that the key had."""
        if not isinstance(texts, Mapping) or not all(isinstance(text, str) for text in texts.values()):
            raise TypeError("index.add takes a dict of {key: text}")
        keys, listed = _keys("add", texts), list(texts.values())
        if keys:
            self._postponed.add(listed, partial(self._put, keys, listed))
        if not self._postponed.allowed:
            self._postponed.settle()

    def delete(self, keys: Iterable[Key]) -> None:
        """Remove these keys, and pass over any that are not there."""
        keys = _keys("delete", keys)
        self._postponed.settle()
        for key in keys:
            if key in self._rows:
                self._remove(key)

    def similar(self, question: str, most: int | None = None, keys: Iterable[Key] | None = None) -> dict[Key, float]:
        """Return the cosines of the `most` nearest texts, among `keys` if given. Ties go to the greater key."""
        if not isinstance(question, str) or not (most is None or (isinstance(most, int) and most >= 0)):
            raise TypeError("index.similar takes a question as a str, and `most` as None or an int from 0 up")
        keys = None if keys is None else _keys("similar", keys)
        if not len(self) or most == 0 or keys == []:
            return {}
        vector = self._vector(question)
        among = self._keys if keys is None else [key for key in dict.fromkeys(keys) if key in self._rows]
        table = self._table[: len(among)] if keys is None else self._table[[self._rows[key] for key in among]]
        cosines = np.einsum("ij,j->i", table, vector)  # a matrix product would round by the row's place
        least = np.partition(cosines, -most)[-most] if most and most < len(among) else -np.inf
        rows = np.flatnonzero(cosines >= least)
        found = zip((among[row] for row in rows.tolist()), cosines[rows].tolist(), strict=True)
        return dict(sorted(found, key=lambda pair: (pair[1], isinstance(pair[0], str), pair[0]), reverse=True)[:most])

    def saved(self) -> tuple[Any, ...]:
        """Return the keys, texts and vectors, with nothing of what was deleted."""
        return self._keys, self.texts, self._table[: len(self._keys)].astype(_HALF)

    def restore(self, saved: tuple[Any, ...]) -> None:
        self._keys, self.texts, table = saved
        self._rows = {key: row for row, key in enumerate(self._keys)}
        self._table = table.astype(np.float32)

    def _vector(self, question: str) -> Any:
        """Embed the question, unless this call has just asked about it."""
        if getattr(self._asked, "question", None) != question:
            [self._asked.vector] = _units(self._embed([question]))
            self._asked.question = question
        return self._asked.vector

    def _put(self, keys: list[Key], texts: list[str], vectors: Vectors) -> None:
        units = _units(vectors).astype(_HALF)  # rounded now, so that a restored index gives the same cosines
        if (needed := len(self._keys) + len(keys)) > len(self._table):
            grown = np.zeros((needed + needed // 4, units.shape[1]), np.float32)
            if self._keys:
                grown[: len(self._table)] = self._table
            self._table = grown
        for key, text, unit in zip(keys, texts, units, strict=True):
            if key not in self._rows:
                self._rows[key] = len(self._keys)
                self._keys.append(key)
            self._table[self._rows[key]], self.texts[key] = unit, text

    def _remove(self, key: Key) -> None:
        """Move the last row into the key's place."""
        row, last = self._rows.pop(key), self._keys.pop()
        del self.texts[key]
        if last != key:
            self._keys[row], self._rows[last] = last, row
            self._table[row] = self._table[len(self._keys)]


def _keys(method: str, keys: Iterable[Key]) -> list[Key]:
    listed = list(keys) if isinstance(keys, Iterable) and not isinstance(keys, str) else None
    if listed is None or not all(type(key) in (int, str) for key in listed):
        raise TypeError(f"index.{method} takes several keys at once, and each must be an int or a str")
    return listed


def _units(vectors: Vectors) -> Any:
    table = np.array(vectors, np.float64)
    table[~np.isfinite(table)] = 0
    lengths = np.linalg.norm(table, axis=1, keepdims=True)
    return (table / np.where(lengths, lengths, 1)).astype(np.float32)
