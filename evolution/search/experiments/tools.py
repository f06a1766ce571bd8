"""What a reflector can do before it proposes. A model, a command, the API and MCP all use these same tools.

Each public method is one tool, and its docstring is what the reflector reads of it.
"""

import random
from collections.abc import Iterable, Sequence
from copy import copy
from functools import cached_property
from typing import Annotated

from pydantic import Field

from benchmarks.evaluation import corrections, evaluations, inspections
from benchmarks.evaluation.rehearsals import Rehearsed
from benchmarks.evaluation.results import Result
from benchmarks.models import Bench, Case, CaseResult, Episode, Scope
from benchmarks.statistics import Mark, gain
from benchmarks.traces import Trace
from evolution.models import Candidate, Generation
from evolution.policies.likeness import first_lookups
from evolution.reflectors.external import read_leniently
from evolution.search.experiments import fits, history
from evolution.search.experiments.contrast import Contrast, Rehearser
from evolution.search.experiments.open_cases import OpenCases
from evolution.search.vetting import Constraints
from formats.records import Span
from mstar_runtime.sandbox import may_run
from mstar_runtime.text import one_line, shorten
from programs.patching import PatchError, apply_patch, unified_diff
from providers.billing.ledger import Charge
from teams.errors import Refused

PAGE = 25
MOST_TRIED = 100

Name = Annotated[str, Field(description="a name from `programs`, such as g3; empty means the parent")]
Words = Annotated[str, Field(description="only those that contain these words", max_length=500)]
Category = Annotated[str, Field(description="only those of this category", max_length=200)]
Offset = Annotated[int, Field(description="how many to skip", ge=0)]
ScopeName = Annotated[str, Field(description="a scope's name, as a case gives it", max_length=200)]
Base = Annotated[str, Field(description="the program that the draft patches, such as g3; empty means the brief's")]
Rival = Annotated[str, Field(description="the program to compare with, such as g3; empty means the draft's parent")]
Sample = Annotated[int, Field(description="how many cases to draw", ge=1, le=MOST_TRIED)]
Chosen = Annotated[
    tuple[str, ...], Field(description='in place of a sample, such as ["c3", "c40"]', max_length=MOST_TRIED)
]
DraftPatch = Annotated[str, Field(description="search/replace blocks against the parent, or a whole program")]


