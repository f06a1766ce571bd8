"""Turns a batch of tries into drafts: one round of calls writes them all, and two more make a pass of checks."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from dataclasses import dataclass
from functools import partial

from benchmarks.models import Drafting, Episode
from intake.drafting import checking, mix, planning, writing
from intake.drafting.checking import Asked
from intake.drafting.drafts import FACT, Draft
from intake.drafting.kinds import Dropped, Reason
from intake.drafting.passages import History, Passage, passage_of
from intake.drafting.planning import Try
from mstar_runtime.door import Door
from mstar_runtime.errors import RequestFault

CASES_A_REQUEST = 8


@dataclass(frozen=True)
class _Group:
    """Tries that would show the model the same passages for the same kind, and so share one request."""

    kind: str
    scope: str
    starts: dict[int, Passage]  # by the try's place in the batch


class Batch:
    """Reads all that it needs from the database at the start, so that its threads only call the model.

    Tries are known by their place. Each ends in `kept` or in `dropped`, unless `run` raises.
    """

    def __init__(self, drafting: Drafting, tries: Sequence[Try], wanted: int) -> None:
        self.kept: dict[int, Draft] = {}
        self.dropped: dict[int, Reason] = {}
        self._unchecked: dict[int, Draft] = {}
        self._passed: dict[int, Draft] = {}
        self._tries, self._wanted = tries, wanted
        self._planned = planning.kinds_in(drafting.episodes)
        self._held = [stored.get("kind", FACT) for stored in drafting.drafts]
        self._episodes = Episode.objects.select_related("scope").in_bulk([each.episode for each in tries])
        scopes = {episode.scope for episode in self._episodes.values()}
        self._histories = {scope.name: History(list(scope.episodes.order_by("position"))) for scope in scopes}
        cases = drafting.dataset.versions.latest("version").cases.select_related("scope")
        records = [case.record for case in cases.filter(scope__name__in=list(self._histories))]
        self._asked = Asked([*records, *(draft.with_evidence for draft in planning.waiting_in(drafting.dataset))])

    def run(self, door: Door, threads: int) -> None:
        """Write every draft, then check as many as are missing, and then twice as many as are still missing."""
        _side_by_side([partial(self._write, door, group) for group in self._groups()], threads)
        times = 1
        while places := self._next_to_check(times):
            try:
                _side_by_side([partial(self._check, door, place) for place in places], threads)
            finally:  # even if some calls failed, as at a cap: the others are paid for
                self._keep_passed(places)
            times = 2
        spares = (self._unchecked.keys() | self._passed.keys()) - self.kept.keys()
        self.dropped |= dict.fromkeys(spares, Reason.SPARE)

    def _groups(self) -> Iterator[_Group]:
        alike = defaultdict[tuple[str, str, tuple[Passage, ...]], list[tuple[int, Passage]]](list)
        for place, each in enumerate(self._tries):
            if (episode := self._episodes.get(each.episode)) is None:
                self.dropped[place] = Reason.GONE
                continue
            scope, start = episode.scope.name, passage_of(episode, each.passage)
            alike[each.kind, scope, tuple(self._histories[scope].around(start))].append((place, start))
        for (kind, scope, _), starts in alike.items():
            starts.sort(key=lambda pair: pair[1].place)  # the order in which the model meets them
            for first in range(0, len(starts), CASES_A_REQUEST):
                yield _Group(kind, scope, dict(starts[first : first + CASES_A_REQUEST]))

    def _write(self, door: Door, group: _Group) -> None:
        starts, asked = list(group.starts.values()), self._asked.in_scope(group.scope)
        try:
            outcomes = writing.write(door, group.kind, starts, self._histories[group.scope], asked)
        except RequestFault:
            outcomes = [Reason.NO_REPLY] * len(starts)
        for place, outcome in zip(group.starts, outcomes, strict=True):
            if isinstance(outcome, Draft):
                self._unchecked[place] = outcome
            else:
                self.dropped[place] = outcome

    def _next_to_check(self, times: int) -> list[int]:
        for place in list(self._unchecked):
            self._drop_if_repeated(place, self._unchecked)
        held = [*self._held, *(draft.kind for draft in self._passed.values())]
        return mix.choose(_kinds(self._unchecked), (self._wanted - len(self.kept)) * times, held, self._planned)

    def _check(self, door: Door, place: int) -> None:
        draft = self._unchecked.pop(place)
        try:
            checking.check(door, draft, self._histories[draft.case.scope])
        except Dropped as dropped:
            self.dropped[place] = dropped.reason
        except RequestFault:
            self.dropped[place] = Reason.NO_REPLY
        else:
            self._passed[place] = draft

    def _keep_passed(self, checked: Sequence[int]) -> None:
        """Drop repeats among drafts that were checked side by side, and keep as many others as the mix allows."""
        for place in checked:
            if place in self._passed and not self._drop_if_repeated(place, self._passed):
                self._asked.add(self._passed[place].with_evidence)
        places = mix.choose(_kinds(self._passed), self._wanted, self._held, self._planned)
        self.kept = {place: self._passed[place] for place in places}

    def _drop_if_repeated(self, place: int, drafts: dict[int, Draft]) -> bool:
        repeated = self._asked.repeated_by(drafts[place].with_evidence)
        if repeated:
            del drafts[place]
            self.dropped[place] = Reason.DUPLICATE
        return repeated


def _kinds(drafts: dict[int, Draft]) -> dict[int, str]:
    """Return each draft's kind in the order of the tries, whichever call ended first."""
    return {place: drafts[place].kind for place in sorted(drafts)}


def _side_by_side(steps: Sequence[Callable[[], None]], threads: int) -> None:
    """Run the steps in threads. At the first failure, let those under way end, and raise it."""
    with ThreadPoolExecutor(threads) as pool:
        futures = [pool.submit(step) for step in steps]
        wait(futures, return_when=FIRST_EXCEPTION)
        pool.shutdown(cancel_futures=True)
    for future in futures:
        if not future.cancelled():
            future.result()
