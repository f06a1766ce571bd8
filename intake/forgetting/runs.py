"""Stops and clears the runs of a dataset that forgets something. A reflector may have read any of its open scopes."""

from contextlib import suppress

from django.db import transaction
from django.db.models import Q, QuerySet

from benchmarks.evaluation import evaluations
from benchmarks.models import Dataset, Evaluation
from evolution.control import steering
from evolution.models import Comment, Draft, Event, Generation, Lesson, Patch, Play, Run, Share, ToolStep
from evolution.search import timeline
from intake.forgetting.affected import Affected
from intake.forgetting.rules import REMOVED, Rule
from programs.models import Approval, Program
from providers.billing.ledger import delete_accounts
from providers.models import Account, StoredReply
from teams.errors import Conflict
from workers import jobs
from workers.models import Lane

REASON = "Something that it works on was forgotten."


def rules(affected: Affected) -> list[Rule]:
    runs, programs, team = _runs(affected), _programs(affected), affected.team
    patches, events = Patch.objects.filter(generation__run__in=runs), Event.objects.filter(run__in=runs)
    unscored = Generation.objects.filter(run__in=runs).exclude(outcome=Generation.Outcome.SCORED)
    # Lessons pass between a dataset's versions, and so reach the briefs of those that never held the text.
    names = Dataset.with_hidden.filter(pk__in=affected.versions).values("name")
    versions = Dataset.with_hidden.filter(team=team, name__in=names).values("pk")
    lessons = Lesson.objects.filter(run__bench__dataset__in=versions)
    return [
        Rule(lessons.filter(by_person=False), delete=True),
        Rule(lessons, unquote=("text",)),
        Rule(StoredReply.objects.filter(team=team, dataset_id__in=versions, stage="reflect"), delete=True),
        Rule(ToolStep.objects.filter(generation__run__in=runs), blank={"arguments": {}, "result": REMOVED}),
        Rule(
            patches,
            blank={"diagnosis": REMOVED, "text": REMOVED, "error": REMOVED, "warnings": [], "rehearsal": {}},
            unquote=("title", "original_title", "flags", "reason"),
        ),
        Rule(patches.exclude(status=Patch.Status.APPROVED), unquote=("source", "edited_source")),
        Rule(unscored, blank={"note": REMOVED}),
        Rule(events.filter(kind__in=["progress", "state"]), delete=True),
        Rule(events, unquote=("text", "reason")),
        Rule(runs, unquote=("name", "origin", "stored_settings")),
        Rule(programs, unquote=("title",)),
        Rule(Approval.objects.filter(team=team), unquote=("title",)),
        Rule(Comment.objects.filter(team=team), unquote=("text",)),
        Rule(Draft.objects.filter(program__team=team), unquote=("title", "reason", "source")),
        Rule(Play.objects.filter(team=team), delete=True),  # its text was pasted, from no known scope
        Rule(StoredReply.objects.filter(team=team, dataset_id=None), delete=True),
    ]


def stop_work(affected: Affected) -> list[str]:
    """Stop the work that holds the text in memory, and would store it again. Return a note for each."""
    stopped = []
    for run in _runs(affected):
        with suppress(Conflict):  # it has ended
            steering.stop(run, steering.Actor(None, REASON))
            stopped.append(f"{run} was stopped, because it worked on what was forgotten. It can be resumed.")
    touched = Evaluation.objects.filter(steps__scope__in=affected.scopes).distinct()
    evaluations.call_off_retries(touched)
    for evaluation in touched.filter(finished_at=None).select_related("account__lane"):
        with transaction.atomic():
            Lane.lock(evaluation.account.lane_id)
            evaluation.refresh_from_db()
            evaluations.stop(evaluation, REASON)
            jobs.wake(evaluation.account.lane)
        stopped.append(f"The evaluation of {evaluation} was stopped, because it worked on what was forgotten.")
    delete_accounts(Account.objects.filter(pk__in=Play.objects.filter(team=affected.team).values("account")))
    return stopped


def clear_runs(affected: Affected) -> list[str]:
    """Remove the text from the runs, and return notes. A program never changes, so one that quotes it is named."""
    quotes, gone, programs = affected.quotes, affected.case_ids, _programs(affected)
    for rule in rules(affected):
        rule.apply(quotes)
    for run in _runs(affected):
        cases = run.cases and {kind: [pk for pk in ids if pk not in gone] for kind, ids in run.cases.items()}
        Run.objects.filter(pk=run.pk).update(cases=cases, pinned=[pk for pk in run.pinned if pk not in gone])
        timeline.note(run, "Its dataset forgot something. Earlier progress lines and diagnoses were removed.")
    links = Share.objects.filter(Q(run__in=_runs(affected)) | Q(program__in=programs))
    ended = [link for link in links if link.with_text or link.with_source or quotes.are_in(link.page)]
    notes = [f"A public link to {link.run or link.program} was ended, since it may show the data." for link in ended]
    Share.objects.filter(pk__in=[link.pk for link in ended]).delete()
    return notes + [
        f"The source of {program} has words of what was forgotten. Read it, and delete its run if it must go."
        for program in programs
        if quotes.are_in(program.source)
    ]


def _runs(affected: Affected) -> QuerySet[Run]:
    return Run.objects.filter(bench__dataset__in=affected.versions)


def _programs(affected: Affected) -> QuerySet[Program]:
    return Program.objects.filter(candidates__run__in=_runs(affected), builtin=False).distinct()
