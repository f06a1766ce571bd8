"""The cases that a run works with."""

from dataclasses import asdict, dataclass
from typing import Any, Self

from benchmarks.data import sampling
from benchmarks.models import Case, Dataset, Episode
from evolution.policies import coverage
from evolution.settings import Settings
from formats.records import REPORTED
from mstar_runtime.local.embedder import local_embedder
from teams.errors import Refused

FEWEST_SCOPES = 6
FEWEST_CASES = 3


@dataclass(frozen=True)
class Cases:
    static: list[int]
    rotating: list[int]  # taken in turn, so that none comes again before all have come
    confirm: list[int]  # never shown to a reflector
    test: list[int]

    @classmethod
    def from_json(cls, stored: dict[str, Any] | None) -> Self:
        return cls(**stored) if stored else cls([], [], [], [])

    def to_json(self) -> dict[str, Any]:
        return asdict(self)


def in_turn(cases: list[int], count: int, turn: int) -> tuple[list[int], bool]:
    """Return the cases of a turn (counted from 0), and whether any of them has come before."""
    count = min(count, len(cases))
    return [cases[(turn * count + step) % len(cases)] for step in range(count)], (turn + 1) * count > len(cases)


def draw(dataset: Dataset, settings: Settings) -> Cases:
    """Draw a run's cases.

    They come from as few scopes as will do, so that a parent's memory is rebuilt free, and a child's is cheap to build.
    """
    groups = sampling.by_scope(sampling.shuffled(dataset, "static", str(settings.seed)))
    test = sampling.dealt(sampling.by_scope(sampling.shuffled(dataset, "test")))[: settings.test]
    if not test or sum(map(len, groups)) < FEWEST_CASES - 1:
        raise Refused(
            f"A run needs at least {FEWEST_CASES - 1} open cases and 1 sealed, and {dataset} has "
            f"{sum(map(len, groups))} and {len(test)}. Add cases, or have a model draft some on the dataset's page."
        )
    wanted = settings.static + settings.rotating * min(settings.generations, 10) + settings.confirm
    count = next((n for n in range(FEWEST_SCOPES, len(groups)) if sum(map(len, groups[:n])) >= wanted), len(groups))
    cases = list(dict.fromkeys([*_reported(dataset, groups)[: settings.static // 2], *sampling.dealt(groups[:count])]))
    kept_back = min(max(1, len(cases) // 4), 2 * settings.rotating + settings.confirm)
    size = max(1, min(settings.static, len(cases) - kept_back))
    spare = cases[size:]
    share = len(spare) // 2 if settings.confirm and len(spare) >= 20 else 0
    return Cases(cases[:size], spare[share:], spare[:share], test)


def _reported(dataset: Dataset, groups: list[list[sampling.CaseRef]]) -> list[int]:
    """Return the open cases that were reported as failures in production. Every program is scored on them."""
    reported = set(dataset.open_cases.filter(extra__has_key=REPORTED).values_list("pk", flat=True))
    return [case.id for group in groups for case in group if case.id in reported]


def draw_as_the_paper(dataset: Dataset, settings: Settings) -> tuple[Cases, list[int]]:
    """Return the cases, and the episodes to write: twice the static count, chosen to cover its questions."""
    usual = draw(dataset, settings)
    ids = sampling.dealt(sampling.by_scope(sampling.shuffled(dataset, "static")))
    questions = _embedded_questions(ids)
    chosen = coverage.central(questions, len(usual.static), settings.seed)
    static = [ids[index] for index in chosen]
    scopes = dataset.scopes.filter(cases__in=dataset.open_cases).distinct()
    rows = list(Episode.objects.filter(scope__in=scopes).order_by("scope__name", "position").values_list("pk", "text"))
    if len(rows) > 2 * len(static):
        vectors = local_embedder().embed([text for _, text in rows])
        rows = [rows[index] for index in coverage.covering(vectors, [questions[i] for i in chosen], 2 * len(static))]
    return Cases(static, [case for case in ids if case not in set(static)], [], usual.test), [pk for pk, _ in rows]


def central_cases(ids: list[int], count: int, seed: int) -> list[int]:
    return [ids[index] for index in coverage.central(_embedded_questions(ids), count, seed)]


def _embedded_questions(ids: list[int]) -> list[list[float]]:
    rows = Case.objects.only("question").in_bulk(ids)
    return local_embedder().embed([rows[pk].question for pk in ids])