class Toolbox:
    def __init__(self, generation: Generation, charge: Charge) -> None:
        self._generation, self._run, self._charge = generation, generation.run, charge
        self._open_cases, self._rehearser = OpenCases(self._run), Rehearser(self._run, charge)
        self._parent = generation.parent

    def programs(self) -> str:
        """Lists the programs of the pool, with their scores on the static cases. Free."""
        return "\n".join(map(self._about, self._pool.values()))

    def program(self, name: Name = "") -> str:
        """Gives a program's source, and the cases that it wins and loses against the parent. Free."""
        candidate = self._candidate(name)
        ours, theirs = ({r.case_id: r.failed for r in self._results(each)} for each in (candidate, self._parent))
        lines = [
            f"It {verb} what the parent {other}: {self._listed(c for c in ours if (ours[c], theirs.get(c)) == fates)}"
            for verb, other, fates in (("passes", "fails", (False, True)), ("fails", "passes", (True, False)))
        ]
        shifts = [] if candidate == self._parent else lines
        return "\n".join([self._about(candidate), *shifts, "", candidate.program.source])

    def failures(self, program: Name = "", search: Words = "", category: Category = "", offset: Offset = 0) -> str:
        """Lists the scored cases that a program fails, each with its answer and its cause. Search for a cause too, such
        as "not retrieved" or "answered wrongly". Free."""
        failed = (each for each in self._results(self._candidate(program)) if each.failed)
        rows = [(r.case, f"answered {_quoted(r.answer)} | {r.cause_label}") for r in failed]
        return self._page("failures", rows, search, category, offset)

    def misses(self, program: Name = "", search: Words = "", category: Category = "", offset: Offset = 0) -> str:
        """Lists the cases whose evidence a program does not show in full, with that evidence. It rehearses the program,
        and so covers many more cases than were scored."""
        candidate = self._candidate(program)
        [found] = self._rehearsed(candidate.program.source)
        missed = Case.objects.select_related("scope").in_bulk([c for c, share in found.shares.items() if share < 1])
        cases = [missed[case] for case in self._open_cases.ids if case in missed]
        evidence = _evidence_of(cases)
        rows = [
            (c, f"{found.shares[c.pk]:.0%} shown | evidence {_quoted(' / '.join(evidence[c.pk]), 300)}") for c in cases
        ]
        return f"For {candidate}: " + self._page("misses", rows, search, category, offset)

    def case(self, case: Annotated[str, Field(description="such as c12")], program: Name = "") -> str:
        """Gives one case whole: its evidence, what the program showed the agent, and the answer if it was scored."""
        row, candidate = self._open_cases.case(case), self._candidate(program)
        lines = [self._line(row), *(f"Evidence: {shorten(text, 1_000)}" for text in _evidence_of([row])[row.pk][:6])]
        if result := next((each for each in self._results(candidate) if each.case_id == row.pk), None):
            trace = Trace.from_json(result.trace)
            lines.append(f"Answer ({result.score:.2f}, {result.cause_label or 'passed'}): {result.answer}")
            return "\n".join([*lines, *filter(None, [trace.error, *trace.logs]), "The agent was shown:", trace.context])
        recall = inspections.recall_now(candidate.program.source, self._run.bench, row.scope, row.record, self._charge)
        return "\n".join([*lines, "It was not scored. The agent would be shown:", recall])

    def history(self, scope: ScopeName, search: Words = "", offset: Offset = 0) -> str:
        """Reads the episodes of one scope, as every program is given them, in numbered lines. To read around a line
        that a search found, give an offset a little under its number, and no search. Free."""
        return history.page(self._open_cases, scope, search, offset)

    def memory(self, scope: ScopeName, program: Name = "", search: Words = "") -> str:
        """Looks inside a program's memory of one scope: its tables, collections and attributes, with some rows."""
        source, lines = self._candidate(program).program.source, []
        for store in inspections.stores_now(source, *self._readable(scope), self._charge):
            rows = [text for row in store.rows if search.casefold() in (text := " | ".join(row)).casefold()]
            matches = f", {len(rows):,} match" if search else ""
            lines.append(f"The {store.kind} `{store.name}` has {store.total:,} rows{matches}.")
            lines += (f"  {shorten(one_line(row), 300)}" for row in rows[:8])
        return "\n".join(lines) or "It holds nothing."

    def recall(self, scope: ScopeName, question: Annotated[str, Field(max_length=5_000)], program: Name = "") -> str:
        """Asks a program's memory of one scope a question of your own, and gives what `read` returns."""
        source = self._candidate(program).program.source
        return inspections.recall_now(source, *self._readable(scope), question, self._charge)

    def rehearse(self, patch: DraftPatch, parent: Base = "") -> str:
        """Runs a draft's writes and reads with no answer, and compares the evidence that it shows with the parent's.
        Free, unless the program needs a model to write or read. It cannot see how well the agent reads the context."""
        base = self._base(patch, parent)
        before, after = self._rehearsed(base, self._applied(patch, base))
        moved = (("More", after.gained(before)), ("Less", before.gained(after)))
        return "\n".join([str(Contrast.of(before, after)), *(f"{label}: {self._listed(ids)}" for label, ids in moved)])

    def tune(self, patch: DraftPatch = "", parent: Base = "") -> str:
        """Fits the weights that the parent or a draft gives `toolkit.rank`, and checks them on held-out scopes.
        Gives the result, and the new weights as a diff. Only for programs whose rehearsal is free."""
        base = self._base(patch, parent)
        source = self._applied(patch, base) if patch.strip() else base
        tuned = fits.tuned_in(self._run, source, self._charge)
        return f"{tuned}\n{unified_diff(source, tuned.source)}".strip()

    def try_draft(
        self, patch: DraftPatch, cases: Chosen = (), sample: Sample = 30, parent: Base = "", against: Rival = ""
    ) -> str:
        """Has the agent answer a random sample of cases with a draft, and scores it beside its parent or another
        program. A generation's drafts get the same sample. Paid: about a call for each case and program, unless it
        was made before."""
        chosen = list(dict.fromkeys(self._open_cases.case(name).pk for name in cases))
        ids = chosen or self._open_cases.sample(sample, f"{self._run.settings.seed} {self._generation.number}")
        base = self._base(patch, parent)
        rival = self._candidate(against) if against.strip() else None
        draft, other = (
            evaluations.measure_now(source, self._run.bench, ids, self._charge)
            for source in (self._applied(patch, base), rival.program.source if rival else base)
        )
        label, rows = rival.label if rival else "parent", Case.objects.select_related("scope").in_bulk(ids)
        pairs = [(rows[case], other[case], draft[case]) for case in ids]
        listed = pairs if chosen else [(case, a, b) for case, a, b in pairs if a.score != b.score or b.trace.error]
        lines = (
            f"{self._line(case)} | {label} {_score(a.score)} {_quoted(a.answer)} "
            f"| draft {_score(b.score)} {_quoted(b.answer or b.trace.error)}"
            for case, a, b in listed
        )
        return "\n".join([_totals(pairs, label, chosen=bool(chosen)), *lines])

    @cached_property
    def _pool(self) -> dict[str, Candidate]:
        pool = self._run.candidates.filter(number__lte=self._generation.horizon).order_by("number", "pk")
        return {each.label: each for each in pool.select_related("program", "evaluation", "parent__program")}

    def _candidate(self, name: str) -> Candidate:
        names = {str(each): each for each in self._pool.values()} | self._pool | {"": self._parent}
        if name.strip() not in names:
            raise Refused(f"There is no program {name!r}. The pool has: {', '.join(self._pool)}.")
        return names[name.strip()]

    def _readable(self, name: str) -> tuple[Bench, Scope]:
        """Return an open scope, after an unsaved bench that writes only the episodes that a reflector may read."""
        bench, scope = copy(self._run.bench), self._open_cases.scope(name)
        readable = {episode.pk for episode in self._open_cases.episodes(scope)}
        bench.episodes = sorted(readable if bench.episodes is None else readable.intersection(bench.episodes))
        return bench, scope

    def _about(self, candidate: Candidate) -> str:
        score = f"{candidate.score:.3f}" if candidate.scored else candidate.status.replace("_", " ")
        origin = f"from {candidate.parent.label}" if candidate.parent else "a seed"
        marks = (", the parent" if candidate == self._parent else "") + (", retired" if candidate.retired else "")
        return f'{candidate.label} ({origin}{marks}): "{candidate.program.title}", {score}'

    def _results(self, candidate: Candidate) -> list[CaseResult]:
        fresh = self._open_cases.results(self._generation.rotating) if candidate == self._parent else []
        return list({each.case_id: each for each in (*self._open_cases.results(candidate.evaluation), *fresh)}.values())

    def _base(self, patch: str, name: str) -> str:
        """Return the source that a draft patches. A draft may name it in a line of its own, as a reply does."""
        return self._candidate(name or read_leniently(patch).parent).program.source

    def _applied(self, patch: str, base: str) -> str:
        try:
            source = apply_patch(base, read_leniently(patch).patch)
        except PatchError as error:
            raise Refused(str(error)) from None
        if problem := Constraints(base, self._run).check(source).error:
            raise Refused(problem)
        if not may_run(source):
            raise Refused("It passes the static checks. No draft can run here until a person approves it: propose it.")
        reviewed = self._run.settings.review != "auto"
        if reviewed and self._run.bench.source_ids and any(first_lookups(source, base)):
            raise Refused("It passes the free checks. A person must review it before its first lookup: propose it.")
        return source

    def _rehearsed(self, *sources: str) -> list[Rehearsed]:
        found = self._rehearser.rehearse(*sources)
        if problem := next((each.error for each in found if each.error), ""):
            raise Refused(problem)
        return found

    def _line(self, case: Case) -> str:
        about = ", ".join(filter(None, [case.scope.name, case.category]))
        name = self._open_cases.names[case.pk]
        return f"{name} ({about}) {_quoted(case.question, 300)} | expected {_quoted(case.expected)}"

    def _listed(self, cases: Iterable[int]) -> str:
        wanted = set(cases)
        names = [name for case, name in self._open_cases.names.items() if case in wanted]
        more = f" and {len(names) - 40} more" if len(names) > 40 else ""
        return " ".join(names[:40]) + more if names else "none"

    def _page(self, noun: str, rows: Sequence[tuple[Case, str]], search: str, category: str, offset: int) -> str:
        if not rows:
            return f"There are no {noun}."
        lines = [f"{self._line(case)} | {rest}" for case, rest in rows if category in ("", case.category)]
        found = [line for line in lines if search.casefold() in line.casefold()]
        shown = found[offset : offset + PAGE]
        more = f" For more, give offset {offset + PAGE}." if offset + PAGE < len(found) else ""
        return "\n".join([f"{len(found)} of {len(rows)} {noun} match.{more}", *shown])


