"""Reads the native format: tables in which a row with text is an episode and a row with a question is a case."""

import unicodedata
from collections import ChainMap, Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import PurePosixPath
from typing import Any

from formats.base import Options, reading
from formats.documents import DOCUMENT_SUFFIXES, Document, describes_data, placed
from formats.ids import CaseIds
from formats.records import DEFAULT_SCOPE, TOOL_CALLS, CaseRecord, Contents, DataError, EpisodeRecord, Span, Unclear
from formats.source import File
from formats.tables import cells
from formats.tables.assertions import expected_by, is_assertion, is_assertion_column
from formats.tables.cells import answers_of
from formats.tables.columns import FIELDS, choices_in, columns_of, is_filled, known_headers, loose
from formats.tables.number_formats import for_field
from formats.tables.outcomes import outcomes_of
from formats.tables.readers import SUFFIXES, tables_in
from formats.tables.table import Table
from formats.tables.times import Spelling, is_time_of_day, read_time, spelling_of
from formats.tables.tool_columns import awaits_reply, tool_use_of, with_answer_as_calls
from formats.tables.unknown_logs import refuse_unknown_log
from mstar_runtime.chat import Message
from mstar_runtime.masking import forms_of
from mstar_runtime.text import counted

_OPEN_SPLITS = ("train", "training", "dev", "val", "valid", "validation", "static", "open", "practice")
_SPLITS = {"": None, "test": True, "sealed": True, "holdout": True} | dict.fromkeys(_OPEN_SPLITS, False)
_CONTENT = {"text", "messages", "question"}
# What belongs to an episode or a case that is merged over several rows, and so counts in the first alone.
_MERGED_WITH = {
    "text": {"text", "time", "date"},
    "messages": {"messages", "time", "date"},
    "question": {"question", "answer", "rubric", "tool_calls"},
}
_SHEET_ERRORS = {"#N/A", "#REF!", "#VALUE!", "#DIV/0!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!", "#CALC!", "#ERROR!"}


@dataclass(frozen=True, slots=True)
class _Row:
    place: str
    cells: dict[str, Any]
    plural: bool = False  # whether the answer's header is plural
    assertions: tuple[str, ...] = ()  # promptfoo's, which then stand for the answer

    def __getitem__(self, field: str) -> str:
        text = cells.text_of(self.cells.get(field))
        return text.replace("\N{NO-BREAK SPACE}", " ") if field in ("scope", "category") else text

    @property
    def expects(self) -> bool:
        """Tell whether the row's messages are a case's, and not an episode's."""
        calls = TOOL_CALLS in self.cells and ("question" in self.cells or awaits_reply(self.cells.get("messages")))
        return calls or bool(self.cells.keys() & {"answer", "rubric"})

    @property
    def time(self) -> Any:
        """Return the row's time. A time of day is joined to its date."""
        time, date = self.cells.get("time"), self.cells.get("date")
        if date is not None and is_time_of_day(clock := cells.text_of(time)):
            return f"{cells.text_of(date)} {clock}"
        return next((cell for cell in (time, date) if cell is not None and cells.text_of(cell)), None)


