"""What a format is."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Protocol

from benchmarks.formats.source import File
from benchmarks.records import Contents, DataError


@dataclass(frozen=True)
class Options:
    """What a person can say about files that do not speak for themselves."""

    format: str = ""
    columns: Mapping[str, str] = field(default_factory=dict)  # "field" or "table:field", to a header or to nothing
    dates: str = ""  # day-first or month-first
    encoding: str = ""
    scorer: str = ""
    subset: str = ""  # a benchmark's theme, scale, field or test split
    adversarial: bool = False  # LoCoMo's category 5


class Format(Protocol):
    def recognises(self, files: Sequence[File]) -> bool: ...

    def read(self, files: Sequence[File], options: Options) -> Contents:
        """Raise DataError with the place and the cause."""


@contextmanager
def reading(place: str) -> Iterator[None]:
    """Turns a record of the wrong shape into a message that names it."""
    try:
        yield
    except KeyError as error:
        raise DataError(f"{place}: {error} is missing.") from None
    except (AttributeError, IndexError, OverflowError, RecursionError, TypeError, ValueError) as error:
        cause = str(error) if type(error) is ValueError else f"it does not have the expected shape ({error})"
        raise DataError(f"{place}: {cause}.") from None


def chosen_subset(options: Options, offered: Sequence[str], kind: str) -> str:
    matches = [name for name in offered if name.lower() == options.subset.lower()]
    if options.subset and not matches:
        raise DataError(f"There is no {kind} {options.subset!r} in these files. Choose one of: {', '.join(offered)}.")
    return matches[0] if matches else ""
