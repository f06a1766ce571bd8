"""Which rows of a dataset's versions a forgetting takes."""

from collections import defaultdict
from dataclasses import dataclass

from benchmarks.data.production.quoting import Quotes
from benchmarks.data.production.register import mark
from benchmarks.models import Case, Dataset, Episode, Scope
from benchmarks.records import RECALL


@dataclass(frozen=True)
class Doomed:
    versions: list[Dataset]  # those that hold any of it
    episodes: list[Episode]
    cases: list[Case]
    scopes: set[int]  # all that lose something
    emptied: list[Scope]  # those of them that lose every episode, and so go with all their cases
    recalls: set[str]
    quotes: Quotes

    @property
    def case_ids(self) -> set[int]:
        return {case.pk for case in self.cases}


def doomed(dataset: Dataset, marks: set[str], recalls: set[str]) -> Doomed:
    """`marks` are of episodes. A case goes with its recall, with its evidence, or with the last of its scope."""
    scopes = Scope.objects.filter(pk__in=dataset.versions.values("scopes"))
    held = Episode.objects.filter(scope__in=scopes).select_related("scope")
    episodes = [each for each in held.iterator() if mark(each.scope.name, each.key, each.text) in marks]
    keys = defaultdict[int, set[str]](set)
    for episode in episodes:
        keys[episode.scope_id].add(episode.key)
    emptied = {each.scope_id: each.scope for each in episodes if len(keys[each.scope_id]) == each.scope.episode_count}
    cases = [
        case
        for case in Case.objects.filter(dataset__in=dataset.versions).select_related("scope").iterator()
        if case.scope_id in emptied
        or case.extra.get(RECALL) in recalls
        or any(span[0] in keys.get(case.scope_id, ()) for span in case.evidence)
    ]
    touched = {*keys, *(case.scope_id for case in cases)}
    versions = [each for each in dataset.versions if not touched.isdisjoint(each.scopes.values_list("pk", flat=True))]
    texts = [each.text for each in episodes] + [case.question for case in cases if RECALL in case.extra]
    names = {each.name for each in emptied.values()} - {each.name for each in scopes if each.pk not in emptied}
    return Doomed(versions, episodes, cases, touched, list(emptied.values()), recalls, Quotes([*texts, *names]))
