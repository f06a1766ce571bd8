"""A run's page of lessons, which its reflector keeps, people edit, and later runs on the dataset inherit."""

from difflib import get_close_matches

from django.db.models import Q

from evolution.models import Generation, Lesson, Run
from evolution.reflectors.brief import LESSON_CHARS, MOST_LESSONS, NEW_LESSONS, Proposal
from evolution.search import timeline
from mstar_runtime.text import clean, counted, one_line
from teams.errors import Refused


def page(run: Run, horizon: int | None = None) -> list[Lesson]:
    """Return the lessons as they stood after a generation, or now. On a full page, the reflector's oldest give way."""
    last = run.last_generation if horizon is None else horizon
    held = run.lessons.filter(Q(unlearned=None) | Q(unlearned__gt=last), learned__lte=last).order_by("learned", "pk")
    distinct = list({each.text: each for each in held}.values())
    spare = [each for each in distinct if not each.by_person][: max(0, len(distinct) - MOST_LESSONS)]
    return [each for each in distinct if each not in spare]


def text_of(run: Run) -> str:
    return "\n".join(each.text for each in page(run))


def learn(generation: Generation, proposal: Proposal) -> None:
    """Store the lessons that a reflector's reply adds and takes back. It cannot take back a person's."""
    run, number = generation.run, generation.number
    if not run.settings.learns:
        return
    openings = tuple(filter(None, (_line(each).strip('".…').casefold() for each in proposal.unlearned)))
    seen = page(run, generation.horizon)
    wrong = [each.text for each in seen if not each.by_person and each.text.casefold().startswith(openings)]
    later = Q(unlearned=None) | Q(unlearned__gt=number)
    run.lessons.filter(later, text__in=wrong, learned__lte=generation.horizon).update(unlearned=number)
    known = {each.text for each in seen} - set(wrong)
    for text in [text for each in proposal.lessons if (text := _line(each))][:NEW_LESSONS]:
        if text[:LESSON_CHARS] not in known:
            run.lessons.get_or_create(text=text[:LESSON_CHARS], learned=number)


def edit(run: Run, text: str) -> bool:
    """Make the page a person's text, with a lesson on each line, and return whether that changed it.

    A reworded lesson of the reflector's stays the reflector's, since it may still tell of a customer in other words.
    """
    lines = list(dict.fromkeys(filter(None, map(_line, text.splitlines()))))
    if len(lines) > MOST_LESSONS:
        raise Refused(f"The page holds {MOST_LESSONS} lessons, and this has {len(lines)}. Remove some lines.")
    if long := next((line for line in lines if len(line) > LESSON_CHARS), ""):
        raise Refused(f"“{long[:40]}…” has {len(long):,} characters. Shorten it to {LESSON_CHARS}, or split it.")
    shown = {each.text: each for each in page(run)}
    gone = [old for old in shown if old not in lines]
    added = [line for line in lines if line not in shown]
    for line in added:
        like = [shown[old] for old in get_close_matches(line, gone, 1)]
        run.lessons.create(text=line, by_person=all(each.by_person for each in like))
    if changed := bool(gone or added):
        run.lessons.filter(Q(text__in=gone) | Q(unlearned=None)).exclude(text__in=lines).delete()
    return changed


def inherit(run: Run, source: Run | None = None, horizon: int | None = None) -> None:
    """Give a new run the lessons of the run that it forks, or else of the last run on its dataset.

    A repeat of an earlier run starts as that one did, so that it sends the same requests and is free. Lessons never
    pass to another dataset, where a forgetting would not find them.
    """
    others = Run.objects.filter(team=run.team_id, bench__dataset__name=run.bench.dataset.name, pk__lt=run.pk)
    earlier = [each for each in others.order_by("-pk") if each.settings.learns]
    if not (run.settings.learns and earlier) or (source and source not in earlier):
        return
    same = [each for each in earlier if (each.plan_digest, each.reflector) == (run.plan_digest, Run.Reflector.MODEL)]
    if same and source is None and run.reflector == Run.Reflector.MODEL:
        source, horizon = same[0], 0
    source = source or earlier[0]
    if found := page(source, horizon):
        Lesson.objects.bulk_create(Lesson(run=run, text=each.text, by_person=each.by_person) for each in found)
        timeline.note(run, f"It starts with {counted(len(found), 'lesson')} from {source}.")


def _line(text: str) -> str:
    return one_line(clean(text)).removeprefix("- ")
