"""Read-only links for people outside the team, and what of a dataset a program's text gives away."""

import re
import secrets
from collections.abc import Iterable, Mapping

from benchmarks.evaluation.diagnosis import word_runs
from benchmarks.models import Case, Dataset, Episode
from benchmarks.scorers.matching import split_words
from evolution.models import Run, Share
from evolution.policies.likeness import telling
from programs.catalogue import builtin_sources
from programs.models import Program
from teams import audit
from teams.models import User

QUOTE_WORDS = 6


def share(subject: Program | Run, by: User, *, with_text: bool) -> Share:
    kind = {"run" if isinstance(subject, Run) else "program": subject}
    audit.record(subject.team, by, f"shared {subject} by link{', with dataset text' * with_text}")
    return Share.objects.create(team=subject.team, token=secrets.token_urlsafe(24), by=by, with_text=with_text, **kind)


def revoke(link: Share, by: User) -> None:
    audit.record(link.team, by, f"revoked the link to {link.program or link.run}")
    link.delete()


def datasets_behind(programs: Iterable[Program]) -> list[Dataset]:
    evolved = [program for program in programs if not program.builtin]
    return list(Dataset.objects.filter(benches__evaluations__program__in=evolved).distinct())


def quotes(texts: Mapping[str, str], datasets: list[Dataset]) -> dict[str, list[str]]:
    """For each text, what it has of the data: a run of words from it, an expected answer, or a name from a question."""
    ours = set().union(*map(_runs, builtin_sources().values()))
    runs = {key: _runs(text) - ours for key, text in texts.items()}
    wanted = set().union(*runs.values())
    cases = list(Case.objects.filter(dataset__in=datasets, sealed=False).values_list("question", "answer"))
    episodes = Episode.objects.filter(scope__datasets__in=datasets).values_list("text", flat=True).iterator()
    found = {run for source in (episodes, map(" ".join, cases)) for text in source for run in _runs(text) & wanted}
    words = [w for w in telling((q for q, _ in cases), (a for _, a in cases)) if " " in w or w[0].isupper()]
    return {
        key: [
            *(word for word in words if word in text and re.search(rf"(?<!\w){re.escape(word)}(?!\w)", text)),
            *sorted(" ".join(run) for run in runs[key] & found),
        ][:8]
        for key, text in texts.items()
    }


def _runs(text: str) -> set[tuple[str, ...]]:
    return set(word_runs(split_words(text), QUOTE_WORDS))
