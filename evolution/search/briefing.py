"""Gathers a generation's brief from its rows."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime
from statistics import fmean

from django.db.models import Count, Sum

from benchmarks.causes import PASS_MARK, Cause
from benchmarks.models import Bench, CaseResult, Episode, Evaluation
from benchmarks.scorers import scorer_for
from benchmarks.traces import Trace
from evolution.models import Candidate, Generation, Patch
from evolution.policies import merging
from evolution.reflectors.brief import (
    Brief,
    Change,
    Evidence,
    Example,
    Overview,
    Partner,
    ReturnedPatch,
    SampleWrite,
    Shift,
)
from evolution.search import lessons
from evolution.search.experiments.open_cases import OpenCases
from evolution.search.pool import leader_at, lineage_of, seen_by, static_of
from formats.records import REPORTED
from mstar_runtime.chat import Message, Reply
from mstar_runtime.contract import Declaration, Limits
from mstar_runtime.local.agent import ReaderAgent
from mstar_runtime.system_prompt import filled
from programs.patching import unified_diff


def brief_for(generation: Generation) -> Brief:
    run, parent = generation.run, generation.parent
    settings, bench = run.settings, run.bench
    open_cases = OpenCases(run)
    fresh = list(_examples(open_cases, generation.rotating, run.pinned))
    seen = {example.question for example in fresh}
    static = list(_examples(open_cases, parent.evaluation, run.pinned))
    step = generation.rotating.steps.order_by("pk").first() if generation.rotating else None
    summary = (step and step.summary) or {}
    write = summary.get("sample_write")
    return Brief(
        parent=parent.label,
        source=parent.program.source,
        score=parent.score or 0.0,
        examples=(*fresh, *(example for example in static if example.pinned and example.question not in seen)),
        static_examples=tuple(static),
        causes=Counter(example.cause for example in (*fresh, *static) if example.cause),
        write=SampleWrite(write["text"], _time(write["time"]), write["item"]) if write else None,
        stores=tuple(summary.get("stores", ())),
        write_notes=(*summary.get("write_errors", ()), *summary.get("write_logs", ())),
        log_words=summary.get("log_words", {}),
        shift=_shift(parent, open_cases),
        history=tuple(_history(generation)),
        returned=tuple(_returned(generation)),
        known_sources=frozenset(known_sources(generation).values()),
        context_chars=_context_chars(bench),
        ceiling=bench.ceiling,
        agent=str(bench.agent),
        small_agent=bench.agent.builtin,
        answerer=str(bench.answerer or ""),
        system_prompt=bench.system_prompt,
        answer_prompt=_answer_prompt(bench),
        judged=bench.judge_id is not None,
        outside_sources=tuple(source.name for source in bench.sources),
        tools=_tools(open_cases.results(parent.evaluation)),
        scorer=scorer_for(bench.scorer, bench.scorer_version).description,
        episodes=int(parent.evaluation.summary.get("write", {}).get("count", 0)) if parent.evaluation else 0,
        guidance=settings.guidance,
        frozen=settings.freeze,
        generation=generation.number,
        paper=settings.paper,
        overview=_overview(generation, open_cases) if settings.wide_brief else None,
        partner=_partner(parent, generation.partner, open_cases) if generation.partner else None,
        lost=len(parent.evaluation.lost) if parent.evaluation else 0,
        lineage=_lineage(parent),
        leader=leader_at(run, generation.horizon).label,
        parents={name: each.score or 0.0 for name, each in possible_parents(generation).items()},
        lessons=tuple(each.text for each in lessons.page(run, generation.horizon)) if settings.learns else None,
    )


def possible_parents(generation: Generation) -> dict[str, Candidate]:
    """Return the programs that a patch may name. There are none if a person or the run's method fixed the parent."""
    run = generation.run
    if generation.parent_chosen or not run.settings.free_parents:
        return {}
    pool = run.candidates.filter(number__lte=generation.horizon, retired=False).select_related("program", "evaluation")
    return {each.label: each for each in pool.order_by("number", "pk") if each.scored}


def known_sources(generation: Generation) -> dict[str, str]:
    visible = generation.run.candidates.filter(number__lte=generation.horizon).select_related("program")
    return {candidate.label: candidate.program.source for candidate in visible.order_by("number", "pk")}


def _context_chars(bench: Bench) -> int:
    most = bench.ceiling.read_chars
    return min(most, ReaderAgent.context_chars) if bench.answering.builtin else most


def _answer_prompt(bench: Bench) -> str:
    """Assemble the prompt for an answer as the agent does, with a name for each part that varies."""
    parts = Declaration(
        (), (), "", "", "[INSTRUCTION_RESPONSE]", "[ALWAYS_ON_KNOWLEDGE]", Limits(), Limits(), False, False
    )
    recall, today, question = "[what `read` returned]", "Today is [the date].", "[the question]"
    if not bench.answering.builtin:
        return f"system: {filled(bench.system_prompt, parts, recall)}\n\n{today}\n\nuser: {question}"
    echo = ReaderAgent(lambda request: Reply(request.messages[0].content), bench.system_prompt)
    return echo.answer(parts, (Message("system", today), Message("user", question)), recall).text


def _lineage(candidate: Candidate) -> tuple[str, ...]:
    pool = list(candidate.run.candidates.select_related("program").order_by("number", "pk"))
    ancestors = lineage_of(candidate.pk, {each.pk: each.parent_id for each in pool})
    return tuple(each.label for each in pool if each.pk in ancestors)


def _tools(results: list[CaseResult]) -> tuple[str, ...]:
    return tuple(sorted({tool.name for result in results for tool in result.case.record.tools}))