class Native:
    def recognises(self, files: Sequence[File]) -> bool:
        return any(file.suffix in (*SUFFIXES, *DOCUMENT_SUFFIXES, "") for file in files)

    def read(self, files: Sequence[File], options: Options) -> Contents:
        return self.read_sorted(*sort_files(files, options), options)

    def read_sorted(
        self,
        tables: list[Table],
        documents: list[File],
        others: list[File],
        options: Options,
        known: Sequence[EpisodeRecord] = (),
    ) -> Contents:
        """Read what `sort_files` returned. `known` are the episodes of other files, which cases may name."""
        _check_stated(tables, options)
        warnings = []
        if others:
            passed = counted(len(others), "file of another kind was", "files of other kinds were")
            warnings.append(f"{passed} passed over{', such as' if others[1:] else ':'} {others[0].name}.")
        rows = list(_rows(tables, options, warnings, needed=not known and all(map(describes_data, documents))))
        warnings += _sheet_errors(rows)
        spelling = spelling_of([(row.place, row.time) for row in rows], options.dates, options.zones)
        read = _documents_to_read(documents, tables, rows, has_logs=bool(known)) if documents else []
        warnings += _documents_left_out(documents, read)
        given = [*known, *filter(None, (document.episode() for document in read))]
        builder = _Builder(spelling, given, outcomes_of(row["outcome"] for row in rows), options.held)
        own = [builder.add_episode(row) for row in rows]
        for row, episode in zip(rows, own, strict=True):
            builder.add_case(row, episode)
        builder.refuse_unfinished()
        cases = _with_categories_alike(builder.cases)
        scorer = "rubric" if any(case.rubric and not case.answer for case in builder.cases) else Contents.scorer
        warnings += builder.warnings()
        columns = {header: fields for table in tables for header, fields in choices_in(table, options.columns).items()}
        return Contents("native", tuple(builder.episodes), cases, scorer, warnings=tuple(warnings), columns=columns)


def sort_files(files: Sequence[File], options: Options) -> tuple[list[Table], list[File], list[File]]:
    """Divide files into tables, documents and the rest."""
    tables, documents, others = [], [], []
    for file in files:
        if file.suffix in SUFFIXES or (len(files) <= 2 and _is_table(file, options)):
            tables += [replace(table, remembered=options.remembered) for table in tables_in(file, options)]
        elif file.suffix in DOCUMENT_SUFFIXES:
            documents.append(file)
        else:
            others.append(file)
    return tables, documents, others


def _documents_to_read(files: list[File], tables: list[Table], rows: list[_Row], *, has_logs: bool) -> list[Document]:
    """Choose the documents that are episodes. Beside other episodes, a case must cite one or its folder be a scope."""
    scopes = {row["scope"] for row in rows}
    documents = placed(files, scopes)
    if not (rows or has_logs):
        return documents
    has_episodes = has_logs or any(row["text"] or ("messages" in row.cells and not row.expects) for row in rows)
    cited = "\n".join(row["evidence"] for row in rows)
    folders = {PurePosixPath(table.name).parent for table in tables}

    def belongs(document: Document) -> bool:
        beside = not folders or document.file.path.parent in folders
        if document.id in cited:
            return True
        if beside and describes_data(document.file):
            return False
        if has_episodes:
            return document.is_filed and not beside
        return document.scope in scopes or "" in scopes

    return list(filter(belongs, documents))


def _documents_left_out(files: list[File], read: list[Document]) -> Iterator[str]:
    taken = {document.file for document in read}
    if names := [file.name for file in files if file not in taken]:
        yield (
            f"{counted(len(names), 'document beside the data was', 'documents beside the data were')} left out: "
            f"{', '.join(names[:10])}{', …' if names[10:] else '.'} To make episodes of documents, append them alone."
        )


def _is_table(file: File, options: Options) -> bool:
    """Tell whether a file with no table's suffix holds one. Excel saves tab-separated text as .txt."""
    if file.suffix != ".txt":
        return file.suffix not in DOCUMENT_SUFFIXES
    first = file.start().lstrip().partition("\n")[0]
    return first.startswith('{"') or any(known_headers(first.split(mark), options.columns) > 1 for mark in "\t,;")


def _check_stated(tables: list[Table], options: Options) -> None:
    headers = [header for table in tables for header in table.headers]
    for key, header in options.columns.items():
        if key.rpartition(":")[2] not in FIELDS:
            raise DataError(f"There is no field {key!r}. The fields are: {', '.join(FIELDS)}.")
        if header and loose(header) not in map(loose, headers):
            raise DataError(f"There is no column {header!r}. The columns are: {_listed(headers)}.")
    names = [table.name for table in tables if table.header_row]
    for name in options.header_rows:
        if not (name in names if name else names):
            which = f"no table {name!r}" if name else "no table"
            raise DataError(f"There is {which} with a header row. Those that have one: {_listed(names)}.")


