"""The cases that a reflector may see: a run's open cases, less those that confirm a leader."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from django.db.models import QuerySet

from benchmarks.data import sampling
from benchmarks.models import Case, CaseResult, Episode, Evaluation, Scope
from evolution.models import Run
from evolution.search.cases import Cases
from mstar_runtime.text import one_line
from teams.errors import Refused


@dataclass(frozen=True)
class Size:
    """The most that a rehearsal reads and writes. Each scope costs a process."""

    cases: int
    scopes: int
    episodes: int
    chars: int

    def holds(self, scopes: Sequence[Scope]) -> bool:
        return (
            len(scopes) <= self.scopes
            and sum(scope.episode_count for scope in scopes) <= self.episodes
            and sum(scope.chars for scope in scopes) <= self.chars
        )


REHEARSAL = Size(cases=1_000, scopes=50, episodes=10_000, chars=3_000_000)  # unless the static cases alone need more


class OpenCases:
    """The cases of every tool, rehearsal and brief. Their names hold no database id, so that a run repeats."""

    def __init__(self, run: Run) -> None:
        self._dataset, self._cases = run.bench.dataset, Cases.from_json(run.cases)
        self.static = self._cases.static

    @property
    def cases(self) -> QuerySet[Case]:
        return self._dataset.open_cases.exclude(pk__in=self._cases.confirm)

    @property
    def static_cases(self) -> QuerySet[Case]:
        return self.cases.filter(pk__in=self.static)

    @cached_property
    def ids(self) -> list[int]:
        """Return the static cases, and then the others in an order that spreads them over the scopes."""
        others = sampling.dealt(sampling.by_scope(sampling.shuffled(self._dataset, "static")))
        hidden = set(self._cases.confirm)
        return [case for case in dict.fromkeys([*self.static, *self._cases.rotating, *others]) if case not in hidden]

    @cached_property
    def names(self) -> dict[int, str]:
        return {case: f"c{number}" for number, case in enumerate(self.ids, 1)}

    @cached_property
    def rehearsed(self) -> list[int]:
        return self.within(REHEARSAL, always=self.static)

    def within(self, size: Size, always: Sequence[int] = ()) -> list[int]:
        """Return the first cases whose scopes fit the size. The first case's scope counts as fitting, however large."""
        scope_of = dict(self._dataset.open_cases.values_list("pk", "scope"))
        scopes = self._dataset.scopes.in_bulk({scope_of[case] for case in (*always, *self.ids[: size.cases])})
        written = {scope_of[case] for case in (*always, *self.ids[:1])}
        for scope in dict.fromkeys(scope_of[case] for case in self.ids[: size.cases]):
            if size.holds([scopes[pk] for pk in written | {scope}]):
                written.add(scope)
        return [case for case in self.ids if scope_of[case] in written][: size.cases]

    def sample(self, count: int, seed: str) -> list[int]:
        """Draw from the static and rotating cases, which lie in few scopes. A larger count only adds cases."""
        own = {*self.static, *self._cases.rotating}
        cases = [case for case in self.ids if case in own]
        random.Random(seed).shuffle(cases)
        return cases[:count]

    def case(self, name: str) -> Case:
        number = name.strip().lower().removeprefix("c")
        if not (number.isascii() and number.isdecimal() and len(number) < 10 and 0 < int(number) <= len(self.ids)):
            raise Refused(f"There is no case {name!r}. The cases are c1 to c{len(self.ids)}.")
        return Case.objects.select_related("scope").get(pk=self.ids[int(number) - 1])

    def scope(self, name: str) -> Scope:
        scopes: QuerySet[Scope] = Scope.objects.filter(cases__in=self.cases).distinct().order_by("name")
        if found := scopes.filter(name=name).first():
            return found
        raise Refused(f"There is no open scope {name!r}. Some are: {', '.join(map(str, scopes[:10]))}.")

    def episodes(self, scope: Scope) -> Iterator[Episode]:
        """Yield a scope's episodes, but for those in which a sealed or a confirmation case's question was asked."""
        hidden = self._dataset.cases.filter(scope=scope, practice=False).exclude(pk__in=self.cases)
        questions = {one_line(question) for question in hidden.values_list("question", flat=True)} - {""}
        for episode in scope.episodes.order_by("position"):
            text = one_line(episode.text)
            if not any(question in text for question in questions):
                yield episode

    def results(self, evaluation: Evaluation | None) -> list[CaseResult]:
        """Return an evaluation's results on these cases. One that was not measured is no failure, and is left out."""
        if evaluation is None:
            return []
        measured = evaluation.results.exclude(score=None).select_related("case__scope")
        return [each for each in measured.order_by("case__scope__name", "case__key") if each.case_id in self.names]
