"""What someone outside the team is shown of a program or a run. Sealed cases and members' names never show.

No check finds all that a text gives away. So a report holds figures, the names of programs and models, and Mstar's own
words, and any other text needs the sharer's say.
"""

from dataclasses import dataclass, field, replace
from typing import Any

from django.template.loader import render_to_string

from baselines import references
from evolution.library import sharing
from evolution.library.scores import scores_of
from evolution.models import Run, Share
from evolution.views import changes, charts, gain_plot
from evolution.views.lineage import Lineage
from evolution.views.runs import headline, in_words
from evolution.views.traffic import Traffic, costs
from evolution.views.verdict import verdict_details
from programs.facts import facts_of
from programs.models import Program
from programs.publishing import lineage
from teams.errors import Refused

Context = dict[str, Any]
_FACTS_IN_OUR_WORDS = ("Stores in", "Calls for a write", "Calls for a read", "Calls after writes", "Raised limits")


@dataclass(frozen=True)
class Choices:
    with_text: bool = False  # the names of the run, datasets and categories, and two open cases
    with_source: bool = False  # the source, and the patches' titles and diagnoses
    traffic: Traffic = field(default_factory=Traffic)


def report(subject: Program | Run, choices: Choices) -> Context:
    if isinstance(subject, Program):
        return _of_program(subject, choices)
    context = headline(subject)
    if subject.leader is None:
        raise Refused(f"{subject} has nothing to report until its seeds are scored.")
    if (test := context["test"]) is None:
        chart = charts.chart([Lineage(subject).series(public=True)], "generation")
        return context | _of_leader(subject, choices) | {"chart": chart}
    if test.baseline.program.kind:
        for each in filter(None, [test.baseline, test.reworded]):
            each.program.name = references.public_name(each.program)
        context |= in_words(test)
    context |= verdict_details(subject, test)
    if not choices.with_text:
        numbered = [replace(each, name=f"Category {n}") for n, each in enumerate(context["categories"], 1)]
        context |= {"categories": numbered, "plot": gain_plot.plot(test, numbered)}
    return {
        **context,
        **_of_program(test.best.program, choices, test.best_seed.program, subject),
        "traffic": choices.traffic,
        "costs": costs(test, choices.traffic),
        "examples": changes.on_open_cases(test) if choices.with_text else None,
    }


def html(context: Context) -> str:
    return render_to_string("parts/public_report.html", context)


def quotes_in(context: Context) -> list[str]:
    """Return what a report's source and models' words are found to quote of the data."""
    if not context["with_source"]:
        return []
    program, steps = context["program"], context["changes"].steps
    text = "\n".join([program.source, program.title, *(f"{each.title}\n{each.diagnosis}" for each in steps)])
    return sharing.quotes({"all": text}, sharing.datasets_behind(lineage(program)))["all"]


def fill_missing_pages() -> None:
    """Draw the page of each link that was stored without one. An upgrade does this once."""
    for link in Share.objects.filter(page=""):
        link.with_source |= link.with_text
        link.page = html(_cautious_report(link))
        link.save(update_fields=["page", "with_source"])


def _cautious_report(link: Share) -> Context:
    """Return a report that no one has previewed, with only what such a link showed while it was live."""
    subject, choices = link.run or link.program, Choices(link.with_text, link.with_source)
    assert subject is not None
    if isinstance(subject, Run) and subject.leader is None:
        return {}
    context = report(subject, choices)
    if isinstance(subject, Run):
        context |= _of_leader(subject, choices) | {"costs": None, "examples": None}
    if (plot := context.get("plot")) and not link.with_text:
        context["plot"] = replace(plot, rows=plot.rows[:1])
    steps = [replace(each, stages=[], author="") for each in context["changes"].steps]
    return context | {"changes": replace(context["changes"], steps=steps)}


def _of_leader(run: Run, choices: Choices) -> Context:
    assert run.leader is not None
    return _of_program(run.leader.program, choices, run.baseline.program if run.baseline else None, run)


def _of_program(program: Program, choices: Choices, baseline: Program | None = None, run: Run | None = None) -> Context:
    found, facts, scores = changes.between(baseline, program, run), facts_of(program.source), scores_of(program)
    steps = [
        replace(each, approver=each.approver and "a person", author=each.author and "a person", link="")
        for each in found.steps
    ]
    if not choices.with_source:
        steps = [replace(each, title="", diagnosis="") for each in steps]
        facts = replace(facts, lines=[line for line in facts.lines if line[0] in _FACTS_IN_OUR_WORDS])
    if not choices.with_text:
        numbers = {name: n for n, name in enumerate(dict.fromkeys(each.dataset for each in scores), 1)}
        scores = [replace(each, dataset=f"dataset {numbers[each.dataset]}") for each in scores]
    return {
        "program": program,
        "facts": facts,
        "scores": scores,
        "changes": replace(found, steps=steps),
        "with_text": choices.with_text,
        "with_source": choices.with_source,
    }
