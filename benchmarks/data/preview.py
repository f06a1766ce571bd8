"""What an upload would become, with the options chosen so far."""

from dataclasses import dataclass

from benchmarks.data.uploads import files_of
from benchmarks.formats import detect, finished, read_files
from benchmarks.formats.base import Options
from benchmarks.formats.native import Native, sort_files
from benchmarks.formats.tables.cells import text_of
from benchmarks.formats.tables.columns import columns_of
from benchmarks.formats.tables.table import Table
from benchmarks.formats.unclear import Unclear
from benchmarks.models import Upload
from benchmarks.records import Contents
from mstar_runtime.text import shorten
from teams.errors import Refused


@dataclass(frozen=True)
class TablePreview:
    name: str
    headers: tuple[str, ...]
    rows: list[list[str]]
    mapping: dict[str, str]
    uses: tuple[tuple[str, list[str]], ...] = ()  # each header's fields: none where it is left out
    header_row: int = 0
    top: tuple[tuple[int, str], ...] = ()

    @property
    def left_out(self) -> list[str]:
        return [header for header, fields in self.uses if not fields]


@dataclass(frozen=True)
class Preview:
    format: str = ""
    tables: tuple[TablePreview, ...] = ()
    contents: Contents | None = None
    problem: str = ""
    unclear: Unclear | None = None  # where an option would settle the problem


def preview(upload: Upload, options: Options) -> Preview:
    form, shown = "", tuple[TablePreview, ...]()
    try:
        files = files_of(upload, options)
        form = options.format or detect(files, options)
        if form != "native":
            return Preview(form, shown, read_files(files, options))
        tables, documents, others = sort_files(files, options)
        shown = tuple(_shown(table, options) for table in tables[:8] if not table.hidden)
        return Preview(form, shown, finished(Native().read_sorted(tables, documents, others, options), files, options))
    except Unclear as error:
        return Preview(form, shown, problem=f"{error.cause} {error.advice}.", unclear=error)
    except Refused as error:
        return Preview(form, shown, problem=str(error))


def _shown(table: Table, options: Options) -> TablePreview:
    columns = columns_of(table, options.columns)
    return TablePreview(
        table.name,
        table.headers,
        [[shorten(text_of(row.get(header)), 120) for header in table.headers] for _, row in table.rows[:5]],
        {name: headers[0] for name, headers in columns.items()},
        tuple((each, [name for name, headers in columns.items() if each in headers]) for each in table.headers),
        table.header_row,
        table.top,
    )
