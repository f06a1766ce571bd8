"""Reads the rows of tables by field, and warns of the tables, columns and cells that cannot be used."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from formats.base import Options
from formats.records import DEFAULT_SCOPE, TOOL_CALLS, DataError, Unclear
from formats.tables import cells
from formats.tables.assertions import is_assertion, is_assertion_column
from formats.tables.columns import FIELDS, columns_of, is_filled, loose
from formats.tables.number_formats import for_field
from formats.tables.table import Table
from formats.tables.times import is_time_of_day
from formats.tables.tool_columns import awaits_reply, with_answer_as_calls
from formats.tables.unknown_logs import refuse_unknown_log
from mstar_runtime.text import counted

_CONTENT = {"text", "messages", "question"}
# What belongs to an episode or a case that is merged over several rows, and so counts in the first alone.
_MERGED_WITH = {
    "text": {"text", "time", "date"},
    "messages": {"messages", "time", "date"},
    "question": {"question", "answer", "rubric", "tool_calls"},
}
_SHEET_ERRORS = {"#N/A", "#REF!", "#VALUE!", "#DIV/0!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!", "#CALC!", "#ERROR!"}


@dataclass(frozen=True, slots=True)
class Row:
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


def check_stated(tables: list[Table], options: Options) -> None:
    headers = [header for table in tables for header in table.headers]
    for key, header in options.columns.items():
        if key.rpartition(":")[2] not in FIELDS:
            raise DataError(f"There is no field {key!r}. The fields are: {', '.join(FIELDS)}.")
        if header and loose(header) not in map(loose, headers):
            raise DataError(f"There is no column {header!r}. The columns are: {listed(headers)}.")
    names = [table.name for table in tables if table.header_row]
    for name in options.header_rows:
        if not (name in names if name else names):
            which = f"no table {name!r}" if name else "no table"
            raise DataError(f"There is {which} with a header row. Those that have one: {listed(names)}.")


def rows_of(tables: list[Table], options: Options, warnings: list[str], *, needed: bool) -> Iterator[Row]:
    mappings = [columns_of(table, options.columns) for table in tables]
    usable = [bool(mapping.keys() & _CONTENT) for mapping in mappings]
    left_out = defaultdict[str, list[str]](list)
    for table, mapping, use in zip(tables, mappings, usable, strict=True):
        if table.rows and not table.hidden:
            refuse_unknown_log(table, mapping, options.columns)
        problem = (
            f"{table.name} has no column for an episode's text or a case's question (it has: {listed(table.headers)})"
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
                note = f"{counted(len(unused), 'column was', 'columns were')} left out: {listed(unused)}"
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


def _without_scope(rows: list[Row]) -> Iterator[str]:
    if not any(row["scope"] for row in rows):
        return
    if bare := [row for row in rows if row.cells.keys() & _CONTENT and not row["scope"]]:
        yield (
            f"{counted(len(bare), 'row names', 'rows name')} no scope, while others do. The first: {bare[0].place}. "
            f"An episode without one goes to the scope {DEFAULT_SCOPE!r}."
        )


def sheet_errors(rows: list[Row]) -> Iterator[str]:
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


def _mapped(table: Table, mapping: dict[str, list[str]]) -> Iterator[Row]:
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
            yield Row(table.place(number), with_answer_as_calls(filled), used.get("answer") in plurals, asserted)


def listed(headers: Sequence[str]) -> str:
    return ", ".join(header[:40] for header in list(dict.fromkeys(headers))[:30]) or "none"
