"""A run's programs as a tree and as a series, from a few queries however many there are."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

from django.db.models.functions import Coalesce
from django.utils.html import escape
from django.utils.safestring import SafeString, mark_safe

from benchmarks.models import Evaluation
from evolution.models import Generation, Run
from evolution.search import budgets
from evolution.views.charts import Point, Series

_CHILDLESS = (Generation.Outcome.REJECTED, Generation.Outcome.DISCARDED, Generation.Outcome.SCREENED_OUT)
_DRAWN = (Evaluation.Status.SCORED, Evaluation.Status.STOPPED)


@dataclass(frozen=True)
class Node:
    key: int  # a candidate's id, or minus that of a generation that had no child
    parent: int | None
    number: int
    name: str
    title: str
    status: str
    words: str
    link: str
    score: float | None = None
    retired: bool = False
    partner: int | None = None

    @property
    def full_name(self) -> str:
        return f"{self.title} ({self.name})" if self.title not in ("", self.name) else self.name


class Lineage:
    def __init__(self, run: Run) -> None:
        self._run = run
        self.nodes = {node.key: node for node in (*_candidates(run), *_childless(run))}

    @cached_property
    def _scored(self) -> dict[int, Evaluation]:
        """Return each scored candidate's evaluation, with only its summary loaded."""
        scored = self._run.candidates.filter(evaluation__status=Evaluation.Status.SCORED)
        return {key: Evaluation(summary=summary) for key, summary in scored.values_list("pk", "evaluation__summary")}

    @cached_property
    def _over_budget(self) -> set[int]:
        limits = self._run.settings.budgets
        return {key for key, each in self._scored.items() if budgets.excess_in(each, limits)} if limits else set()

    def _tag(self, node: Node) -> str:
        return {self._run.baseline_id: "start", self._run.leader_id: f"best: {node.name}"}.get(node.key, "")

    def series(self, *, public: bool = False) -> Series:
        """Return the scores by generation. A public series has no links, and no titles, which a model wrote."""
        points = []
        for node in self.nodes.values():
            if node.status not in ("running", "held"):
                kind = node.status if node.status in _DRAWN else "failed"
                name, link = (node.name, "") if public else (node.full_name, node.link)
                points.append(Point(node.number, node.score, kind, f"{name}: {node.words}", link, tag=self._tag(node)))
        led = self._run.generations.exclude(leader=None).order_by("number")
        leaders = [(0, self._run.baseline_id), *led.values_list("number", "leader")]
        # The final pick, a retirement or a retry can change the leader after the last generation.
        leaders.append((max((node.number for node in self.nodes.values()), default=0), self._run.leader_id))
        best = [(number, self.nodes[key].score or 0) for number, key in leaders if key in self.nodes]
        return Series(points, best, self._run.name)

    def costs(self) -> Series:
        """Return each scored program's score against the tokens of a read."""
        points = []
        for key, evaluation in self._scored.items():
            costs, node = evaluation.serving_costs, self.nodes.get(key)
            if node and (tokens := costs.get("read_tokens")) is not None:
                kind = "stopped" if key in self._over_budget else "scored"
                label = f"{node.full_name}: {node.words}, {tokens:,.0f} tokens"
                points.append(Point(tokens, node.score, kind, label, node.link, tag=self._tag(node)))
        return Series(points)

    @cached_property
    def parents(self) -> list[int]:
        """Return the programs that may be patched or merged."""
        return [key for key, node in self.nodes.items() if node.status == "scored" and key > 0 and not node.retired]

    def options(self, selected: int, among: Iterable[int] | None = None) -> SafeString:
        """Return the programs as the options of a select."""
        nodes = (self.nodes[key] for key in (self.nodes if among is None else among) if key > 0)
        programs = sorted(nodes, key=lambda node: (node.number, node.key))
        options = []
        for node in programs:
            chosen = " selected" if node.key == selected else ""
            options.append(f'<option value="{node.key}"{chosen}>{escape(node.full_name)}: {node.words}</option>')
        return mark_safe("".join(options))

    def tree(self, selected: int, tab: str) -> SafeString:
        """Return the tree as HTML. The largest branch goes straight on, so 500 programs indent nine times at most."""
        children, sizes = defaultdict[int | None, list[int]](list), dict.fromkeys(self.nodes, 1)
        for node in sorted(self.nodes.values(), key=lambda node: (node.number, node.key), reverse=True):
            children[node.parent].append(node.key)
            if node.parent:
                sizes[node.parent] += sizes[node.key]
        leading = {self._run.leader_id}
        for node in sorted(self.nodes.values(), key=lambda node: node.key, reverse=True):
            if node.key in leading:
                leading |= {node.parent, node.partner}

        def line(key: int) -> Iterator[str]:
            while key:
                *sides, main = sorted(children[key], key=lambda each: (sizes[each], each in leading, each)) or [0]
                branches = "".join(
                    f"<ul>{''.join(line(side))}</ul>"
                    for side in sorted(sides, key=lambda side: self.nodes[side].number)
                )
                row = self._row(self.nodes[key], key == selected, key in leading, tab)
                yield f'<li id="node{key}">{row}{branches}</li>'
                key = main

        return mark_safe("".join(f'<ul class="tree">{"".join(line(root))}</ul>' for root in reversed(children[None])))

    def _row(self, node: Node, selected: bool, leading: bool, tab: str) -> str:
        classes = " ".join(name for name, applies in (("lineage", leading), ("retired", node.retired)) if applies)
        link = escape(f"{node.link}&tab={tab}" if tab and node.key > 0 else node.link)
        extra = (' aria-current="true"' if selected else "") + (' hx-boost="false"' if node.key < 0 else "")
        style = "number" if node.status == "scored" else f"badge {node.status}"
        figure = f'<span class="{style}">{node.words}</span>'
        best = '<span class="badge">★ best</span>' if node.key == self._run.leader_id else ""
        costly = '<span class="badge">over budget</span>' if node.key in self._over_budget else ""
        partner = self.nodes.get(node.partner or 0)
        merged = f'<span class="badge">merged with {escape(partner.name)}</span>' if partner else ""
        return (
            f'<a href="{link}" class="{classes}"{extra}><span class="quiet small nowrap">{escape(node.name)}</span>'
            f'<span class="title">{escape(node.title)}</span>{merged}{costly}{best}{figure}</a>'
        )


