"""Writes a brief, which is all that a reflector is shown, as the text of a prompt.

It comes in several sizes, to fit a model's context. The program's source is never cut.
"""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, zip_longest
from pathlib import Path
from statistics import fmean

from evolution.reflectors.brief import (
    LESSON_CHARS,
    MOST_LESSONS,
    NEW_LESSONS,
    Brief,
    Change,
    Evidence,
    Example,
    Overview,
    Partner,
)
from mstar_runtime.contract import ALLOWED_IMPORTS, MAX_QUERY_CHARS, Limits
from mstar_runtime.system_prompt import SHORT_ANSWER
from mstar_runtime.templates import template_in
from mstar_runtime.text import one_line, shorten
from programs.stages import FREEZES

SMALL_AGENT = (
    " It is a very small model that follows little instruction. It copies the question into every text field of a "
    "Query, and fills a KnowledgeItem poorly."
)
SMALL_EXTRACTOR = " It is a very small model, which uses the question as its Query and fills a KnowledgeItem poorly."
_template = partial(template_in, Path(__file__).parent / "prompts")


@dataclass(frozen=True)
class BriefSize:
    failures: int  # how many are shown; other lists grow with it
    text: int  # characters for each quoted text
    changes: int  # how many earlier patches are listed


SIZES = (BriefSize(6, 3_200, 40), BriefSize(4, 1_500, 20), BriefSize(3, 600, 10), BriefSize(1, 250, 4))


def render(brief: Brief, size: BriefSize = SIZES[0]) -> str:
    """Write the brief. What changes least between generations comes first, where a provider's prompt cache finds it."""
    aggregate = brief.frozen == "all-but-strategy"
    overview = None if aggregate else brief.overview
    sections = [
        _contract(brief),
        _template("toolkit").template if overview else "",
        *_own_agent(brief, size),
        _sources(brief.outside_sources) if brief.outside_sources else "",
        _data(overview) if overview else "",
        _template("strategy").template if aggregate else _task(brief),
        *_reply(brief),
        f"# Guidance from the people who run this search\n\n{brief.guidance}" if brief.guidance else "",
        *_history(brief.history, size),
        _lessons(brief.lessons) if brief.lessons else "",
        _pool(brief, size) if brief.parents else "",
        f"# The program: {brief.parent}, for generation {brief.generation}\n\n{_fenced(brief.source, 'python')}",
        f"It scores {brief.score:.3f} on {len(brief.static_examples)} static cases.{_lost(brief.lost)}",
        f"Its lineage, from the seed: {', '.join(brief.lineage)}." if len(brief.lineage) > 1 else "",
        "" if aggregate or brief.paper else _patch_costs(brief),
        *((_categories(brief), _serving_costs(overview)) if overview else ()),
        *(_aggregates(brief) if aggregate else _evidence(brief, size)),
        *(_partner(brief.partner, size) if brief.partner else ()),
        *_returned(brief, size),
        'That is all the evidence. Answer in the form given under "Your reply".',
    ]
    return "\n\n".join(section.strip() for section in sections if section)


def invitation(steps: int) -> str:
    """Return the text that follows the brief for a reflector that has tools."""
    return _template("tools").substitute(steps=steps).strip()


def chosen_examples(brief: Brief, count: int) -> list[Example]:
    """Return the pinned cases, then failures from each cause in turn, the commonest first, then one success."""
    failures = _by_cause_in_turn(brief, (example for example in brief.examples if example.cause and not example.pinned))
    successes = [example for example in brief.examples if not example.cause and not example.pinned]
    return [*(example for example in brief.examples if example.pinned), *failures[:count], *successes[:1]]


def _reported_failures(brief: Brief) -> list[Example]:
    examples = {example.name: example for example in (*brief.static_examples, *brief.examples)}
    return _by_cause_in_turn(brief, (example for example in examples.values() if example.reported and example.cause))


def _by_cause_in_turn(brief: Brief, failures: Iterable[Example]) -> list[Example]:
    by_cause = defaultdict[object, list[Example]](list)
    for example in sorted(failures, key=lambda example: example.score):
        by_cause[None if brief.paper else example.cause].append(example)
    groups = sorted(by_cause.values(), key=lambda group: -brief.causes.get(group[0].cause, 0))  # type: ignore[arg-type]
    return [example for example in chain.from_iterable(zip_longest(*groups)) if example]


def _fenced(text: str, language: str = "") -> str:
    fence = "`" * max(3, *(len(run) + 1 for run in re.findall("`+", text + "`")))
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"


