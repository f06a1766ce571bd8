"""LoCoMo: long conversations between two people, in dated dialogues, with questions about them."""

import re
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Any

from formats.base import Options, reading
from formats.ids import CaseIds
from formats.records import CaseRecord, Contents, EpisodeRecord, Span
from formats.source import File
from formats.tables.times import parse_time
from mstar_runtime.chat import Message

CREDIT = "LoCoMo, by Maharana, Lee, Tulyakov, Bansal, Barbieri and Fang (ACL 2024). CC BY-NC 4.0."
CATEGORIES = {1: "multi-hop", 2: "temporal", 3: "open-domain", 4: "single-hop", 5: "adversarial"}
_TURN_ID = re.compile(r"D:?(\d+):(\d+)")

Turns = dict[tuple[int, int], Span]


class Locomo:
    def recognises(self, files: Sequence[File]) -> bool:
        return bool(_data_files(files))

    def read(self, files: Sequence[File], options: Options) -> Contents:
        episodes: list[EpisodeRecord] = []
        cases: list[CaseRecord] = []
        lost: list[str] = []
        for file in _data_files(files) or files:
            records = file.json()
            for number, record in enumerate(records if isinstance(records, list) else [records], 1):
                place = f"{file.name}, conversation {number}"
                with reading(place):
                    scope, turns = str(record["sample_id"]), Turns()
                    episodes += _dialogues(scope, record["conversation"], turns)
                    cases += _cases(scope, record["qa"], turns, lost, place)
        kept = [case for case in cases if options.adversarial or case.category != "adversarial"]
        warnings = [f"{len(lost)} evidence ids name no turn, and were dropped: {', '.join(lost[:8])}."] if lost else []
        if len(kept) < len(cases):
            warnings.append(
                f"{len(cases) - len(kept)} adversarial questions (category 5) were left out. An option keeps them."
            )
        return Contents("locomo", tuple(episodes), tuple(kept), "locomo", CREDIT, tuple(warnings))


def _data_files(files: Sequence[File]) -> list[File]:
    candidates = [file for file in files if file.suffix == ".json"][:20]
    return [file for file in candidates if file.mentions("speaker_a") or file.mentions("qa", "evidence", "category")]


def _dialogues(scope: str, conversation: dict[str, Any], turns: Turns) -> Iterator[EpisodeRecord]:
    numbers = sorted(int(key.removeprefix("session_")) for key in conversation if re.fullmatch(r"session_\d+", key))
    for number in numbers:
        text, key = "", f"D{number}"
        for turn in conversation[f"session_{number}"] or ():
            photo = f" [shares a photo: {turn['blip_caption']}]" if turn.get("blip_caption") else ""
            line = " ".join(f"{turn['speaker']}: {turn['text']}{photo}".split())
            if found := _TURN_ID.fullmatch(turn["dia_id"]):
                turns[int(found[1]), int(found[2])] = Span(key, len(text), len(text) + len(line))
            text += line + "\n"
        if text:
            yield EpisodeRecord(scope, key, text.rstrip(), _time(conversation.get(f"session_{number}_date_time")))


def _time(text: str | None) -> datetime | None:
    return parse_time(text, day_first=True) if text else None


def _cases(scope: str, questions: list[Any], turns: Turns, lost: list[str], place: str) -> Iterator[CaseRecord]:
    ids = CaseIds()
    for number, entry in enumerate(questions, 1):
        with reading(f"{place}, question {number}"):
            if (category := CATEGORIES.get(int(entry["category"]))) is None:
                raise ValueError(f"the category must be 1 to 5, not {entry['category']}")
            question = entry["question"].strip()
            answer = "Not mentioned" if category == "adversarial" else str(entry["answer"])
            spans = () if category == "adversarial" else _evidence(entry.get("evidence") or (), turns, lost)
        yield CaseRecord(scope, ids.of(scope, question), (Message("user", question),), answer, (), spans, category)


def _evidence(entries: Sequence[str], turns: Turns, lost: list[str]) -> tuple[Span, ...]:
    spans = []
    for name in (name for entry in entries for name in re.split(r"[;,\s]+", entry) if name):
        found = _TURN_ID.fullmatch(name)
        if span := found and turns.get((int(found[1]), int(found[2]))):
            spans.append(span)
        else:
            lost.append(name)
    return tuple(dict.fromkeys(spans))