def _rows(tables: list[Table], options: Options, warnings: list[str], *, needed: bool) -> Iterator[_Row]:
    mappings = [columns_of(table, options.columns) for table in tables]
    usable = [bool(mapping.keys() & _CONTENT) for mapping in mappings]
    left_out = defaultdict[str, list[str]](list)
    for table, mapping, use in zip(tables, mappings, usable, strict=True):
        if table.rows and not table.hidden:
            refuse_unknown_log(table, mapping, options.columns)
        problem = (
            f"{table.name} has no column for an episode's text or a case's question (it has: {_listed(table.headers)})"
        )
        if table.hidden:
            warnings.append(f"{table.name} is hidden, and was passed over. Unhide it to load it.")
        elif not table.rows:
            warnings.append(f"{table.name} has no rows.")
        elif use:
            rows = list(_mapped(table, mapping))
            warnings += [*table.warnings, *_mapped_twice(table, mapping), *_without_scope(rows)]
            used = {header for headers in mapping.values() for header in headers}
            if unused := [header for header in table.headers if header not in used]:
                note = f"{counted(len(unused), 'column was', 'columns were')} left out: {_listed(unused)}"
                left_out[note].append(table.name)
            yield from rows
        elif any(usable) or not needed:
            warnings.append(f"{problem}, and was passed over.")
        else:
            cause = " ".join([f"{problem}.", *table.warnings])
            raise Unclear(cause, "Choose the column that holds the text", "column", "text=NAME")
    for columns, names in list(left_out.items())[:20]:
        others = f" and {counted(len(names) - 1, 'more table')}" if names[1:] else ""
        warnings.append(f"{names[0]}{others}: {columns}.")


def _without_scope(rows: list[_Row]) -> Iterator[str]:
    if not any(row["scope"] for row in rows):
        return
    if bare := [row for row in rows if row.cells.keys() & _CONTENT and not row["scope"]]:
        yield (
            f"{counted(len(bare), 'row names', 'rows name')} no scope, while others do. The first: {bare[0].place}. "
            f"An episode without one goes to the scope {DEFAULT_SCOPE!r}."
        )


def _sheet_errors(rows: list[_Row]) -> Iterator[str]:
    found = [
        (row, field)
        for row in rows
        for field, cell in row.cells.items()
        if isinstance(cell, str) and cell.strip() in _SHEET_ERRORS
    ]
    if found:
        row, field = found[0]
        yield (
            f"{counted(len(found), 'cell holds', 'cells hold')} a spreadsheet's error, which was read as text. "
            f"The first: {row.place}, where the {field} is {row[field]}."
        )


def _mapped_twice(table: Table, mapping: dict[str, list[str]]) -> Iterator[str]:
    for header in dict.fromkeys(headers[0] for headers in mapping.values()):
        if len(fields := [field for field, headers in mapping.items() if headers[0] == header]) > 1:
            yield f"{table.name}: the column {header!r} is mapped more than once, to {' and '.join(fields)}."


def _mapped(table: Table, mapping: dict[str, list[str]]) -> Iterator[_Row]:
    pairs = [(field, header) for field, headers in mapping.items() for header in reversed(headers)]
    plurals = {header for header in mapping.get("answer", ()) if loose(header).endswith("s")}
    other_plurals = plurals - set(mapping.get("answer", ())[:1])
    assertions = list(filter(is_assertion_column, mapping.get("answer", ())))
    for number, row in table.rows:
        used = {field: header for field, header in pairs if is_filled(row.get(header))}
        if table.carried:
            carried = {field for field, header in used.items() if (number, header) in table.carried}
            repeats = carried & {"id"}.union(*(_MERGED_WITH[field] for field in carried & _CONTENT))
            used = {field: header for field, header in used.items() if field not in repeats}
        if used.get("answer") in other_plurals and ("rubric" in used or "question" not in used):
            del used["answer"]
        if binary := next((header for header in used.values() if isinstance(row[header], bytes)), None):
            raise DataError(f"{table.place(number)}: the column {binary!r} holds bytes, and not text. Save it as text.")
        if used or any(map(is_filled, row.values())):
            filled = {field: for_field(field, row[header]) for field, header in used.items()}
            asserted = tuple(cells.text_of(row.get(header)) for header in assertions)
            if not assertions and is_assertion(filled.get("answer")):
                asserted = (cells.text_of(filled["answer"]),)
            yield _Row(table.place(number), with_answer_as_calls(filled), used.get("answer") in plurals, asserted)


