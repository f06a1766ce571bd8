"""Chooses which passages a drafting starts from, and for which kinds of question."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from django.db.models.functions import Length

from benchmarks.models import Dataset, Drafting, Episode
from formats.ids import fingerprint
from intake.drafting import mix
from intake.drafting.drafts import Draft
from intake.drafting.kinds import KINDS
from intake.drafting.passages import count_passages, passage_of

TRIES_A_CASE = 3
FEW_CHARS = 20
_SYNTAX = re.compile(r'[{}\[\]"_=\\]')


@dataclass(frozen=True)
class Try:
    kind: str
    episode: int
    passage: int

    def to_json(self) -> list[str | int]:
        return [self.kind, self.episode, self.passage]

    @classmethod
    def from_json(cls, stored: Sequence[str | int]) -> "Try":
        return cls(str(stored[0]), int(stored[1]), int(stored[2]))


@dataclass(frozen=True)
class _Start:
    episode: int
    passage: int
    scope: str
    key: str
    scope_size: int
    dated: bool


def kinds_in(tries: Sequence[Sequence[str | int]]) -> list[str]:
    planned = {Try.from_json(each).kind for each in tries}
    return [kind for kind in KINDS if kind in planned]


def mixed(dataset: Dataset, count: int, kinds: Sequence[str]) -> list[Try]:
    """Plan tries in which the kinds take turns. There are spare ones, since some drafts will be dropped."""
    starts, used, most = list(_starts(dataset)), _used(dataset), count * TRIES_A_CASE
    seed = str(dataset.version)
    tries = [each for kind in KINDS if kind in kinds for each in _for_kind(kind, starts, used, most, seed)]
    kind_at = dict(enumerate(each.kind for each in tries))
    return [tries[place] for place in mix.choose(kind_at, most, (), list(dict.fromkeys(kind_at.values())))]


def _for_kind(kind: str, starts: Sequence[_Start], used: set[tuple[str, str]], most: int, seed: str) -> list[Try]:
    """Plan one kind's tries. Prefer talk to tool output and one-word turns, and episodes that have no case yet."""
    needs = KINDS[kind]
    fit = [each for each in starts if each.scope_size >= needs.episodes and (each.dated or not needs.dated)]
    fit.sort(key=lambda s: ((s.scope, s.key) in used, fingerprint(seed, kind, s.scope, s.key, str(s.passage))))
    episodes = Episode.objects.in_bulk({each.episode for each in fit[:most]})
    chosen = sorted(fit[:most], key=lambda each: _is_thin(passage_of(episodes[each.episode], each.passage).text))
    return [Try(kind, each.episode, each.passage) for each in chosen]


def _is_thin(text: str) -> bool:
    return len(text.strip()) < FEW_CHARS or len(_SYNTAX.findall(text)) > len(text) / 8


def _starts(dataset: Dataset) -> Iterator[_Start]:
    rows = Episode.objects.filter(scope__datasets=dataset).annotate(chars=Length("text"))
    for pk, scope, key, size, time, chars in rows.values_list(
        "pk", "scope__name", "key", "scope__episode_count", "time", "chars"
    ):
        yield from (_Start(pk, number, scope, key, size, bool(time)) for number in range(count_passages(chars)))


def waiting_in(dataset: Dataset) -> list[Draft]:
    rows = Drafting.objects.filter(dataset__in=dataset.versions)
    return [Draft.from_json(stored) for row in rows for stored in row.waiting.values()]


def _used(dataset: Dataset) -> set[tuple[str, str]]:
    cases = dataset.cases.values_list("scope__name", "evidence")
    drafted = {(draft.case.scope, quote.span.episode) for draft in waiting_in(dataset) for quote in draft.quotes}
    return drafted | {(scope, span[0]) for scope, spans in cases for span in spans}
