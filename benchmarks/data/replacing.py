"""What a load keeps and leaves out, where it takes the place of a dataset's newest version."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace

from benchmarks.models import Dataset, Episode
from benchmarks.scorers import SCORERS, scorable
from formats.ids import fingerprint
from formats.records import AUTO, Contents
from mstar_runtime.text import counted
from teams.errors import Refused

_START = "It leaves out "
WENT_BACK = "Went back to version "  # the start of a version's note


def in_force(newest_first: Iterable[Dataset]) -> Iterator[Dataset]:
    """Yield the versions that the newest was built from, passing over those that going back has undone."""
    last = math.inf
    for version in newest_first:
        if version.version > last:
            continue
        if version.note.startswith(WENT_BACK):
            last = int(version.note.removeprefix(WENT_BACK))
        else:
            yield version


def loss(previous: Dataset, contents: Contents) -> str:
    """Say how many episodes and questions of `previous` the contents lack, or return "" if they lack none."""
    texts = {fingerprint(each.scope, each.text) for each in contents.episodes}
    held = Episode.objects.filter(scope__datasets=previous).values_list("scope__name", "text")
    episodes = sum(fingerprint(*each) not in texts for each in held.iterator())
    asked = {(case.scope, case.question) for case in contents.cases}
    cases = sum(each not in asked for each in previous.cases.values_list("scope__name", "question"))
    counts = ((episodes, previous.episode_count, "episode"), (cases, previous.case_count, "case"))
    parts = " and ".join(f"{lost:,} of the {counted(had, noun)}" for lost, had, noun in counts if lost)
    return parts and f"{_START}{parts} of {previous.name}@{previous.version}, which stays as it is."


def is_loss(warning: str) -> bool:
    return warning.startswith(_START)


def with_chosen_scorer(previous: Dataset | None, contents: Contents) -> Contents:
    """Return the contents with the scorer that a person chose for the dataset, or with a warning if it is unfit."""
    if previous is None or previous.scorer in (contents.scorer, _default_scorer(previous)):
        return contents
    try:
        return scorable(replace(contents, scorer=previous.scorer))
    except Refused:
        note = f"The scorer {previous.scorer} of {previous} cannot score these cases, so they get {contents.scorer}."
        return replace(contents, warnings=(*contents.warnings, note))


def _default_scorer(dataset: Dataset) -> str:
    """Return the scorer that the dataset would have if nobody had chosen one."""
    if dataset.environment:
        return "games-won"
    if dataset.format in SCORERS.names():  # a benchmark's own
        return dataset.format
    if dataset.cases.filter(extra__tool_calls__0__has_key="arguments").exists():
        return "tool-call"
    return "rubric" if dataset.cases.filter(answer="").exclude(rubric=[]).exists() else AUTO
