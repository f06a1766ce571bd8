"""Defines what a forgetting does to the columns of work that read the text. A test gives every text column a rule."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from django.db.models import QuerySet

from benchmarks.data.staging import delete_rows

REMOVED = "[removed by a forgetting]"
RUN = 6  # so many words in a row are a quotation, as is the whole of a shorter text
FEWEST_CHARS = 8  # "ok" is no one's secret, and is everywhere
_WORD = re.compile(r"[\u2600-\u9fff\U0001f300-\U0001faff]|\w+")


class Quotes:
    """Recognises quotations of the forgotten texts, in what cannot simply be emptied."""

    def __init__(self, texts: Iterable[str], fewest_chars: int = FEWEST_CHARS) -> None:
        self._runs = defaultdict[int, set[tuple[str, ...]]](set)
        for text in set(texts):
            words = _words(text)
            if words and len(text.strip()) >= fewest_chars:
                size = min(RUN, len(words))
                self._runs[size].update(_runs(words, size))

    def allow(self, texts: Iterable[str]) -> None:
        """Stop counting as a quotation the runs of words that these texts have."""
        for text in texts:
            self._runs[RUN].difference_update(_runs(_words(text), RUN))

    def are_in(self, value: Any) -> bool:
        return bool(self.without(value) != value)

    def without(self, value: Any) -> Any:
        """Replace each string that quotes them, in text or JSON."""
        if isinstance(value, dict):
            return {key: self.without(each) for key, each in value.items()}
        if isinstance(value, list):
            return [self.without(each) for each in value]
        words = _words(value) if isinstance(value, str) else []
        return value if all(runs.isdisjoint(_runs(words, size)) for size, runs in self._runs.items()) else REMOVED


@dataclass(frozen=True)
class Rule:
    rows: QuerySet[Any]
    delete: bool = False
    # What a model or a program made from the data may tell it in any words, so it is always replaced.
    blank: Mapping[str, Any] = field(default_factory=dict)
    # What people wrote, and programs' titles and code, are replaced only where they quote it.
    unquote: tuple[str, ...] = ()

    def apply(self, quotes: Quotes) -> None:
        if self.delete:
            delete_rows(self.rows.model, list(self.rows.values_list("pk", flat=True)))
        for column, value in self.blank.items():
            filled = self.rows.exclude(**{column: ""}) if value == REMOVED else self.rows
            filled.update(**{column: value})
        for column in self.unquote:
            for pk, value in list(self.rows.values_list("pk", column)):
                if quotes.are_in(value):
                    self.rows.model._base_manager.filter(pk=pk).update(**{column: quotes.without(value)})


def _words(text: str) -> list[str]:
    return _WORD.findall(text.replace("\\n", " ").casefold())


def _runs(words: list[str], size: int) -> Iterable[tuple[str, ...]]:
    return zip(*(words[start:] for start in range(size)), strict=False)
