"""Finds the words of forgotten texts in what models and programs wrote."""

import re
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from django.db.models import QuerySet

RUN = 6  # so many words in a row are a quotation, as is the whole of a shorter text
FEWEST_CHARS = 8  # "ok" is no one's secret, and is everywhere
REMOVED = "[removed: it quoted what was forgotten]"
_WORD = re.compile(r"[\u2e80-\u9fff]|\w+")


class Quotes:
    def __init__(self, texts: Iterable[str]) -> None:
        self._runs = defaultdict[int, set[tuple[str, ...]]](set)
        self.too_short: set[str] = set()
        for text in set(texts):
            if (size := min(RUN, len(words := _words(text)))) and len(text.strip()) >= FEWEST_CHARS:
                self._runs[size].update(_runs(words, size))
            else:
                self.too_short.add(text.strip())

    def are_in(self, value: Any) -> bool:
        """`value` is text or JSON."""
        return bool(self.without(value) != value)

    def without(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {self.without(key): self.without(each) for key, each in value.items()}
        if isinstance(value, list):
            return [self.without(each) for each in value]
        words = _words(value) if isinstance(value, str) else []
        return value if all(runs.isdisjoint(_runs(words, size)) for size, runs in self._runs.items()) else REMOVED

    def remove_from(self, rows: QuerySet[Any], *fields: str) -> None:
        for pk, *values in list(rows.values_list("pk", *fields)):
            if (cleaned := self.without(values)) != values:
                rows.model._base_manager.filter(pk=pk).update(**dict(zip(fields, cleaned, strict=True)))


def _words(text: str) -> list[str]:
    return _WORD.findall(text.replace("\\n", " ").casefold())


def _runs(words: list[str], size: int) -> Iterable[tuple[str, ...]]:
    return zip(*(words[start:] for start in range(size)), strict=False)
