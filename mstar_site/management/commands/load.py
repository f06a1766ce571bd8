import argparse
from dataclasses import replace
from pathlib import Path

from benchmarks.data import datasets, replacing
from benchmarks.data.health import findings
from formats import SAMPLE, read_files, read_sample
from formats.base import DATE_ORDERS, QUOTES, USERS, Options, header_rows_of
from formats.records import Contents
from formats.source import files_at
from intake import catalogue, loading
from intake.production import stores
from mstar_runtime.masking import LEVELS, SECRETS
from mstar_runtime.text import counted
from mstar_site.management.command import MstarCommand, Result


class Command(MstarCommand):
    def arguments(self, parser: argparse.ArgumentParser) -> None:
        names = ", ".join([SAMPLE, *catalogue.BENCHMARKS])
        kinds = "files, folders, archives, a served memory's file or postgresql:// address"
        parser.add_argument("paths", nargs="+", metavar="PATH", help=f"{kinds}, or one of: {names}")
        parser.add_argument("--append", action="store_true", help="add to the dataset, and keep all that it has")
        parser.add_argument("--format", default="", help="where it is not detected")
        parser.add_argument("--name", default="", help="a name in use gets a new version")
        parser.add_argument(
            "--column", action="append", default=[], metavar="FIELD=HEADER", help="correct a guessed column"
        )
        parser.add_argument("--dates", choices=DATE_ORDERS, default="", help="how to read 03/04/2026 or 26-03-02")
        parser.add_argument(
            "--zone", action="append", default=[], metavar="NAME=OFFSET", help="as in CST=-06:00 or CST=America/Chicago"
        )
        parser.add_argument(
            "--header-row",
            action="append",
            default=[],
            metavar="N",
            help="the header's line or row; TABLE:N for one table",
        )
        parser.add_argument("--quotes", choices=QUOTES, default="", help="whether they enclose cells or are text")
        parser.add_argument("--users", choices=USERS, default="", help="whether a log with no user is one person's")
        parser.add_argument("--encoding", default="", help="where it is not detected")
        parser.add_argument(
            "--scorer", default="", help="auto (the default), token-f1, exact-match, contains, judge, rubric, ..."
        )
        parser.add_argument(
            "--mask",
            choices=LEVELS,
            default=SECRETS,
            help="secrets (the default) masks credentials and card numbers; personal adds e-mail addresses and phones",
        )
        parser.add_argument("--subset", default="", help="a benchmark's scale, theme, field or test split")
        parser.add_argument("--adversarial", action="store_true", help="keep LoCoMo's category 5")

    def run(self, options: argparse.Namespace) -> Result:
        if wrong := [column for column in options.column if "=" not in column]:
            self.parser.error(f"--column takes FIELD=HEADER, as in text=Body, not {wrong[0]!r}")
        if wrong := [zone for zone in options.zone if "=" not in zone]:
            self.parser.error(f"--zone takes NAME=OFFSET, as in CST=-06:00, not {wrong[0]!r}")
        plain = ("format", "dates", "quotes", "users", "encoding", "scorer", "subset", "adversarial")
        team = self.team
        reading = Options(
            columns=dict(column.split("=", 1) for column in options.column),
            zones=dict(zone.split("=", 1) for zone in options.zone),
            header_rows=header_rows_of(options.header_row),
            **{name: getattr(options, name) for name in plain},
        )
        store = stores.at(options.paths)
        stem = datasets.name_for(store.name if store else Path(options.paths[0]).resolve().name)
        name = options.name or "-".join(filter(None, [stem, options.subset.lower()]))
        target = loading.Target(team, name, options.append, options.scorer, mask=options.mask)
        loaded = loading.load(store or _read(options.paths, reading, target), target)
        if options.json:  # only the text has the findings, which are slow to work out
            return Result("", loaded.report())
        dataset = loaded.dataset
        counts = ", ".join(
            map(counted, (dataset.scope_count, dataset.episode_count, dataset.case_count), ("scope", "episode", "case"))
        )
        lines = [
            f"Loaded {dataset} ({dataset.format}): {counts}, {dataset.sealed_count:,} of them sealed.",
            *loaded.sentences(),
            dataset.credit,
        ]
        if loaded.encodings:
            lines.append(f"Encoding: {', '.join(loaded.encodings)}.")
        for note in loaded.notes(findings(dataset)):
            advice = " To add to a dataset instead, give --append." if replacing.is_loss(note) else ""
            lines.append(f"Note: {note}{advice}")
        return Result("\n".join(filter(None, lines)))


def _read(paths: list[str], options: Options, target: loading.Target) -> Contents | stores.Store:
    first = paths[0]
    if len(paths) == 1 and not Path(first).exists():
        if first == SAMPLE:
            return read_sample()
        if first in catalogue.BENCHMARKS:
            files = catalogue.fetch_with_bar(catalogue.BENCHMARKS[first])
            return read_files(files, replace(options, format=catalogue.BENCHMARKS[first].format))
    return loading.read(files_at(map(Path, paths), options.encoding), options, target)