def _candidates(run: Run) -> Iterator[Node]:
    columns = ("pk", "parent", "number", "program__name", "program__title", "retired", "partner")
    figures = [f"evaluation__{name}" for name in ("status", "score", "done", "cases", "measured")]
    address = run.get_absolute_url()
    rows = run.candidates.values_list(*columns, *figures)
    for pk, parent, number, name, title, retired, partner, status, score, done, cases, measured in rows:
        status = status or "running"
        if status == "scored":
            words = f"{score:.3f} ({cases - measured} lost)" if measured < cases else f"{score:.3f}"
        elif status in ("running", "held") and cases:
            words = f"{done} of {cases}"
        else:
            words = Evaluation.Status(status).label
        whole = score if status == "scored" else None  # a score on part of the cases says nothing beside the others
        yield Node(pk, parent, number, name, title, status, words, f"{address}?program={pk}", whole, retired, partner)


def _childless(run: Run) -> Iterator[Node]:
    rows = run.generations.filter(outcome__in=_CHILDLESS, child=None).order_by("patches__pk")
    patched = Coalesce("patches__named_parent", "parent")
    last = {
        row[0]: row for row in rows.values_list("pk", patched, "number", "outcome", "patches__pk", "patches__title")
    }
    for pk, parent, number, outcome, patch, title in last.values():
        link = f"/patches/{patch}/" if patch else f"{run.get_absolute_url()}timeline/"
        yield Node(-pk, parent, number, f"g{number}", title or "", outcome, Generation.Outcome(outcome).label, link)
