"""Shows what an upload would become, with the options chosen so far."""

from dataclasses import dataclass, replace

from django.core.exceptions import PermissionDenied

from benchmarks.data import replacing
from benchmarks.models import Upload
from formats import detect, finished, read_files
from formats.base import Options
from formats.native import Native, sort_files
from formats.records import Contents, Unclear
from formats.tables.cells import text_of
from formats.tables.columns import columns_of
from formats.tables.table import Table
from intake import forgetting, loading
from intake.forgetting.erasing import Erased
from intake.production import stores
from intake.uploads import files_of
from mstar_runtime.masking import Masker
from mstar_runtime.text import clean, shorten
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
    added: tuple[int, int] | None = None  # the episodes and cases that are new, where it is appended to a dataset
    loss: str = ""  # what it would leave out of the dataset that it replaces
    forgets: Erased | None = None  # what datasets would lose, because a store has forgotten it
    without_log: bool = False  # a store came with no -wal file
    encodings: tuple[str, ...] = ()

    @property
    def has_history(self) -> bool:
        """Tell whether a memory would have episodes or practice to learn from."""
        return bool(self.contents and (self.contents.episodes or any(case.practice for case in self.contents.cases)))


def preview(upload: Upload, options: Options, target: loading.Target | None = None) -> Preview:
    target = target or loading.Target(upload.team, upload.name, mask=options.mask)
    format_name, shown = "", tuple[TablePreview, ...]()
    try:
        files = files_of(upload, options)
        if store := stores.among(files):
            seen = _with_plan(target, store, Preview(stores.FORMAT))
            alone = not any(file.name.endswith("-wal") for file in files)
            return replace(seen, forgets=forgetting.due(store, upload.team, target.by), without_log=alone)
        format_name, options = options.format or detect(files, options), loading.aware_of(target, options)
        if format_name != "native":
            contents = read_files(files, options)
            return _with_plan(target, contents, Preview(format_name, encodings=contents.encodings))
        tables, documents, others = sort_files(files, options)
        shown = tuple(_shown(table, options) for table in tables[:8] if not table.hidden)
        contents = finished(Native().read_sorted(tables, documents, others, options), files, options)
        return _with_plan(target, contents, Preview(format_name, shown, encodings=contents.encodings))
    except Unclear as error:
        return Preview(format_name, shown, problem=f"{error.cause} {error.advice}.", unclear=error)
    except (Refused, PermissionDenied) as error:
        return Preview(format_name, shown, problem=str(error))


def _with_plan(target: loading.Target, given: Contents | stores.Store, seen: Preview) -> Preview:
    """Add to the preview what the load would do to the dataset of that name."""
    merge, newest = loading.planned(given, target), target.newest()
    if not (newest and target.append):
        return replace(seen, contents=merge.contents, loss=replacing.loss(newest, merge.contents) if newest else "")
    fresh = {(scope, merge.keys[scope, key]) for scope, key in merge.added}
    episodes = tuple(each for each in merge.contents.episodes if (each.scope, each.id) in fresh)
    return replace(seen, contents=replace(merge.contents, episodes=episodes), added=(len(episodes), merge.cases))


def _shown(table: Table, options: Options) -> TablePreview:
    columns, masker = columns_of(table, options.columns), Masker(options.mask)
    rows = [[clean(text_of(row.get(header))) for header in table.headers] for _, row in table.rows[:5]]
    return TablePreview(
        table.name,
        table.headers,
        [[shorten(masker.text(cell), 120) for cell in row] for row in rows],
        {name: headers[0] for name, headers in columns.items()},
        tuple((each, [name for name, headers in columns.items() if each in headers]) for each in table.headers),
        table.header_row,
        table.top,
    )
