"""General retrieval techniques, each with the symptom that calls for it. None knows anything of any dataset."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from evolution.reflectors.rules.symptoms import Symptoms
from mstar_runtime.analysis import vector_stores
from programs.catalogue import builtin_sources
from programs.patching import apply_patch
from programs.stages import constant

_VAGUE_TIME = re.compile(r"\b((few|couple|couple of|several|some) \w+|a while) (ago|back)\b", re.IGNORECASE)
_RELATIVE_DAY = re.compile("yesterday|last | ago")
SHORT_ANSWERS = "Answer in as few words as you can, using the words of the text. Do not explain."


@dataclass(frozen=True)
class Idea:
    title: str
    diagnosis: str
    patch: str
    weight: float  # the failures that it addresses, discounted where it is a long shot


Remedy = Callable[[str, Symptoms], Idea | None]


@cache
def _patch(name: str) -> str:
    return (Path(__file__).parent / "patches" / f"{name}.txt").read_text(encoding="utf-8")


def _setting(source: str, name: str, value: object) -> str:
    old = next((line for line in source.split("\n") if line.startswith(f"{name} = ")), name)
    written = f'"{value}"' if isinstance(value, str) else value
    return f"<<<<<<< SEARCH\n{old}\n=======\n{name} = {written}\n>>>>>>> REPLACE\n"


def _number(source: str, name: str) -> int:
    value = constant(source, name)
    return value if isinstance(value, int) else 0


def index_the_text(source: str, found: Symptoms) -> Idea | None:
    if vector_stores(source) or "toolkit.index" in source or not found.unfound:
        return None
    blind = " It returns the same text whatever is asked." if found.same_context else ""
    diagnosis = (
        f"In {found.of(found.unfound)} the evidence never reached the agent, and this memory has no semantic "
        f"index.{blind}"
    )
    indexed = apply_patch(builtin_sources()["vector-search"], _patch("lines"))
    return Idea("Index the episodes' own lines", diagnosis, indexed, len(found.unfound))


def split_at_lines(source: str, found: Symptoms) -> Idea | None:
    if not found.has_lines or "splitlines" in source or not found.failures:
        return None
    diagnosis = (
        f"In {found.of(found.unfound)} the evidence was not retrieved, and in {len(found.misread)} it was shown but "
        "misread. Chunks of fixed length cut through lines and mix topics, which blurs both the search and the reading."
    )
    return Idea(
        "Store one passage for each line", diagnosis, _patch("lines"), len(found.unfound) + len(found.misread) / 2
    )


def date_passages(source: str, found: Symptoms) -> Idea | None:
    if not (found.dated and found.timeless) or "episode.time" in source:
        return None
    diagnosis = (
        f"{found.of(found.timeless)} ask when something happened. Episodes are dated, but the program stores no date."
    )
    return Idea("Put the date on each passage", diagnosis, _patch("dates"), 1.5 * len(found.timeless))


def resolve_dates(source: str, found: Symptoms) -> Idea | None:
    relative = [e for e in found.timeless if any(_RELATIVE_DAY.search(x.text.lower()) for x in e.evidence)]
    if not relative or "RELATIVE_DAYS" in source:
        return None
    diagnosis = (
        f"In {found.of(relative)} the evidence dates an event only relative to its episode, as with 'yesterday'."
    )
    return Idea("Turn relative dates into real ones", diagnosis, _patch("relative_dates"), len(relative))


def add_keywords(source: str, found: Symptoms) -> Idea | None:
    if not found.shares_words or "fts5" in source:
        return None
    diagnosis = (
        f"In {found.of(found.shares_words)} the search missed evidence that shares a word with the question. "
        "Embeddings blur names and rare terms."
    )
    return Idea("Fuse keyword search with the embeddings", diagnosis, _patch("keywords"), len(found.shares_words))


def retrieve_more(source: str, found: Symptoms) -> Idea | None:
    count = _number(source, "TOP_K")
    more = min(2 * count, int(0.95 * count * found.room / max(found.context_chars, 1)))
    if not found.unfound or more < count + 2:
        return None
    diagnosis = (
        f"In {found.of(found.unfound)} the evidence was not retrieved, while a context averages "
        f"{found.context_chars:,} of {found.room:,} characters."
    )
    patch = _setting(source, "TOP_K", more)
    return Idea(f"Retrieve {more} passages, not {count}", diagnosis, patch, 0.6 * len(found.unfound))


def retrieve_fewer(source: str, found: Symptoms) -> Idea | None:
    count = _number(source, "TOP_K")
    if count < 3 or len(found.misread) + len(found.cut) <= len(found.unfound):
        return None
    diagnosis = (
        f"In {found.of(found.misread)} the evidence was shown, among {count} passages, and the answer was "
        "still wrong. Fewer may distract less."
    )
    fewer = max(2, count * 3 // 5)
    patch = _setting(source, "TOP_K", fewer)
    return Idea(f"Retrieve {fewer} passages, not {count}", diagnosis, patch, 0.4 * len(found.misread))


def pack_whole_passages(source: str, found: Symptoms) -> Idea | None:
    if not found.cut or "READ_CHARS" in source:
        return None
    diagnosis = f"In {found.of(found.cut)} `read` returned more than the agent is shown, and the end was cut."
    return Idea("Fit whole passages into the limit", diagnosis, _patch("packing"), 1.5 * len(found.cut))


def follow_with_reply(source: str, found: Symptoms) -> Idea | None:
    if not found.unfound or "splitlines" not in source or "with_next" in source:
        return None
    diagnosis = (
        f"In {found.of(found.unfound)} the evidence was not retrieved. "
        "A line that matches a question is often answered by the next."
    )
    return Idea("Follow each top match with its next line", diagnosis, _patch("neighbours"), 0.45 * len(found.unfound))


def newest_first(source: str, found: Symptoms) -> Idea | None:
    if not found.stale or "reverse=True" in source:
        return None
    diagnosis = (
        f"{found.of(found.stale)} ask how things stand now, and were answered wrongly from a context in no time order."
    )
    return Idea("Show the newest first when asked about now", diagnosis, _patch("recency"), 1.2 * len(found.stale))


def smaller_chunks(source: str, found: Symptoms) -> Idea | None:
    size, count = _number(source, "CHUNK_CHARS"), _number(source, "TOP_K")
    if size < 300 or not found.unfound or "splitlines" in source:
        return None
    diagnosis = (
        f"In {found.of(found.unfound)} the evidence was not retrieved. "
        f"A chunk of {size} characters can hold several topics."
    )
    patch = _setting(source, "CHUNK_CHARS", size // 2) + _setting(source, "TOP_K", 2 * count)
    return Idea("Halve the chunks and retrieve twice as many", diagnosis, patch, 0.3 * len(found.unfound))


def ask_for_brevity(source: str, found: Symptoms) -> Idea | None:
    if not (found.wordy and found.may_shorten) or SHORT_ANSWERS in source:
        return None
    diagnosis = f"In {found.of(found.wordy)} the answer is more than twice as long as the expected one."
    patch = _setting(source, "INSTRUCTION_RESPONSE", SHORT_ANSWERS)
    return Idea("Ask for shorter answers", diagnosis, patch, 0.8 * len(found.wordy))


def show_few_passages(source: str, found: Symptoms) -> Idea | None:
    if not found.misread or "TOP_K" in source:
        return None
    diagnosis = (
        f"In {found.of(found.misread)} the evidence was shown, in a context that averages {found.context_chars:,} "
        "characters, and the answer was still wrong. Fewer passages may distract less."
    )
    weight = len(found.misread) * (2 if found.small_agent else 0.4)
    return Idea("Show only the three best passages", diagnosis, _patch("few_passages"), weight)


def signal_of_reranker(source: str, found: Symptoms) -> Idea | None:
    if not found.unfound or "toolkit.rerank" in source:
        return None
    diagnosis = (
        f"In {found.of(found.unfound)} the evidence was not retrieved. A cross-encoder reads the question and a "
        "passage together, which no other signal does. It makes each read slower."
    )
    return Idea("Add a cross-encoder's score as a signal", diagnosis, _patch("reranker"), 0.5 * len(found.unfound))


def signal_of_recency(source: str, found: Symptoms) -> Idea | None:
    if not (found.dated and found.about_now) or "ASKS_NOW" in source:
        return None
    diagnosis = f"{found.of(found.about_now)} ask how things stand now, and no signal favours a recent passage."
    title = "Favour recent passages when asked about now"
    return Idea(title, diagnosis, _patch("recent_signal"), len(found.about_now))


def date_vague_times(source: str, found: Symptoms) -> Idea | None:
    vague = [e for e in found.timeless if any(map(_VAGUE_TIME.search, [e.answer, *(x.text for x in e.evidence)]))]
    if not (found.dated and vague) or "VAGUE" in source:
        return None
    diagnosis = f"In {found.of(vague)} an event is dated only by a phrase such as 'a few days ago'."
    return Idea("Give 'a few days ago' its date", diagnosis, _patch("vague_times"), 3 * len(vague))


REMEDIES: tuple[Remedy, ...] = (
    *(show_few_passages, signal_of_reranker, signal_of_recency, date_vague_times),  # for hybrid-search
    *(index_the_text, split_at_lines, date_passages, resolve_dates, add_keywords, retrieve_more, retrieve_fewer),
    *(pack_whole_passages, follow_with_reply, newest_first, smaller_chunks, ask_for_brevity),
)
