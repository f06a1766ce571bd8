"""What becomes of runs when a dataset loses text that a served memory has forgotten."""

from contextlib import suppress

from django.db import transaction
from django.db.models import Q, QuerySet

from benchmarks.data.production.doomed import Doomed
from benchmarks.data.production.quoting import REMOVED
from benchmarks.evaluation import evaluations
from benchmarks.models import Case, Evaluation
from evolution.control import steering
from evolution.models import Comment, Event, Generation, Patch, Run, Share, ToolStep
from programs.models import Program
from providers.models import Notice
from teams.errors import Conflict
from workers import jobs
from workers.models import Lane

REASON = "Something that it works on was forgotten in production."


def stop_work(doomed: Doomed) -> list[str]:
    """It holds the text in memory, and would store it again."""
    stopped = []
    for run in _runs(doomed):
        with suppress(Conflict):  # it has ended
            steering.stop(run, steering.Actor(None, REASON))
            stopped.append(f"{run} was stopped, because it worked on what was forgotten. It can be resumed.")
    touched = Evaluation.objects.filter(steps__scope__in=doomed.scopes).distinct()
    evaluations.call_off_retries(touched)
    for evaluation in touched.filter(finished_at=None).select_related("account__lane"):
        with transaction.atomic():
            Lane.lock(evaluation.account.lane_id)
            evaluation.refresh_from_db()
            evaluations.stop(evaluation, REASON)
            jobs.wake(evaluation.account.lane)
        stopped.append(f"The evaluation of {evaluation} was stopped, because it worked on what was forgotten.")
    return stopped


def clear_runs(doomed: Doomed) -> list[str]:
    """A program's source never changes, so one that quotes the text is named instead."""
    runs, gone, quotes = _runs(doomed), doomed.case_ids, doomed.quotes
    for run in runs:
        cases = run.cases and {kind: [pk for pk in ids if pk not in gone] for kind, ids in run.cases.items()}
        Run.objects.filter(pk=run.pk).update(cases=cases, pinned=[pk for pk in run.pinned if pk not in gone])
    ToolStep.objects.filter(generation__run__in=runs).update(arguments={}, result=REMOVED)
    patches = Patch.objects.filter(generation__run__in=runs)
    programs = Program.objects.filter(candidates__run__in=runs, builtin=False).distinct()
    words = ("title", "original_title", "diagnosis", "text", "error", "warnings", "flags", "rehearsal", "reason")
    quotes.remove_from(patches, *words)
    quotes.remove_from(patches.exclude(status=Patch.Status.APPROVED), "source", "edited_source")
    quotes.remove_from(programs, "title")
    quotes.remove_from(Generation.objects.filter(run__in=runs), "note")
    quotes.remove_from(Event.objects.filter(run__in=runs), "text", "reason")
    quotes.remove_from(Comment.objects.filter(Q(patch__in=patches) | Q(program__in=programs)), "text")
    quotes.remove_from(Notice.objects.filter(team=doomed.versions[0].team_id), "body")
    links = Share.objects.filter(Q(run__in=runs) | Q(program__in=programs))
    return [*_end_links(links, doomed), *(_warning(each) for each in programs if quotes.are_in(each.source))]


def _runs(doomed: Doomed) -> list[Run]:
    """Those whose cases are in such a scope, or are still to be chosen."""
    asked = set(Case.objects.filter(scope__in=doomed.scopes).values_list("pk", flat=True))
    tried = set(Run.objects.filter(account__evaluations__steps__scope__in=doomed.scopes).values_list("pk", flat=True))
    return [
        run
        for run in Run.objects.filter(bench__dataset__in=doomed.versions).select_related("account")
        if run.pk in tried or not run.cases or any(asked.intersection(ids) for ids in (*run.cases.values(), run.pinned))
    ]


def _end_links(links: QuerySet[Share], doomed: Doomed) -> list[str]:
    ended = [link for link in links if link.with_text or doomed.quotes.are_in(link.page)]
    notes = [f"A public link to {link.run or link.program} was ended, since it showed the data." for link in ended]
    Share.objects.filter(pk__in=[link.pk for link in ended]).delete()
    return notes


def _warning(program: Program) -> str:
    return f"The source of {program} has words of what was forgotten. Read it, and delete its run if it must go."
