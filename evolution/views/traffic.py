"""What the programs of a verdict would cost in production."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Self

from django import forms

from benchmarks.models import Evaluation
from evolution.models import FinalTest

DAYS_A_MONTH = 30


@dataclass(frozen=True)
class Traffic:
    """The reads and writes of one day."""

    reads: int = 1_000
    writes: int = 1_000


class TrafficForm(forms.Form):
    reads = forms.IntegerField(label="Questions a day", min_value=0, max_value=10**9)
    writes = forms.IntegerField(label="Episodes a day", min_value=0, max_value=10**9)

    @classmethod
    def of(cls, given: Mapping[str, object]) -> Self:
        return cls(asdict(Traffic()) | dict(given.items()), label_suffix="")

    @property
    def traffic(self) -> Traffic:
        """Return the traffic that was entered, with the usual figure in place of an invalid one."""
        self.is_valid()
        return Traffic(**{name: self.cleaned_data.get(name, usual) for name, usual in asdict(Traffic()).items()})


@dataclass(frozen=True)
class Cost:
    name: str
    recall_seconds: float | None
    write_seconds: float | None
    tokens: int | None  # in a month
    dollars: float | None  # in a month; None where a price is unknown
    unmetered: bool = False  # an outside memory whose own calls Mstar cannot see
    calls_only: bool = False  # a program that was scored before its own work was timed
    computes: bool = False  # its main cost is the machine's time


@dataclass(frozen=True)
class Costs:
    rows: list[Cost]

    @property
    def difference(self) -> float | None:
        """Return what the best program adds to a month's bill."""
        dollars = [row.dollars for row in self.rows if row.dollars is not None]
        return dollars[1] - dollars[0] if len(dollars) == 2 else None

    @property
    def margin(self) -> float:
        return abs(self.difference or 0)


def costs(test: FinalTest, traffic: Traffic) -> Costs:
    return Costs([_cost(each, traffic) for each in dict.fromkeys([test.baseline, test.best]) if each.scored])


def _cost(evaluation: Evaluation, traffic: Traffic) -> Cost:
    read, write = evaluation.whole_read or {}, evaluation.whole_write or {}

    def monthly(name: str) -> float | None:
        parts = [(count, each.get(name)) for count, each in ((traffic.reads, read), (traffic.writes, write)) if count]
        known = [count * amount for count, amount in parts if amount is not None]
        return DAYS_A_MONTH * sum(known) if len(known) == len(parts) else None

    tokens = monthly("tokens")
    return Cost(
        str(evaluation.program),
        evaluation.times.get("recall"),
        evaluation.times.get("write"),
        None if tokens is None else round(tokens),
        monthly("cost"),
        evaluation.unmetered,
        not (evaluation.program.kind or "own_seconds" in evaluation.summary),
        "machine_seconds" in read,
    )