def _totals(pairs: Sequence[tuple[Case, Result, Result]], label: str, *, chosen: bool) -> str:
    """Sum the scores on the cases that both programs completed. Only a random sample is given an interval."""
    before, after = {}, {}
    for place, (case, other, draft) in enumerate(pairs):
        if other.score is not None and draft.score is not None:
            before[place], after[place] = Mark(case.scope.name, other.score), Mark(case.scope.name, draft.score)
    other_total, draft_total = (sum(mark.value for mark in marks.values()) for marks in (before, after))
    totals = f"Total on {len(after)} cases: {label} {other_total:.2f}, draft {draft_total:.2f}."
    if chosen:
        return f"{totals} Chosen failures flatter any draft."
    if (found := gain(before, after, random.Random(0))) is None:
        return totals
    return (
        f"{totals} The draft's gain on this random sample is {found.mean:+.3f} (95% interval {found.low:+.3f} to "
        f"{found.high:+.3f}). Cases with equal scores are not listed."
    )


def _spans_of(case: Case) -> tuple[Span, ...]:
    record = case.record
    if record.evidence:
        return record.evidence
    episodes = [row.record for row in case.scope.episodes.order_by("position")]
    return corrections.with_evidence(record, episodes).evidence or tuple(corrections.mentions(record, episodes)[:1])


def _evidence_of(cases: Sequence[Case]) -> dict[int, list[str]]:
    spans = {case.pk: _spans_of(case) for case in cases}
    keys = {span.episode for each in spans.values() for span in each}
    episodes = {
        (e.scope_id, e.key): e for e in Episode.objects.filter(scope__in={c.scope_id for c in cases}, key__in=keys)
    }
    return {
        case.pk: [
            f"{f'[{episode.local_time:%Y-%m-%d}] ' if episode.time else ''}{episode.text[span.start : span.end]}"
            for span in spans[case.pk]
            if (episode := episodes.get((case.scope_id, span.episode)))
        ]
        for case in cases
    }


def _quoted(text: str, chars: int = 120) -> str:
    return f'"{shorten(one_line(text), chars)}"'


def _score(value: float | None) -> str:
    return "not measured" if value is None else f"{value:.2f}"
