"""Choosing cases to evaluate on, and logging each use of the sealed ones."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import chain, zip_longest
from typing import NamedTuple

from django.db import transaction

from benchmarks.data import exposure
from benchmarks.models import Dataset, Opening
from formats.ids import fingerprint
from teams.errors import Refused
from teams.models import Team, User

SPLITS = ("static", "test", "all")


class CaseRef(NamedTuple):
    id: int
    scope: str


def shuffled(dataset: Dataset, split: str, salt: str = "") -> list[CaseRef]:
    """Return a split's cases in an order that depends on the salt and the data, and not on this database's ids."""
    cases = dataset.cases.filter(practice=False)
    rows = (cases if split == "all" else cases.filter(sealed=split == "test")).values_list("pk", "scope__name", "key")
    ordered = sorted(rows, key=lambda row: (fingerprint(salt, row[1]), fingerprint(salt, row[1], row[2])))
    return [CaseRef(pk, scope) for pk, scope, _ in ordered]


def by_scope(cases: Sequence[CaseRef]) -> list[list[CaseRef]]:
    groups = defaultdict[str, list[CaseRef]](list)
    for case in cases:
        groups[case.scope].append(case)
    return list(groups.values())


def dealt(groups: Sequence[Sequence[CaseRef]]) -> list[int]:
    """Take one case from each scope in turn, so that any first few are spread evenly."""
    return [case.id for case in chain.from_iterable(zip_longest(*groups)) if case]


def take(dataset: Dataset, split: str, count: int | None = None) -> list[int]:
    """Return the first `count` cases of a split. Everyone gets the same, so that any two programs can be compared."""
    cases = dealt(by_scope(shuffled(dataset, split)))
    if not (cases := (exposure.unseen(dataset, cases) if split == "test" else cases)[:count]):
        raise Refused(
            f"{dataset} has no {'' if split == 'all' else split + ' '}cases to evaluate on. "
            "Add some, or draft them on its page."
        )
    return cases


@transaction.atomic
def open_test(dataset: Dataset, purpose: str, by: User | None = None, cases: Sequence[int] | None = None) -> int:
    """Log a use of these sealed cases (all, for None), and return how many they have had under any name."""
    Team.objects.select_for_update(no_key=True).get(pk=dataset.team_id)
    Opening.objects.create(team_id=dataset.team_id, dataset=dataset, by=by, purpose=purpose[:300])
    return exposure.record_use(dataset, cases)
