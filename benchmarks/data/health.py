"""What is wrong with a dataset, before anything is spent on it."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any

from django.db.models import Count, Min, Q, QuerySet

from benchmarks.data import exposure, language, sampling
from benchmarks.models import Case, Dataset, Episode
from benchmarks.scorers.declining import UNANSWERABLE, is_unanswerable
from benchmarks.statistics import detectable_gain
from mstar_runtime.text import counted

USEFUL_GAIN = 0.15
NO_EPISODES = (
    "There are no episodes, so a memory has nothing to remember, and no score says anything about one. "
    "Add the history that the cases ask about, or append the cases to a dataset that has it."
)


def dataset_report(dataset: Dataset) -> dict[str, Any]:
    return {
        "id": dataset.pk,
        "name": dataset.name,
        "version": dataset.version,
        "format": dataset.format,
        "scorer": dataset.scorer,
        "scopes": dataset.scope_count,
        "episodes": dataset.episode_count,
        "cases": dataset.case_count,
        "sealed": dataset.sealed_count,
        "digest": dataset.digest,
        "warnings": [*without_episodes(dataset), *dataset.warnings, *_exposure(dataset)],
    }


def findings(dataset: Dataset) -> list[str]:
    return [
        *without_episodes(dataset),
        *dataset.warnings,
        *_exposure(dataset),
        *_scopes(dataset),
        *_duplicates(dataset),
        *_language(dataset),
        *_power(dataset),
    ]


def without_episodes(dataset: Dataset) -> list[str]:
    """Warn if a memory has nothing to learn from: neither episodes nor practice cases."""
    return [] if dataset.episode_count or dataset.cases.filter(practice=True).exists() else [NO_EPISODES]


def smallest_gain(dataset: Dataset, test_cases: int, *, lookups: bool = False) -> float | None:
    """Return the gain that a final test is likely to prove, on its cases that a memory can help with."""
    scopes = helpable_scopes(dataset, test_cases, lookups=lookups)
    return detectable_gain(len(scopes), len(set(scopes)))


def helpable_scopes(dataset: Dataset, test_cases: int, *, lookups: bool = False) -> list[str]:
    """Return the scope of each case of a final test on which recalling more can gain something.

    With `lookups`, a program can find an answer where there is no history.
    """
    seen, sealed = exposure.seen(dataset), sampling.shuffled(dataset, "test")
    tested = set([pk for pk in sampling.dealt(sampling.by_scope(sealed)) if pk not in seen][:test_cases])
    cases = dataset.cases.filter(sealed=True)
    flagged = cases.filter(extra__has_key=UNANSWERABLE).select_related("scope")
    tested -= {case.pk for case in flagged if is_unanswerable(case.record)}
    if not lookups:
        tested -= _without_history(dataset, cases)
    return [case.scope for case in sealed if case.id in tested]


def _without_history(dataset: Dataset, cases: QuerySet[Case]) -> set[int]:
    """Return the cases that are asked before their scope has any episode, or any practice to learn from."""
    scopes = Episode.objects.filter(scope__datasets=dataset).values("scope")
    starts = {row["scope"]: row for row in scopes.annotate(first=Min("time"), undated=Count("pk", Q(time=None)))}
    practised = set(dataset.cases.filter(practice=True).values_list("scope", flat=True))

    def has_history(scope: int, asked: datetime | None) -> bool:
        if scope not in starts:
            return False
        return asked is None or starts[scope]["undated"] > 0 or starts[scope]["first"] < asked

    rows = cases.values_list("pk", "scope", "time")
    return {pk for pk, scope, asked in rows if scope not in practised and not has_history(scope, asked)}


def unseen_scopes(dataset: Dataset) -> list[int]:
    """Return the scope of each sealed case that was never open."""
    seen = exposure.seen(dataset)
    return [scope for pk, scope in dataset.cases.filter(sealed=True).values_list("pk", "scope") if pk not in seen]


def seal_history(dataset: Dataset) -> list[str]:
    """Return the notes on earlier exposure and use, for whoever has just used the sealed cases."""
    uses = exposure.uses(dataset)
    notes = list(_exposure(dataset))
    if uses > 1:
        notes.append(f"The team has now used these sealed cases {uses} times.")
    return notes


def _exposure(dataset: Dataset) -> Iterator[str]:
    if seen := len(exposure.seen(dataset)):
        result = "so no test on them can prove a gain" if seen == dataset.sealed_count else "so tests leave them out"
        have = "has" if seen == 1 else "have"
        yield f"{seen} of the {counted(dataset.sealed_count, 'sealed case')} {have} been open in this team, {result}."


def _scopes(dataset: Dataset) -> Iterator[str]:
    empty = list(dataset.scopes.filter(episode_count=0).values_list("name", flat=True))
    if empty and dataset.episode_count:
        have = counted(len(empty), "scope has", "scopes have")
        yield f"{have} cases but no episodes, so no memory can help them: {', '.join(empty[:5])}."
    unasked = list(dataset.scopes.exclude(pk__in=dataset.cases.values("scope")).values_list("name", flat=True))
    if unasked and dataset.case_count:
        have = counted(len(unasked), "scope has no cases, so its", "scopes have no cases, so their")
        yield f"{have} episodes are never used: {', '.join(unasked[:5])}."


def _duplicates(dataset: Dataset) -> Iterator[str]:
    cases = dataset.cases.values("scope", "question", "earlier", "time").annotate(n=Count("pk")).filter(n__gt=1)
    if not dataset.environment and (count := sum(row["n"] - 1 for row in cases)):
        repeat = counted(count, "case repeats", "cases repeat")
        yield f"{repeat} another's question in the same scope, which then counts twice."
    episodes = (
        Episode.objects.filter(scope__datasets=dataset)
        .values("scope", "text", "time")
        .annotate(n=Count("pk"))
        .filter(n__gt=1)
    )
    if count := sum(episodes.values_list("n", flat=True)) - episodes.count():
        yield f"{counted(count, 'episode repeats', 'episodes repeat')} another's text and time in the same scope."


def _language(dataset: Dataset) -> Iterator[str]:
    if language.suits_multilingual(dataset):
        yield (
            "Much of the text is not English, so new work uses the built-in multilingual embedder (480 MB) unless you "
            "choose another. The built-in reader reads English only: choose a model as the agent."
        )


def _power(dataset: Dataset) -> Iterator[str]:
    if not dataset.case_count:
        yield "There are no cases, so nothing can be scored yet. Add some, or have a model draft them."
    elif (gain := smallest_gain(dataset, dataset.sealed_count)) is None or gain > USEFUL_GAIN:
        shown = "no gain" if gain is None else f"only a gain of about {gain:.2f} or more"
        unseen, helpable = len(unseen_scopes(dataset)), len(helpable_scopes(dataset, dataset.sealed_count))
        part = f", of which a memory can help with {helpable}" if helpable < unseen else ""
        yield (
            f"Too few cases: with {unseen} sealed and unseen{part}, {shown} can be shown. "
            "Some 500 cases in all would show a gain of 0.10."
        )
