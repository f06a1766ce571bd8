"""Read-only links for people outside the team, and what of a dataset a program's text gives away."""

import re
import secrets
from collections.abc import Iterable, Mapping

from django.db.models import F, QuerySet

from benchmarks.evaluation.diagnosis import word_runs
from benchmarks.models import Case, Dataset, Episode
from benchmarks.scorers.matching import split_words
from evolution.models import Run, Share
from evolution.policies.likeness import telling
from programs.catalogue import builtin_sources
from programs.models import Program
from teams import audit
from teams.models import User

QUOTE_WORDS = 4
MAX_QUOTES = 12
_CODE = re.compile(r"(?=.*\d).{3,}")


def share(subject: Program | Run, by: User, page: str, *, with_text: bool, with_source: bool = False) -> Share:
    """Make a link to `page`, which is the report as the sharer saw it."""
    kind = {"run" if isinstance(subject, Run) else "program": subject}
    shown = {"with_text": with_text, "with_source": with_source, "page": page}
    extras = (", with dataset text" if with_text else "") + (", with source" if with_source else "")
    audit.record(subject.team, by, f"shared {subject} by link{extras}")
    return Share.objects.create(team=subject.team, token=secrets.token_urlsafe(24), by=by, **shown, **kind)


def live_links() -> QuerySet[Share]:
    """Return the links whose makers are still in the team."""
    return Share.objects.filter(team__memberships__user=F("by"))


def end_links_of_those_who_left(team_id: int) -> None:
    Share.objects.filter(team=team_id).exclude(pk__in=live_links()).delete()


def revoke(link: Share, by: User) -> None:
    audit.record(link.team, by, f"revoked the link to {link.program or link.run}")
    link.delete()


def datasets_behind(programs: Iterable[Program]) -> list[Dataset]:
    evolved = [program for program in programs if not program.builtin]
    return list(Dataset.objects.filter(benches__evaluations__program__in=evolved).distinct())


def quotes(texts: Mapping[str, str], datasets: list[Dataset]) -> dict[str, list[str]]:
    """Return what each text quotes of the data: an expected answer, a name from a question, a code or a run of words.

    It helps a person to read a text, and cannot clear one: a paraphrase passes.
    """
    builtin = "\n".join(builtin_sources().values())
    ours = _phrases(builtin)
    phrases = {key: _phrases(text) - ours for key, text in texts.items()}
    wanted = set().union(*phrases.values())
    cases = list(Case.objects.filter(dataset__in=datasets, sealed=False).values_list("question", "answer"))
    episodes = Episode.objects.filter(scope__datasets__in=datasets).values_list("text", flat=True).iterator()
    found = {each for source in (episodes, map(" ".join, cases)) for text in source for each in _phrases(text) & wanted}
    words = telling((q for q, _ in cases), (a for _, a in cases))

    def quoted(key: str) -> list[str]:
        held = _held(_held(words, texts[key]), builtin, present=False)
        copied = [" ".join(each) for each in sorted(phrases[key] & found, key=lambda each: (len(each), each))]
        return list(dict.fromkeys([*held, *copied]))[:MAX_QUOTES]

    return {key: quoted(key) for key in texts}


def _held(words: list[str], text: str, *, present: bool = True) -> list[str]:
    plain = f" {' '.join(split_words(text))} "
    return [word for word in words if (f" {' '.join(split_words(word))} " in plain) == present]


def _phrases(text: str) -> set[tuple[str, ...]]:
    words = split_words(text)
    return {*word_runs(words, QUOTE_WORDS), *((word,) for word in words if _CODE.match(word))}