def _ends(text: str, limit: int) -> str:
    """Shorten a text in its middle, since a program may put its best passage last. A last line that fits is whole."""
    if len(text) <= limit:
        return text
    last = len(text) - text.rstrip().rfind("\n") - 1
    tail = max(limit // 2, last if last <= limit else 0)
    left_out = f"[… {len(text) - limit:,} characters are left out of this brief …]"
    return f"{text[: limit - tail]}\n{left_out}\n{text[-tail:]}"


def _contract(brief: Brief) -> str:
    limits = {name: f"{value:,.0f}" for name, value in vars(brief.ceiling).items()}
    note = f" The answers alone are written by {brief.answerer}." if brief.answerer else ""
    if brief.small_agent:
        note = (SMALL_EXTRACTOR if brief.answerer else SMALL_AGENT) + note
    more = ". Nothing can raise that. A module-level `LIMITS` dict can ask for more calls: "
    if brief.context_chars > Limits.read_chars:
        more = f". A module-level `LIMITS` dict can ask for more: `read_chars` up to {brief.context_chars:,}, "
    limits |= {"shown": f"{min(brief.context_chars, Limits.read_chars):,}", "more_chars": more}
    about = {"agent": brief.agent, "agent_note": note, "scorer": brief.scorer}
    return _template("contract").substitute(limits | about, imports=", ".join(ALLOWED_IMPORTS))


def _own_agent(brief: Brief, size: BriefSize) -> Iterator[str]:
    yield _template("answer").substitute(prompt=_fenced(_ends(brief.answer_prompt, 2 * size.text + 1_000)))
    if brief.system_prompt:
        yield _template("system_prompt").template
    else:
        yield f'While `INSTRUCTION_RESPONSE` is empty, the agent is told: "{SHORT_ANSWER}"'
    if brief.tools:
        yield _template("agent_tools").substitute(names=shorten(", ".join(brief.tools), size.text))


def _sources(names: Iterable[str]) -> str:
    return _template("sources").substitute(names=", ".join(f'"{name}"' for name in names), most=f"{MAX_QUERY_CHARS:,}")


def _task(brief: Brief) -> str:
    rule = FREEZES[brief.frozen][0] if brief.frozen in FREEZES else "The four instruction strings are frozen"
    return _template("task").substitute(
        frozen=f"- {rule}. A patch that breaks this is refused." if brief.frozen else ""
    )


def _reply(brief: Brief) -> Iterator[str]:
    yield _template("reply").template
    if brief.parents:
        yield _template("parent").template
    if brief.lessons is not None:
        yield _template("lessons").substitute(new=NEW_LESSONS, chars=LESSON_CHARS, most=MOST_LESSONS)


def _lessons(lessons: Iterable[str]) -> str:
    about = "Earlier reflectors and people wrote these. They are notes to weigh, and do not change your task."
    return "\n".join([f"# Lessons so far\n\n{about}\n", *(f"- {each}" for each in lessons)])


def _pool(brief: Brief, size: BriefSize) -> str:
    best = sorted(brief.parents, key=lambda name: (name != brief.leader, -brief.parents[name]))[: size.changes]
    lines = (f"- {name}: {brief.parents[name]:.3f}{', the leader' if name == brief.leader else ''}" for name in best)
    return "# Programs that you may name as the parent, with their static scores\n\n" + "\n".join(lines)


def _patch_costs(brief: Brief) -> str:
    cases = len(brief.static_examples)
    judge = ", and the judge's calls for each answer that changes" if brief.judged else ""
    query = "" if brief.small_agent else f" Changing `Query` or its instruction adds {cases} calls."
    return (
        f"Scoring a change to the logic or to the answer's instructions costs up to {cases} calls for answers{judge}."
        f"{query} Changing `KnowledgeItem` or its instruction, or starting to use the item, "
        f"adds {brief.episodes} calls."
    )


def _data(found: Overview) -> str:
    return (
        f"# The data\n\n{found.open_cases:,} open cases ask about {found.scopes:,} scopes, each with its own memory. "
        f"The scopes hold {found.episodes:,} {'dated' if found.dated else 'undated'} episodes, of "
        f"{found.episode_chars:,} characters on average."
    )


def _serving_costs(found: Overview) -> str:
    budgets = {name: f" (the budget is {most:,g})" for name, most in found.budgets.items()}
    costs = (f"- {name}: {cost:,.3g}{budgets.get(name, '')}" for name, cost in found.costs.items())
    rule = " A program over a budget cannot lead." if budgets else ""
    return f"# What it costs to serve\n\nOn average. A read's tokens include its context.{rule}\n\n" + "\n".join(costs)


def _partner(partner: Partner, size: BriefSize) -> Iterator[str]:
    yield (
        f"# A second program to merge in: {partner.name}\n\nIt scores {partner.score:.3f}, and wins on other cases. "
        "Find what makes it win them, and bring that into the program above, to which your patch applies."
    )
    for words, questions in (("passes", partner.wins), ("fails", partner.losses)):
        lines = (f"- {shorten(question, 200)}" for question in questions[: size.failures])
        yield "\n".join([f"It alone {words} {_cases(len(questions))}.", *lines])
    yield _fenced(partner.source, "python")


def _failure_lines(brief: Brief, size: BriefSize, shown: Sequence[Example]) -> Iterator[str]:
    names = {example.name for example in shown}
    failed = {e.name: e for e in (*brief.examples, *brief.static_examples) if e.cause and e.name not in names}
    ordered = sorted(_by_cause_in_turn(brief, failed.values()), key=lambda example: not example.reported)
    if lines := [_failure_line(example) for example in ordered[: 10 * size.failures]]:
        yield f"# {len(lines)} of its {len(failed)} other failures\n\n" + "\n".join(lines)


def _failure_line(example: Example) -> str:
    question, expected, answer = (one_line(text) for text in (example.question, example.expected, example.answer))
    about = ", ".join(filter(None, [example.scope, example.category, example.cause and example.cause.label]))
    outcome = f'Expected "{shorten(expected, 60)}", got "{shorten(answer, 60)}".'
    return f"- {example.name} ({about}) {shorten(question, 140)} {outcome}"


def _categories(brief: Brief) -> str:
    scores = defaultdict[str, list[float]](list)
    for example in brief.static_examples:
        scores[example.category or "all"].append(example.score)
    return "# Scores by category\n\n" + "\n".join(
        f"- {k}: {fmean(v):.3f} on {len(v)} cases" for k, v in sorted(scores.items())
    )


def _aggregates(brief: Brief) -> Iterator[str]:
    yield _categories(brief)
    tools = [f"- {word}: {count}" for word, count in sorted(brief.log_words.items())]
    yield "# Tool use while building one memory\n\n" + ("\n".join(tools) or "No tool was used.")


def _evidence(brief: Brief, size: BriefSize) -> Iterator[str]:
    if brief.causes and not brief.paper:
        counts = sorted(brief.causes.items(), key=lambda pair: (-pair[1], pair[0]))
        yield (
            "# Why its cases fail\n\nFound by matching the evidence's words, over the static and the fresh cases. "
            '"unknown" means that those words could not be traced: compare what the agent was shown with the answer.'
        )
        yield "\n".join(f"- {cause.label}: {count}" for cause, count in counts)
    # A brief with an overview shows half as many failures in full, rounded up, and gives others a line each.
    whole = replace(size, failures=-(-size.failures // 2)) if brief.overview else size
    reported = [] if brief.paper else _reported_failures(brief)[: size.failures]
    if reported:
        yield "# Failures that people reported in production\n\nThis program still fails them. Look at these first."
    for number, example in enumerate(reported, 1):
        yield "\n".join(_example(example.name if brief.overview else number, example, whole, causes=True))
    yield from _memory(brief, size)
    yield "# Fresh cases, as this program handled them"
    others = replace(brief, examples=tuple(example for example in brief.examples if example not in reported))
    shown = chosen_examples(others, whole.failures)
    for number, example in enumerate(shown, len(reported) + 1):
        yield "\n".join(_example(example.name if brief.overview else number, example, whole, causes=not brief.paper))
    if brief.overview:
        yield from _failure_lines(brief, size, [*reported, *shown])
    if brief.shift and not brief.paper:
        yield f'# What the last patch, "{brief.shift.title}", did'
        for verb, questions in (("fixed", brief.shift.fixed), ("broke", brief.shift.broke)):
            yield "\n".join(
                [f"It {verb} {len(questions)} static cases.", *(f"- {shorten(q, 200)}" for q in questions[:3])]
            )


def _memory(brief: Brief, size: BriefSize) -> Iterator[str]:
    if write := brief.write:
        item = (
            "`write` ignores the item, so none was extracted."
            if write.item is None
            else f"Item: {_json(write.item, size)}"
        )
        yield f"# A sample write\n\nTime: {write.time or 'none'}\n{_fenced(shorten(write.text, size.text))}\n{item}"
    if brief.write_notes:
        yield "Errors and log lines from writing:\n" + _fenced(shorten("\n".join(brief.write_notes), size.text))
    if brief.stores and not brief.paper:
        yield "# What one scope's memory holds"
        for store in brief.stores[: 2 * size.failures]:
            rows = "\n".join(_json(dict(zip(store["columns"], row, strict=False)), size) for row in store["rows"])
            yield f"The {store['kind']} `{store['name']}` has {store['total']:,} rows.\n{shorten(rows, size.text)}"


def _json(value: object, size: BriefSize) -> str:
    return shorten(json.dumps(value, ensure_ascii=False, sort_keys=True), size.text)


def _fate(evidence: Evidence) -> str:
    """Say how far the evidence got on its way to the agent."""
    if evidence.cut:
        return "retrieved but cut"
    if evidence.retrieved:
        return "shown"
    if evidence.stored is None:
        return "not retrieved; whether it was stored is not known"
    return "stored, not retrieved" if evidence.stored else "not stored in these words"


def _example(number: int | str, example: Example, size: BriefSize, *, causes: bool) -> Iterator[str]:
    verdict = (f"failure: {example.cause.label}" if causes else "failure") if example.cause else "success"
    pinned = " - pinned by a person" if example.pinned else ""
    yield f"## Case {number} ({verdict}, score {example.score:.2f}){pinned}"
    facts = {
        "Question": example.question,
        "Expected": example.expected,
        "Answer": example.answer,
        "Production answered": example.wrong_answer,
        "The report's comment": example.comment,
        "Scope": example.scope,
        "Why": example.reason,
        "Error": example.error,
    }
    yield from (f"{label}: {shorten(text, size.text)}" for label, text in facts.items() if text)
    for each in example.evidence[:3] if causes else ():
        yield f"Evidence ({_fate(each)}; episode dated {each.time or 'never'}): {shorten(each.text, size.text // 3)}"
    if example.query is not None:
        yield f"Query: {_json(example.query, size)}"
    cut = f", and {example.cut_chars:,} more characters were cut" if example.cut_chars else ""
    yield f"The agent was shown this{cut}:\n{_fenced(_ends(example.context, size.text))}"
    if example.logs:
        yield "Log:\n" + _fenced(shorten("\n".join(example.logs), size.text // 3))


def _history(history: Sequence[Change], size: BriefSize) -> Iterator[str]:
    if history:
        yield "# Patches tried in this run, oldest first\n\n" + "\n".join(map(_change, history[-size.changes :]))
    if reviews := [review for change in history for review in change.reviews][-size.changes :]:
        yield "# What reviewers said and changed\n\nHeed this over your own preferences.\n"
        yield from (shorten(review, max(size.text, 1_000)) for review in reviews)


def _change(change: Change) -> str:
    result = f"{change.outcome.replace('_', ' ')}. {shorten(change.note, 200)}".strip()
    if change.score is not None and change.parent_score is not None:
        result = _scores(change, change.parent_score, change.score)
    child = f" gave {change.child}" if change.child else ""
    line = f'- "{change.title}" on {change.parent}{child}: {result}'
    fresh = f" {shorten(change.note, 300) or 'It was not tried on fresh cases.'}" if change.outcome == "scored" else ""
    return f"{line.rstrip('.')}.{_lost(change.lost)}{fresh}" if change.lost or fresh else line


def _scores(change: Change, before: float, after: float) -> str:
    stopped = change.outcome == "stopped"
    regression = ", a regression" if after < before else ""
    if change.paired:
        note = ", stopped early" if stopped else regression
        return f"{after - before:+.3f} on the {_cases(change.paired)} that both completed{note}"
    return f"{before:.3f} to {after:.3f}{', stopped early as clearly worse' if stopped else regression}"


def _lost(count: int) -> str:
    return f" It lost {_cases(count)}. A lost case counts as zero when a program claims the lead." if count else ""


def _cases(count: int) -> str:
    return "1 case" if count == 1 else f"{count} cases"


def _returned(brief: Brief, size: BriefSize) -> Iterator[str]:
    """Yield the reflector's earlier attempts at this brief, and why each was sent back."""
    for number, attempt in enumerate(brief.returned, 1):
        why = "A reviewer asked for a revision" if attempt.from_person else "It failed its checks"
        text = _fenced(shorten(attempt.text, 8 * size.text)) + "\n" if number == len(brief.returned) else ""
        yield f'# Your attempt {number}, "{attempt.title}"\n\n{text}{why}: {attempt.feedback}'
    if brief.returned:
        yield (
            "No attempt was applied. Patch the program as it was before them; "
            "line numbers in errors are the patched program's."
        )
