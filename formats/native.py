"""Reads the native format: tables in which a row with text is an episode and a row with a question is a case."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import PurePosixPath

from formats.base import Options
from formats.documents import DOCUMENT_SUFFIXES, Document, describes_data, placed
from formats.records import Contents, EpisodeRecord
from formats.source import File
from formats.tables.builder import Builder, with_categories_alike
from formats.tables.columns import choices_in, known_headers
from formats.tables.outcomes import outcomes_of
from formats.tables.readers import SUFFIXES, tables_in
from formats.tables.rows import Row, check_stated, rows_of, sheet_errors
from formats.tables.table import Table
from formats.tables.times import spelling_of
from mstar_runtime.text import counted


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
        check_stated(tables, options)
        warnings = []
        if others:
            passed = counted(len(others), "file of another kind was", "files of other kinds were")
            warnings.append(f"{passed} passed over{', such as' if others[1:] else ':'} {others[0].name}.")
        rows = list(rows_of(tables, options, warnings, needed=not known and all(map(describes_data, documents))))
        warnings += sheet_errors(rows)
        spelling = spelling_of([(row.place, row.time) for row in rows], options.dates, options.zones)
        read = _documents_to_read(documents, tables, rows, has_logs=bool(known)) if documents else []
        warnings += _documents_left_out(documents, read)
        given = [*known, *filter(None, (document.episode() for document in read))]
        builder = Builder(spelling, given, outcomes_of(row["outcome"] for row in rows), options.held)
        own = [builder.add_episode(row) for row in rows]
        for row, episode in zip(rows, own, strict=True):
            builder.add_case(row, episode)
        builder.refuse_unfinished()
        cases = with_categories_alike(builder.cases)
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


def _documents_to_read(files: list[File], tables: list[Table], rows: list[Row], *, has_logs: bool) -> list[Document]:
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
