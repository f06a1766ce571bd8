"""Reads files into records: logs, tables, documents and the papers' benchmarks."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from formats.base import Format, Options
from formats.logs.files import first_records
from formats.plugins import Registry
from formats.records import Contents, DataError, Unclear
from formats.source import File, files_at
from formats.tables.columns import loose
from formats.tidying import tidied

SAMPLE = "sample"
_OTHER_SHEETS = (".xls", ".xlsb", ".ods", ".numbers")
_LOGS = {
    "tau-bench": "formats.logs.formats:TauBench",
    "chatgpt": "formats.logs.formats:ChatGPT",
    "claude": "formats.logs.formats:Claude",
    "otlp": "formats.logs.formats:Otlp",
    "litellm": "formats.logs.formats:LiteLLM",
    "braintrust": "formats.logs.formats:Braintrust",
    "langsmith": "formats.logs.formats:LangSmith",
    "phoenix": "formats.logs.formats:Phoenix",
    "claude-code": "formats.logs.formats:ClaudeCode",
    "codex": "formats.logs.formats:Codex",
    "langfuse": "formats.logs.formats:Langfuse",
    "slack": "formats.logs.formats:Slack",
    "mem0": "formats.logs.formats:Mem0",
    "chat": "formats.logs.formats:Chat",
}
FORMATS = Registry[Format](  # tried in this order
    "format",
    {
        "alfworld": "formats.alfworld:Alfworld",
        "beam": "formats.beam:Beam",
        "healthbench": "formats.healthbench:HealthBench",
        "prbench": "formats.prbench:PRBench",
        "locomo": "formats.locomo:Locomo",
        "longmemeval": "formats.longmemeval:LongMemEval",
        **_LOGS,
        "native": "formats.native:Native",
    },
)


def detect(files: Sequence[File], options: Options | None = None) -> str:
    """Name the files' format. A log counts as a plain table once a person has mapped its columns."""
    stated = {key.rpartition(":")[2] for key in options.columns} if options else set()
    as_table = bool(stated & {"text", "messages"} or (stated and len(files) == 1))
    if options and not as_table:
        as_table = _has_remembered_text(files[0], options)
    for name in FORMATS.names():
        if not (as_table and name in _LOGS) and FORMATS[name].recognises(files):
            return name
    if sheet := next((file for file in files if file.suffix in _OTHER_SHEETS), None):
        raise DataError(f"{sheet.name} is a kind of spreadsheet that Mstar does not read. Save it as xlsx or CSV.")
    raise Unclear(
        f"The format of {files[0].name} cannot be told. Mstar reads JSON Lines, JSON, CSV, TSV, xlsx, Parquet, "
        "and text or Markdown documents.",
        f"Name one of {', '.join(FORMATS.names())}",
        "format",
        "native",
    )


def _has_remembered_text(file: File, options: Options) -> bool:
    """Tell whether the file has a column that a person chose as the dataset's text, in an earlier load."""
    chosen = {header for header, fields in options.remembered.items() if {"text", "messages"} & set(fields)}
    return bool(chosen) and any(chosen & set(map(loose, record)) for record in first_records(file)[:1])


def read_files(files: Sequence[File], options: Options) -> Contents:
    return finished(FORMATS[options.format or detect(files, options)].read(files, options), files, options)


def finished(read: Contents, files: Sequence[File], options: Options) -> Contents:
    """Make what a format has read ready to store."""
    contents = tidied(read)
    return replace(
        contents,
        scorer=options.scorer or contents.scorer,
        warnings=tuple(dict.fromkeys(contents.warnings)),
        encodings=tuple(sorted({encoding for file in files for encoding in file.read_as})),
    )


def read_sample() -> Contents:
    contents = read_files(files_at([Path(__file__).parent / "sample"]), Options("native"))
    return replace(contents, credit="Model-written. Its people and events are invented.")
