"""Builds episodes and cases from the rows of tables."""

import unicodedata
from collections import ChainMap, Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from datetime import datetime

from formats.base import reading
from formats.ids import CaseIds
from formats.records import DEFAULT_SCOPE, TOOL_CALLS, CaseRecord, DataError, EpisodeRecord, Span, Unclear
from formats.tables import cells
from formats.tables.assertions import expected_by
from formats.tables.cells import answers_of
from formats.tables.columns import loose
from formats.tables.rows import Row, listed
from formats.tables.times import Spelling, read_time
from formats.tables.tool_columns import tool_use_of
from mstar_runtime.chat import Message
from mstar_runtime.masking import forms_of
from mstar_runtime.text import counted

_OPEN_SPLITS = ("train", "training", "dev", "val", "valid", "validation", "static", "open", "practice")
_SPLITS = {"": None, "test": True, "sealed": True, "holdout": True} | dict.fromkeys(_OPEN_SPLITS, False)


class Builder:
    def __init__(
        self,
        spelling: Spelling,
        documents: list[EpisodeRecord],
        outcomes: dict[str, str | None],
        held: Mapping[str, dict[str, str]],
    ) -> None:
        self._outcomes, self._held = outcomes, held
        self.episodes = list(documents)
        self.cases: list[CaseRecord] = []
        self._spelling = spelling
        self._texts = defaultdict[str, dict[str, str]](dict)
        self._places: dict[tuple[str, str, str], str] = {}
        self._ids = CaseIds()
        self._unnamed = Counter(each.scope for each in documents if each.id[:1] == "#" and each.id[1:].isdecimal())
        self._blank: list[str] = []
        self._unfinished: list[str] = []
        self._lost: list[str] = []
        self._listed: list[str] = []
        self._toolless: list[str] = []
        for document in documents:
            self._texts[document.scope][document.id] = document.text

    def add_episode(self, row: Row) -> EpisodeRecord | None:
        with reading(row.place):
            if not (text := self._episode_text(row)):
                return None
            scope = row["scope"] or DEFAULT_SCOPE
            self._unnamed[scope] += not row["id"]
            key = self._claim("episode", scope, row["id"] or f"#{self._unnamed[scope]}", row)
            time, offset = self._time(row)
            is_case = row.expects or "question" in row.cells  # its metadata may then give the answer away
            metadata = {} if is_case else cells.metadata_of(row.cells.get("metadata"))
            outcome = self._outcomes[row["outcome"]]
            self.episodes.append(EpisodeRecord(scope, key, text, time, outcome, offset, metadata=metadata))
        self._texts[scope][key] = text
        return self.episodes[-1]

    def add_case(self, row: Row, own: EpisodeRecord | None) -> None:
        """Add the row's case, if it has one. A row that has both text and a question is its own evidence."""
        with reading(row.place):
            if not (messages := self._case_messages(row)):
                if row["answer"] and not own:
                    self._unfinished.append(f"{row.place}: it has an answer, but no question.")
                if not own:
                    self._blank.append(row.place)
                return
            rubric = cells.rubric_of(row.cells.get("rubric"))
            answers = answers_of(row.cells.get("answer"), plural=row.plural)
            if any(row.assertions) and "answer" in row.cells:
                answers, criteria = expected_by(row.assertions)
                rubric += criteria
            tool_use = tool_use_of(row.cells)
            if not (answers or rubric or TOOL_CALLS in tool_use):
                self._unfinished.append(f"{row.place}: the question has neither an answer nor a rubric.")
                return
            if (split := row["split"].lower()) not in _SPLITS:
                raise ValueError(f"the split must be test, train or practice, not {split[:40]!r}")
            scope = row["scope"] or self._only_scope()
            question = next(message.content for message in reversed(messages) if message.role == "user")
            key = self._claim("case", scope, row["id"] or self._ids.of(scope, question), row)
            evidence = self._evidence(row, scope) or ((Span(own.id, 0, len(own.text)),) if own else ())
            time, offset = (None, None) if own else self._time(row)
            about = (row["category"], time, _SPLITS[split], tool_use)
        case = CaseRecord(
            scope, key, messages, "", rubric, evidence, *about, practice=split == "practice", utc_offset=offset
        )
        self.cases.append(case.accepting(answers))
        if tool_use.keys() == {TOOL_CALLS}:
            self._toolless.append(row.place)
        if len(set(answers)) > 1 and not (row.plural or row.assertions):
            self._listed.append(row.place)

    def refuse_unfinished(self) -> None:
        if self._unfinished:
            first, *others = self._unfinished
            more = f" {counted(len(others), 'more row is', 'more rows are')} unfinished." if others else ""
            raise DataError(first + more)

    def warnings(self) -> Iterator[str]:
        spellings = defaultdict[str, list[str]](list)
        for scope in sorted({*self._held, *self._texts, *(case.scope for case in self.cases)}):
            spellings[loose(scope)].append(scope)
        if alike := next((names for names in spellings.values() if len(names) > 1), None):
            yield f"The scopes {alike[0]!r} and {alike[1]!r} are spelt almost alike, but have separate memories."
        if self._blank:
            passed = counted(len(self._blank), "row was", "rows were")
            yield f"{passed} passed over, with neither text nor a question. The first: {self._blank[0]}."
        if self._listed:
            yield (
                f"Where an answer is a list, any one item counts as right. The first: {self._listed[0]}. "
                "If all items are needed, write them as one text."
            )
        if self._toolless:
            yield (
                f"{counted(len(self._toolless), 'case expects', 'cases expect')} a call, with no tools on offer. "
                f"The first: {self._toolless[0]}. Add a column of tools, unless your own endpoint supplies them."
            )
        if self._lost:
            one, many = "piece of evidence does not exist, and was", "pieces of evidence do not exist, and were"
            yield f"{counted(len(self._lost), one, many)} dropped. The first: {self._lost[0]}."

    def _episode_text(self, row: Row) -> str:
        if text := row["text"]:
            return f"{row['speaker']}: {text}" if row["speaker"] else text
        if "messages" not in row.cells or row.expects:
            return ""
        return cells.transcript_of(row.cells["messages"])

    def _case_messages(self, row: Row) -> tuple[Message, ...]:
        asks = "messages" in row.cells and row.expects
        messages = cells.messages_of(row.cells["messages"]) if asks else ()
        messages += (Message("user", row["question"]),) if row["question"] else ()
        if messages and (messages[-1].role not in ("user", "tool") or all(each.role != "user" for each in messages)):
            raise ValueError("a case's messages must end with the user's, or with the result of a call made after it")
        return messages

    def _only_scope(self) -> str:
        scopes = self._texts or self._held
        if len(scopes) > 1 and DEFAULT_SCOPE not in scopes:
            raise ValueError(f"the question names no scope, and the episodes have several ({listed(list(scopes))})")
        return DEFAULT_SCOPE if DEFAULT_SCOPE in scopes else next(iter(scopes), DEFAULT_SCOPE)

    def _claim(self, kind: str, scope: str, key: str, row: Row) -> str:
        if (first := self._places.setdefault((kind, scope, key), row.place)) != row.place:
            cause = f"{row.place}: the id {key[:60]} is taken by {first}."
            raise Unclear(cause, "Give each its own, or map no column to id", "column", "id=")
        return key

    def _time(self, row: Row) -> tuple[datetime | None, int | None]:
        return (None, None) if (time := row.time) is None else read_time(time, self._spelling)

    def _evidence(self, row: Row, scope: str) -> tuple[Span, ...]:
        texts, spans = ChainMap(self._texts.get(scope, {}), self._held.get(scope, {})), []
        for key, quote in cells.evidence_of(row.cells.get("evidence"), texts.keys()):
            if key in texts and quote not in texts[key]:  # the dataset's own text may be masked
                quote = next((form for form in forms_of(quote) if form in texts[key]), quote)
            if key not in texts or (start := texts[key].find(quote)) < 0:
                self._lost.append(f"{row.place} ({'the quote from ' if key in texts else ''}{key[:60]})")
            else:
                spans.append(Span(key, start, start + len(quote or texts[key])))
        return tuple(spans)


def with_categories_alike(cases: list[CaseRecord]) -> tuple[CaseRecord, ...]:
    """Give categories that differ only in case, width or a full stop their most common spelling."""
    counts = Counter(case.category for case in cases)
    plain = {name: unicodedata.normalize("NFKC", name).casefold().rstrip(".") for name in counts}
    usual = {plain[name]: name for name in sorted(counts, key=lambda name: (counts[name], name == plain[name], name))}
    return tuple(replace(case, category=usual[plain[case.category]]) for case in cases)