def _with_categories_alike(cases: list[CaseRecord]) -> tuple[CaseRecord, ...]:
    """Give categories that differ only in case, width or a full stop their most common spelling."""
    counts = Counter(case.category for case in cases)
    plain = {name: unicodedata.normalize("NFKC", name).casefold().rstrip(".") for name in counts}
    usual = {plain[name]: name for name in sorted(counts, key=lambda name: (counts[name], name == plain[name], name))}
    return tuple(replace(case, category=usual[plain[case.category]]) for case in cases)


def _listed(headers: Sequence[str]) -> str:
    return ", ".join(header[:40] for header in list(dict.fromkeys(headers))[:30]) or "none"


class _Builder:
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

    def add_episode(self, row: _Row) -> EpisodeRecord | None:
        with reading(row.place):
            if not (text := self._episode_text(row)):
                return None
            scope = row["scope"] or DEFAULT_SCOPE
            self._unnamed[scope] += not row["id"]
            key = self._claim("episode", scope, row["id"] or f"#{self._unnamed[scope]}", row)
            time, offset = self._time(row)
            self.episodes.append(EpisodeRecord(scope, key, text, time, self._outcomes[row["outcome"]], offset))
        self._texts[scope][key] = text
        return self.episodes[-1]

    def add_case(self, row: _Row, own: EpisodeRecord | None) -> None:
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

    def _episode_text(self, row: _Row) -> str:
        if text := row["text"]:
            return f"{row['speaker']}: {text}" if row["speaker"] else text
        if "messages" not in row.cells or row.expects:
            return ""
        return cells.transcript_of(row.cells["messages"])

    def _case_messages(self, row: _Row) -> tuple[Message, ...]:
        asks = "messages" in row.cells and row.expects
        messages = cells.messages_of(row.cells["messages"]) if asks else ()
        messages += (Message("user", row["question"]),) if row["question"] else ()
        if messages and (messages[-1].role not in ("user", "tool") or all(each.role != "user" for each in messages)):
            raise ValueError("a case's messages must end with the user's, or with the result of a call made after it")
        return messages

    def _only_scope(self) -> str:
        scopes = self._texts or self._held
        if len(scopes) > 1 and DEFAULT_SCOPE not in scopes:
            raise ValueError(f"the question names no scope, and the episodes have several ({_listed(list(scopes))})")
        return DEFAULT_SCOPE if DEFAULT_SCOPE in scopes else next(iter(scopes), DEFAULT_SCOPE)

    def _claim(self, kind: str, scope: str, key: str, row: _Row) -> str:
        if (first := self._places.setdefault((kind, scope, key), row.place)) != row.place:
            cause = f"{row.place}: the id {key[:60]} is taken by {first}."
            raise Unclear(cause, "Give each its own, or map no column to id", "column", "id=")
        return key

    def _time(self, row: _Row) -> tuple[datetime | None, int | None]:
        return (None, None) if (time := row.time) is None else read_time(time, self._spelling)

    def _evidence(self, row: _Row, scope: str) -> tuple[Span, ...]:
        texts, spans = ChainMap(self._texts.get(scope, {}), self._held.get(scope, {})), []
        for key, quote in cells.evidence_of(row.cells.get("evidence"), texts.keys()):
            if key in texts and quote not in texts[key]:  # the dataset's own text may be masked
                quote = next((form for form in forms_of(quote) if form in texts[key]), quote)
            if key not in texts or (start := texts[key].find(quote)) < 0:
                self._lost.append(f"{row.place} ({'the quote from ' if key in texts else ''}{key[:60]})")
            else:
                spans.append(Span(key, start, start + len(quote or texts[key])))
        return tuple(spans)
