"""Asks a model for one draft, and finds its quotes in the history."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.data.drafting.drafts import FACT, Draft, Quote, key_of
from benchmarks.data.drafting.kinds import KINDS, Dropped, Reason
from benchmarks.data.drafting.passages import History, Passage, locate
from benchmarks.models import Episode
from benchmarks.records import CaseRecord
from benchmarks.scorers.declining import UNANSWERABLE
from mstar_runtime.calls.structured import parse_fields, schema_of
from mstar_runtime.chat import Message, Request
from mstar_runtime.contract import Field
from mstar_runtime.door import Door
from mstar_runtime.templates import template_in

EPISODE_CHARS = 12_000
STAGE = "draft"
_PROMPTS = Path(__file__).parents[2] / "prompts"
_FACT = tuple(Field(name, {"type": "string"}) for name in ("question", "answer", "quote"))
_SEVERAL = (
    *(Field(name, {"type": "string"}) for name in ("plan", "question", "answer")),
    Field("quotes", {"type": "array", "items": {"type": "string"}}),
)
prompt = partial(template_in, _PROMPTS / "drafting")


def plain_fact(door: Door, episode: Episode) -> Draft:
    passage = Passage(episode, 0, EPISODE_CHARS)
    question, answer, quotes = _read(_ask_for_fact(door, passage), [passage], FACT)
    case = CaseRecord(episode.scope.name, "", (Message("user", question),), answer)
    return Draft(case, FACT, quotes, key_of(case))


def write(door: Door, kind: str, first: Passage, history: History) -> Draft:
    shown = [first] if kind == FACT else history.around(first)
    values = _ask_for_fact(door, first) if kind == FACT else _ask_for_kind(door, kind, shown)
    question, answer, quotes = _read(values, shown, kind)
    time, offset = history.end
    case = CaseRecord(
        first.episode.scope.name,
        "",
        (Message("user", question),),
        answer,
        category=kind,
        time=time,
        extra={UNANSWERABLE: answer} if kind == UNANSWERABLE else {},
        utc_offset=offset,
    )
    return Draft(case, kind, quotes, key_of(case))


def ask(door: Door, text: str, title: str, fields: Sequence[Field]) -> dict[str, Any]:
    request = Request((Message("user", text),), STAGE, schema_of(title, fields))
    return door.ask_for(request, partial(parse_fields, fields=fields))[0]


def tagged(tag: str, episode: Episode, text: str) -> str:
    time = episode.local_time
    date = f' date="{time:%A %Y-%m-%d %H:%M}"'.replace(" 00:00", "") if time else ""
    return f'<{tag} episode="{episode.position + 1}"{date}>\n{text}\n</{tag}>'


def listed(passages: Sequence[Passage]) -> str:
    return "\n\n".join(tagged("passage", passage.episode, passage.text) for passage in passages)


def _ask_for_fact(door: Door, passage: Passage) -> dict[str, Any]:
    time = passage.episode.local_time
    text = template_in(_PROMPTS, "draft").substitute(
        text=passage.text, attributes=f' date="{time:%Y-%m-%d}"' if time else ""
    )
    values = ask(door, text, "Case", _FACT)
    return values | {"quotes": [values.get("quote", "")]}


def _ask_for_kind(door: Door, kind: str, shown: Sequence[Passage]) -> dict[str, Any]:
    text = prompt("several").substitute(task=prompt(kind).template.strip(), passages=listed(shown))
    values = ask(door, text, "Case", _SEVERAL)
    if kind == UNANSWERABLE and not values.get("answer", "").strip():
        values["answer"] = "I don't know"
    return values


def _read(values: dict[str, Any], shown: Sequence[Passage], kind: str) -> tuple[str, str, tuple[Quote, ...]]:
    """A draft with an invented quote is dropped: its answer may be invented too."""
    question, answer = values.get("question", "").strip(), values.get("answer", "").strip()
    if not (question and answer):
        raise Dropped(Reason.NOTHING)
    quotes: list[Quote] = []
    for quoted in filter(None, map(str.strip, values.get("quotes", ()))):
        if (quote := locate(quoted, shown, quotes)) is None:
            raise Dropped(Reason.MISQUOTED)
        quotes.append(quote)
    if len({quote.span.episode for quote in quotes}) < KINDS[kind].episodes:
        raise Dropped(Reason.ONE_EPISODE if quotes else Reason.MISQUOTED)
    return question, answer, tuple(dict.fromkeys(quotes))
