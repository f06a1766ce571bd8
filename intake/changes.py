"""Finds what a version of a dataset changed. Sealed cases are counted, and never shown."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Generic, TypeVar

from benchmarks.data.datasets import episode_record
from benchmarks.models import Case, Dataset, Episode
from mstar_runtime.text import counted

SHOWN = 20
Row = TypeVar("Row", Episode, Case)
Name = tuple[str, str]  # a scope and an id


@dataclass(frozen=True)
class Change(Generic[Row]):
    old: Row | None
    new: Row | None

    @property
    def row(self) -> Row | None:
        return self.new or self.old

    @property
    def kind(self) -> str:
        if self.old and self.new:
            return "changed"
        return "added" if self.new else "removed"


@dataclass(frozen=True)
class Changes:
    episodes: list[Change[Episode]]
    cases: list[Change[Case]]
    scorer: bool  # whether it changed

    def __bool__(self) -> bool:
        return bool(self.episodes or self.cases or self.scorer)

    def __str__(self) -> str:
        parts = [
            f"{counted(count, noun)} {kind}"
            for noun, changes in (("episode", self.episodes), ("case", self.cases))
            for kind in ("added", "changed", "removed")
            if (count := sum(each.kind == kind for each in changes))
        ]
        if self.scorer:
            parts.append("the scorer changed")
        return ", ".join(parts) or "no episode or case changed"

    @property
    def shown_episodes(self) -> list[Change[Episode]]:
        return self.episodes[:SHOWN]

    @property
    def shown_cases(self) -> list[Change[Case]]:
        return [each for each in self.cases if not any(row and row.sealed for row in (each.old, each.new))][:SHOWN]


def between(old: Dataset | None, new: Dataset) -> Changes:
    """Compare two versions. Without `old`, everything in `new` was added."""
    episodes = _compare(_episodes(old, new), _episodes(new, old), lambda row: episode_record("", row))
    cases = _compare(_cases(old), _cases(new), lambda row: replace(row.record, origin=""))
    return Changes(episodes, cases, old is not None and old.scorer != new.scorer)


def _compare(old: Mapping[Name, Row], new: Mapping[Name, Row], content: Callable[[Row], object]) -> list[Change[Row]]:
    return [
        Change(old.get(name), new.get(name))
        for name in {**old, **new}
        if name not in old or name not in new or content(old[name]) != content(new[name])
    ]


def _episodes(version: Dataset | None, other: Dataset | None) -> dict[Name, Episode]:
    """Return a version's episodes, less those of the scopes that it shares with the other."""
    if version is None:
        return {}
    scopes = version.scopes.exclude(pk__in=other.scopes.all()) if other else version.scopes.all()
    rows = Episode.objects.filter(scope__in=scopes).select_related("scope").order_by("scope", "position")
    return {(row.scope.name, row.key): row for row in rows}


def _cases(version: Dataset | None) -> dict[Name, Case]:
    rows = version.cases.select_related("scope").order_by("pk") if version else ()
    return {(row.scope.name, row.key): row for row in rows}
