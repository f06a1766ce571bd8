"""Asks a model for drafts, and finds their quotes in the history."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.models import Episode
from benchmarks.scorers.declining import UNANSWERABLE
from formats.records import CaseRecord
from intake.drafting.drafts import Draft, Quote, key_of
from intake.drafting.kinds import CHANGE, KINDS, Dropped, Reason
from intake.drafting.passages import History, Passage, locate
from mstar_runtime.calls.structured import parse_fields, schema_of
from mstar_runtime.chat import Message, Request
from mstar_runtime.contract import Field, on_clock
from mstar_runtime.door import Door
from mstar_runtime.templates import escape_tags, template_in
from mstar_runtime.text import one_line, shorten

STAGE = "draft"
LISTED_QUESTIONS, QUESTION_CHARS = 60, 200  # of those that exist already
_TAGS = ("passage", "quote", "replaced", "asked", "question", "proposed", "guess")
_CASE = (
    *(Field(name, {"type": "string"}) for name in ("plan", "question", "answer")),
    Field("quotes", {"type": "array", "items": {"type": "string"}}),
)
_CASES = (Field("cases", {"type": "array", "items": schema_of("Case", _CASE)}),)
prompt = partial(template_in, Path(__file__).parent / "prompts")


def write(
    door: Door, kind: str, starts: Sequence[Passage], history: History, asked: Sequence[CaseRecord]
) -> list[Draft | Reason]:
    """Ask in one request for as many drafts as there are `starts`, and return each, or why there is none.

    The starts must have the same passages around them. The request marks them, so no later try repeats it.
    """
    shown = history.around(starts[0])
    text = prompt("several").substitute(
        count=len(starts),
        today=today(history),
        task=prompt(kind).template.strip(),
        asked=_questions_about(shown, asked),
        passages=listed(shown, marked=starts),
    )
    outcomes: list[Draft | Reason] = []
    for values in ask(door, text, "Cases", _CASES)["cases"][: len(starts)]:
        try:
            outcomes.append(_read(values, kind, starts[0].episode.scope.name, shown, history))
        except Dropped as dropped:
            outcomes.append(dropped.reason)
    return outcomes + [Reason.NOTHING] * (len(starts) - len(outcomes))


def ask(door: Door, text: str, title: str, fields: Sequence[Field]) -> dict[str, Any]:
    request = Request((Message("user", text),), STAGE, schema_of(title, fields))
    return door.ask_for(request, partial(parse_fields, fields=fields))[0]


def today(history: History) -> str:
    """Say what the assistant will know of the date when it is asked."""
    if now := on_clock(*history.end):
        return f"The assistant is asked on {now:%A %Y-%m-%d}, and is told that date."
    return "The assistant is not told the date on which it is asked."


def untagged(text: str) -> str:
    """Escape what would open or close a block of a drafting prompt."""
    return escape_tags(text, *_TAGS)


def tagged(tag: str, episode: Episode, text: str, marked: bool = False) -> str:
    time = episode.local_time
    date = f' date="{time:%A %Y-%m-%d %H:%M}"'.replace(" 00:00", "") if time else ""
    mark = " marked" if marked else ""
    return f'<{tag} episode="{episode.position + 1}"{date}{mark}>\n{untagged(text)}\n</{tag}>'


def listed(passages: Sequence[Passage], marked: Sequence[Passage] = ()) -> str:
    return "\n\n".join(tagged("passage", each.episode, each.text, each in marked) for each in passages)


def _questions_about(shown: Sequence[Passage], asked: Sequence[CaseRecord]) -> str:
    """List the newest questions that the model might repeat: all but those whose evidence lies elsewhere."""
    keys = {passage.episode.key for passage in shown}
    near = [case for case in asked if not case.evidence or any(span.episode in keys for span in case.evidence)]
    lines = [shorten(one_line(case.question), QUESTION_CHARS) for case in near[-LISTED_QUESTIONS:]]
    return untagged("\n".join(lines))


def _read(values: dict[str, Any], kind: str, scope: str, shown: Sequence[Passage], history: History) -> Draft:
    question, answer = values.get("question", "").strip(), values.get("answer", "").strip()
    if kind == UNANSWERABLE:
        answer = answer or "I don't know"
    if not (question and answer):
        raise Dropped(Reason.NOTHING)
    quotes = _located(values.get("quotes", ()), shown, kind)
    if kind == CHANGE:
        quotes = _with_old_replaced(quotes, history)
    time, offset = history.end
    case = CaseRecord(
        scope,
        "",
        (Message("user", question),),
        answer,
        category=kind,
        time=time,
        extra={UNANSWERABLE: answer} if kind == UNANSWERABLE else {},
        utc_offset=offset,
    )
    return Draft(case, kind, quotes, key_of(case))


def _located(texts: Sequence[str], shown: Sequence[Passage], kind: str) -> tuple[Quote, ...]:
    """Find each quote in the passages. An invented one drops the draft, since its answer may be invented too."""
    quotes: list[Quote] = []
    for quoted in filter(None, map(str.strip, texts)):
        if (quote := locate(quoted, shown, quotes)) is None:
            raise Dropped(Reason.MISQUOTED)
        quotes.append(quote)
    if len({quote.span.episode for quote in quotes}) < KINDS[kind].episodes:
        raise Dropped(Reason.ONE_EPISODE if quotes else Reason.MISQUOTED)
    return tuple(dict.fromkeys(quotes))


def _with_old_replaced(quotes: Sequence[Quote], history: History) -> tuple[Quote, ...]:
    """Mark the quotes of all but the last episode as replaced. A memory that has let them go is right to."""
    last = max((history.episodes[quote.span.episode] for quote in quotes), key=lambda episode: episode.position)
    return tuple(replace(quote, replaced=quote.span.episode != last.key) for quote in quotes)
