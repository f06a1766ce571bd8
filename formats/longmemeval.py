"""LongMemEval: each question has a history of dated chats of its own."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

from formats.base import Options, chosen_subset, reading
from formats.ids import fingerprint
from formats.logs.files import records_in
from formats.records import CaseRecord, Contents, EpisodeRecord, Span
from formats.source import File
from formats.tables.times import parse_time
from mstar_runtime.chat import Message
from mstar_runtime.text import clean, counted

CREDIT = "LongMemEval, by Wu, Wang, Yu, Zhang, Chang and Yu (ICLR 2025). MIT."
SIZES = ("s", "oracle", "m")
ABSTENTION = "_abs"  # how the id of a question ends that the history cannot answer
ABSTAINS = "abstention"  # the key in such a case's `extra`
RULES = {  # each type of question, and the rule by which it is judged
    "single-session-user": "fact",
    "single-session-assistant": "fact",
    "multi-session": "fact",
    "temporal-reasoning": "time",
    "knowledge-update": "update",
    "single-session-preference": "preference",
}


class LongMemEval:
    def recognises(self, files: Sequence[File]) -> bool:
        return bool(_data_files(files))

    def read(self, files: Sequence[File], options: Options) -> Contents:
        given = _data_files(files) or list(files)
        sizes = [size for size in SIZES if any(_size(file) == size for file in given)]
        size = chosen_subset(options, sizes, "size") or next(iter(sizes), "")
        episodes: list[EpisodeRecord] = []
        cases = []
        for place, record in records_in(file for file in given if _size(file) in (size, "")):
            with reading(place):
                chats, case = _question(record)
            episodes += chats
            cases.append(case)
        warnings = []
        if len(sizes) > 1 and not options.subset:
            warnings.append(f"The sizes ask the same questions, so only {size} was read.")
        if late := sum(case.time is None for case in cases):
            have = counted(late, "question has", "questions have")
            warnings.append(f"{have} a chat dated no earlier than the question. It is in their history, as published.")
        return Contents("longmemeval", tuple(episodes), tuple(cases), "longmemeval", CREDIT, tuple(warnings))


def _data_files(files: Sequence[File]) -> list[File]:
    candidates = [file for file in files if file.suffix in (".json", ".jsonl", "")]
    keys = ("haystack_sessions", "haystack_session_ids", "haystack_dates")
    return [file for file in candidates[:600] if any(map(file.mentions, keys))]


def _size(file: File) -> str:
    return next((size for size in SIZES if size in file.path.stem.lower().split("_")[1:2]), "")


def _question(record: Any) -> tuple[list[EpisodeRecord], CaseRecord]:
    """Return a question's chats and its case. The publisher's ids give answers away, so the memory gets others."""
    key, kind = str(record["question_id"]), record["question_type"]
    if kind not in RULES:
        raise ValueError(f"the question_type must be one of {', '.join(RULES)}, not {str(kind)[:40]!r}")
    if len(record["haystack_dates"]) != len(record["haystack_sessions"]):
        raise ValueError("haystack_dates and haystack_sessions have different lengths")
    scope, asked = f"user-{fingerprint(key)[:8]}", _time(record["question_date"])
    dated = sorted(
        zip(map(_time, record["haystack_dates"]), record["haystack_sessions"], strict=True), key=lambda pair: pair[0]
    )
    episodes, evidence = list[EpisodeRecord](), list[Span]()
    for time, turns in (pair for pair in dated if pair[1]):
        name, lines, start = f"C{len(episodes) + 1}", [], 0
        for turn in turns:
            line = clean(f"{turn['role']}: {turn['content'].strip()}")
            lines.append(line)
            if turn.get("has_answer"):
                evidence.append(Span(name, start, start + len(line)))
            start += len(line) + 1
        episodes.append(EpisodeRecord(scope, name, "\n".join(lines), time))
    return episodes, CaseRecord(
        scope,
        key,
        (Message("system", f"Today is {asked:%A, %Y-%m-%d, %H:%M}."), Message("user", record["question"].strip())),
        str(record["answer"]),
        evidence=() if key.endswith(ABSTENTION) else tuple(evidence),
        category=kind,
        extra={ABSTAINS: True} if key.endswith(ABSTENTION) else {},
        time=asked if all(time < asked for time, _ in dated) else None,  # a time would hide the later chats
        sealed=int(fingerprint(key.removesuffix(ABSTENTION)), 16) % 3 == 0,  # as its answerable form, and in every size
    )


def _time(text: str) -> datetime:
    """Parse a time such as 2023/05/28 (Sun) 19:47."""
    day, _, rest = text.partition(" (")
    return parse_time(day.replace("/", "-") + rest.partition(")")[2], day_first=False)
