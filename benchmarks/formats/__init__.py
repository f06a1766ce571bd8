"""Reads files into a dataset's contents."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from benchmarks.formats.base import Format, Options
from benchmarks.formats.source import File, files_at
from benchmarks.formats.tidying import tidied
from benchmarks.plugins import Registry
from benchmarks.records import Contents, DataError
from benchmarks.scorers import SCORERS

SAMPLE = "sample"
FORMATS = Registry[Format](  # tried in this order
    "format",
    {
        "alfworld": "benchmarks.formats.alfworld:Alfworld",
        "beam": "benchmarks.formats.beam:Beam",
        "healthbench": "benchmarks.formats.healthbench:HealthBench",
        "prbench": "benchmarks.formats.prbench:PRBench",
        "locomo": "benchmarks.formats.locomo:Locomo",
        "native": "benchmarks.formats.native:Native",
    },
)


def detect(files: Sequence[File]) -> str:
    for name in FORMATS.names():
        if FORMATS[name].recognises(files):
            return name
    raise DataError(
        f"The format of {files[0].name} cannot be told. Mstar reads JSON Lines, JSON, CSV, TSV, xlsx, Parquet, "
        f"and text or Markdown documents. Name one with --format: {', '.join(FORMATS.names())}."
    )


def read_files(files: Sequence[File], options: Options) -> Contents:
    contents = tidied(FORMATS[options.format or detect(files)].read(files, options))
    return scorable(replace(contents, scorer=options.scorer or contents.scorer))


def scorable(contents: Contents) -> Contents:
    scorer = SCORERS[contents.scorer]
    if bool(contents.environment) != (contents.scorer == "games-won"):
        raise DataError("The scorer games-won is for games, and games take no other.")
    rubric_only = (case for case in contents.cases if case.rubric and not (case.answer or scorer.judge_calls(case)))
    if lacking := next(rubric_only, None):
        raise DataError(
            f"The case {lacking.id} of {lacking.scope} has only a rubric, which {scorer.label} cannot "
            "use. Choose the scorer rubric."
        )
    return contents


def read_sample() -> Contents:
    contents = read_files(files_at([Path(__file__).parents[1] / "sample"]), Options("native"))
    return replace(contents, credit="Model-written. Its people and events are invented.")