def _overview(generation: Generation, open_cases: OpenCases) -> Overview:
    run, parent = generation.run, generation.parent
    scopes = run.bench.dataset.scopes.filter(pk__in=run.bench.dataset.open_cases.values("scope"))
    sizes = scopes.aggregate(scopes=Count("pk"), episodes=Sum("episode_count"), chars=Sum("chars"))
    return Overview(
        scopes=sizes["scopes"],
        episodes=sizes["episodes"],
        episode_chars=sizes["chars"] // max(sizes["episodes"], 1),
        dated=Episode.objects.filter(scope__in=scopes).exclude(time=None).exists(),
        open_cases=len(open_cases.ids),
        best_score=static_of(leader_at(run, generation.horizon)).assured,
        costs=static_of(parent).serving_costs,
        budgets=run.settings.budgets,
    )


def _partner(parent: Candidate, partner: Candidate, open_cases: OpenCases) -> Partner:
    ours, theirs = static_of(parent).marks, static_of(partner).marks
    questions = {result.case_id: result.case.question for result in open_cases.results(parent.evaluation)}
    won, lost = (set(merging.wins(*pair)) for pair in ((theirs, ours), (ours, theirs)))
    wins, losses = (tuple(text for case, text in questions.items() if case in cases) for cases in (won, lost))
    return Partner(partner.label, partner.program.source, partner.score or 0.0, wins, losses)


def _examples(open_cases: OpenCases, evaluation: Evaluation | None, pinned: list[int]) -> Iterator[Example]:
    for result in open_cases.results(evaluation):
        trace, case = Trace.from_json(result.trace), result.case.record
        yield Example(
            question=result.case.question,
            expected=result.case.expected,
            answer=result.answer,
            score=result.score or 0.0,
            cause=Cause(result.cause) if result.cause else None,
            context=trace.context,
            cut_chars=trace.cut_chars,
            evidence=tuple(Evidence(e.text, _time(e.time), e.stored, e.retrieved, e.cut) for e in trace.evidence),
            query=trace.query,
            category=result.case.category,
            reason=" ".join([trace.reason, *(f"[{g.weight:+g}, met {g.met:g}] {g.criterion}" for g in trace.grades)]),
            error=trace.error or next((e.error for e in trace.evidence if e.error), ""),
            logs=trace.logs,
            pinned=result.case_id in pinned,
            name=open_cases.names[result.case_id],
            scope=result.case.scope.name,
            reported=REPORTED in case.extra,
            wrong_answer=case.wrong_answer,
            comment=case.comment,
        )


def _time(text: str | None) -> datetime | None:
    return datetime.fromisoformat(text) if text else None


def _shift(parent: Candidate, open_cases: OpenCases) -> Shift | None:
    if not (parent.parent and parent.parent.evaluation):
        return None
    before = parent.parent.evaluation.marks
    moved = [
        (r, before[r.case_id].value < PASS_MARK) for r in open_cases.results(parent.evaluation) if r.case_id in before
    ]
    fixed = tuple(result.case.question for result, failed in moved if failed and not result.failed)
    broke = tuple(result.case.question for result, failed in moved if result.failed and not failed)
    return Shift(parent.program.title, fixed, broke)


def _history(generation: Generation) -> Iterator[Change]:
    lineage = _lineage(generation.parent)
    earlier = seen_by(generation.run, generation.horizon).select_related(
        "parent__program", "parent__evaluation", "child__evaluation"
    )
    for each in earlier.prefetch_related("patches"):
        patches = sorted(each.patches.all(), key=lambda patch: patch.pk)
        if patches and each.outcome not in (Generation.Outcome.NOT_MEASURED, Generation.Outcome.ABANDONED):
            parent = patches[-1].parent
            note = each.note if each.failed or each.outcome == Generation.Outcome.SCORED else ""
            change = Change(
                title=patches[-1].title,
                parent=parent.label,
                child=each.child.label if each.child else "",
                outcome=each.outcome,
                score=each.child.score if each.child else None,
                parent_score=parent.score,
                ancestor=each.child is not None and each.child.label in lineage,
                note=re.sub(rf"\br{each.run_id}-(?=g\d)", "", note),  # a run's id would keep it from repeating
                reviews=tuple(text for patch in patches for text in _reviews(patch)),
            )
            yield _paired(change, parent.evaluation, each.child.evaluation if each.child else None)


def _paired(change: Change, parent: Evaluation | None, child: Evaluation | None) -> Change:
    """Restate the change's two scores on the cases that both programs completed, so that they compare."""
    if parent is None or child is None:
        return change
    before, after, change = parent.marks, child.marks, replace(change, lost=len(child.lost))
    if child.score is None or before.keys() == after.keys():
        return change
    if not (shared := sorted(before.keys() & after)):
        return replace(change, score=None)
    parent_score, score = (fmean(marks[case].value for case in shared) for marks in (before, after))
    return replace(change, score=score, parent_score=parent_score, paired=len(shared))


def _reviews(patch: Patch) -> Iterator[str]:
    if patch.reason and patch.decided_by_id:
        yield f'On "{patch.title}" ({patch.get_status_display()}): {patch.reason}'
    if patch.edited_source:
        yield f'A reviewer edited "{patch.title}":\n{unified_diff(patch.source, patch.edited_source)}'


def _returned(generation: Generation) -> Iterator[ReturnedPatch]:
    for patch in generation.patches.filter(status__in=[Patch.Status.FAILED, Patch.Status.REVISE]).order_by("pk"):
        yield ReturnedPatch(
            patch.text, patch.error or patch.reason, patch.title, from_person=patch.status == Patch.Status.REVISE
        )
