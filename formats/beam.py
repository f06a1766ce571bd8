"""BEAM: very long chats with an assistant, probed for ten memory abilities. Each message is one episode."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from formats.base import Options, chosen_subset, reading
from formats.records import CaseRecord, Contents, Criterion, DataError, EpisodeRecord, Span
from formats.source import File
from formats.tables.readers import files_with, records_of
from formats.tables.times import parse_time
from mstar_runtime.analysis import parse_literal
from mstar_runtime.chat import Message

CREDIT = "BEAM, by Tavakoli, Salemi, Ye, Abdalla, Zamani and Mitchell (arXiv 2510.27246). CC BY-SA 4.0."
_ANSWER_KEYS = ("answer", "ideal_response", "ideal_answer", "ideal_summary", "expected_compliance")
_GENERATOR_MARK = re.compile(r"\s*->->\s*\w*,? ?(?:\d+|N/A)?")


@dataclass(frozen=True)
class _Chat:
    scale: str
    number: str
    place: str
    messages: list[dict[str, Any]]
    questions: dict[str, list[dict[str, Any]]]

    @property
    def scope(self) -> str:
        return f"{self.scale}/{self.number}".strip("/")


class Beam:
    def recognises(self, files: Sequence[File]) -> bool:
        return any(file.path.name == "probing_questions.json" for file in files) or bool(
            files_with(files, "chat", "probing_questions")
        )

    def read(self, files: Sequence[File], options: Options) -> Contents:
        chats = [*_from_folders(files), *_from_tables(files)]
        if not chats:
            raise DataError(
                "No BEAM chat was found. "
                "Give a folder that holds chat.json and probing_questions/, or the Parquet files."
            )
        scale = chosen_subset(options, sorted({chat.scale for chat in chats}), "scale")
        episodes: list[EpisodeRecord] = []
        cases: list[CaseRecord] = []
        for chat in (chat for chat in chats if scale in ("", chat.scale)):
            with reading(chat.place):
                own = list(_episodes(chat))
                episodes += own
                cases += _cases(chat, {episode.id: len(episode.text) for episode in own})
        return Contents("beam", tuple(episodes), tuple(cases), "beam", CREDIT)


def _from_folders(files: Sequence[File]) -> Iterator[_Chat]:
    by_path = {file.path: file for file in files}
    for questions in (file for file in files if file.path.name == "probing_questions.json"):
        folder = questions.path.parent.parent
        shortened = folder / "chat_trunecated.json"  # the authors' spelling
        chat = by_path.get(shortened) or by_path.get(folder / "chat.json")
        if chat is None:
            raise DataError(f"{folder} has questions, but no chat.json.")
        with reading(chat.name):
            messages = [
                {"time_anchor": batch.get("time_anchor"), **message}
                for batch in chat.json()
                for turn in batch["turns"]
                for message in turn
            ]
        yield _Chat(folder.parent.name, folder.name, str(folder), messages, questions.json())


def _from_tables(files: Sequence[File]) -> Iterator[_Chat]:
    for file in files_with(files, "chat", "probing_questions"):
        for index, (place, row) in enumerate(records_of(file), 1):
            with reading(place):
                try:
                    questions = parse_literal(row["probing_questions"])
                except (SyntaxError, MemoryError):
                    raise ValueError("its probing_questions cannot be read") from None
                messages = [message for batch in row["chat"] for message in batch]
            yield _Chat(
                file.path.stem.partition("-")[0], str(row.get("conversation_id") or index), place, messages, questions
            )


def _episodes(chat: _Chat) -> Iterator[EpisodeRecord]:
    """Yield an episode for each message. The date stands on one message of each batch, and holds until the next."""
    time, seen = None, set[str]()
    for message in chat.messages:
        time = parse_time(message["time_anchor"], day_first=False) if message.get("time_anchor") else time
        key = str(message["id"])
        key = f"{key}.{len(seen)}" if key in seen else key
        seen.add(key)
        yield EpisodeRecord(
            chat.scope, key, f"{message['role']}: {_GENERATOR_MARK.sub('', message['content']).strip()}", time
        )


def _cases(chat: _Chat, lengths: dict[str, int]) -> Iterator[CaseRecord]:
    for ability, entries in chat.questions.items():
        for number, entry in enumerate(entries, 1):
            answer = next((entry[key] for key in _ANSWER_KEYS if entry.get(key)), "")
            if not (rubric := tuple(Criterion(str(nugget)) for nugget in entry["rubric"])):
                raise ValueError(f"question {number} of {ability} has no rubric")
            sources = dict.fromkeys(_ids(entry.get("source_chat_ids")))
            evidence = tuple(Span(key, 0, lengths[key]) for key in sources if key in lengths)
            yield CaseRecord(
                chat.scope,
                f"{ability}-{number}",
                (Message("user", entry["question"]),),
                str(answer),
                rubric,
                evidence,
                ability,
            )


def _ids(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _ids(each)
    elif value is not None:
        yield str(value)
