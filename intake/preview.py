"""Shows what an upload would become, with the options chosen so far."""

import re
from dataclasses import dataclass, replace

from django.core.exceptions import PermissionDenied

from benchmarks.data import replacing
from benchmarks.data.splits import seal
from benchmarks.models import Case, Dataset, Upload
from formats import detect, finished, read_files
from formats.base import Options
from formats.native import Native, sort_files
from formats.records import CaseRecord, Contents, EpisodeRecord, Unclear
from formats.tables.cells import text_of
from formats.tables.columns import FIELDS, columns_of
from formats.tables.table import Table
from formats.tables.unknown_logs import signs_of_a_log
from intake import forgetting, loading
from intake.forgetting.erasing import Erased
from intake.production import stores
from intake.uploads import files_of
from mstar_runtime.masking import Masker
from mstar_runtime.text import clean, shorten
from teams.errors import Refused

EXAMPLES = 3
_SPEAKER = re.compile(r"^((?:[^\n:()]{1,80} \()?(?:user|assistant|tool)\)?): ", re.MULTILINE)
# What a column can be, in the words of the page.
MEANINGS = {
    "text": "Text to remember",
    "messages": "A conversation",
    "scope": "Whose memory",
    "time": "When",
    "date": "Date of that time",
    "speaker": "Who spoke",
    "id": "The row's id",
    "outcome": "How it ended",
    "metadata": "Details for the program",
    "question": "A question",
    "answer": "The right answer",
    "rubric": "Marking criteria",
    "evidence": "Ids of the evidence",
    "category": "Kind of question",
    "split": "Train or test",
    "tools": "Tools on offer",
    "tool_calls": "The right tool calls",
}


@dataclass(frozen=True)
class Column:
    header: str
    fields: list[str]  # none where it is left out
    follows: bool  # it is read as another name of a column that was chosen, and is left out only with that one

    @property
    def meaning(self) -> str:
        return " and ".join(MEANINGS[field] for field in self.fields) or "Left out"

    @property
    def choices(self) -> list[tuple[str, str]]:
        """Return the other things that the column could be."""
        others = [(field, meaning) for field, meaning in MEANINGS.items() if [field] != self.fields]
        return [*others, ("", "Left out")] if self.fields and not self.follows else others


@dataclass(frozen=True)
class TablePreview:
    name: str
    columns: tuple[Column, ...]
    rows: list[list[str]]
    mapping: list[tuple[str, str]]  # every field, with its header or ""
    header_row: int = 0
    top: tuple[tuple[int, str], ...] = ()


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
    cases: tuple[CaseRecord, ...] = ()  # a few that will be open

    @property
    def episodes(self) -> list[tuple[EpisodeRecord, list[tuple[str, str]]]]:
        """Return the first episodes, each with its turns if it is a conversation."""
        first = self.contents.episodes[:EXAMPLES] if self.contents else ()
        return [(each, _turns(each.text)) for each in first]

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
        options = loading.aware_of(target, options)
        format_name = options.format or detect(files, options)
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
    seen = replace(seen, cases=_open_cases(merge.contents, newest, target.append))
    if not (newest and target.append):
        return replace(seen, contents=merge.contents, loss=replacing.loss(newest, merge.contents) if newest else "")
    fresh = {(scope, merge.keys[scope, key]) for scope, key in merge.added}
    episodes = tuple(each for each in merge.contents.episodes if (each.scope, each.id) in fresh)
    return replace(seen, contents=replace(merge.contents, episodes=episodes), added=(len(episodes), merge.cases))


def _open_cases(contents: Contents, newest: Dataset | None, append: bool) -> tuple[CaseRecord, ...]:
    """Return a few of the cases that the load brings, and none that it will seal."""
    rows = Case.objects.filter(dataset__in=newest.versions if newest else (), practice=False)
    earlier = [row.record for row in rows.select_related("scope").order_by("pk")]
    held = set(newest.cases.values_list("scope__name", "key")) if newest and append else set()
    cases = [case for case in contents.cases if not case.practice]
    fates = zip(cases, seal(cases, earlier), strict=True)
    return tuple(case for case, sealed in fates if not sealed and (case.scope, case.id) not in held)[:EXAMPLES]


def _turns(text: str) -> list[tuple[str, str]]:
    """Split a stored conversation into who spoke and what they said. Other text has no turns."""
    before, *parts = _SPEAKER.split(text)
    return [] if before else list(zip(parts[::2], map(str.strip, parts[1::2]), strict=True))


def _column(header: str, columns: dict[str, list[str]]) -> Column:
    fields = [field for field, headers in columns.items() if header in headers]
    return Column(header, fields, follows=all(columns[field][0] != header for field in fields))


def _shown(table: Table, options: Options) -> TablePreview:
    columns, masker = columns_of(table, options.columns), Masker(options.mask)
    if signs_of_a_log(table, columns, options.columns):  # the form sends back what it shows, as the person's choice
        columns.pop("answer" if "answer" in columns else "text", None)
    rows = [[clean(text_of(row.get(header))) for header in table.headers] for _, row in table.rows[:5]]
    return TablePreview(
        table.name,
        tuple(_column(header, columns) for header in table.headers),
        [[shorten(masker.text(cell), 120) for cell in row] for row in rows],
        [(field, columns.get(field, [""])[0]) for field in FIELDS],
        table.header_row,
        table.top,
    )
