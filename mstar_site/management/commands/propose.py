import argparse
import sys
from pathlib import Path

from evolution.control import reviews, runs
from mstar_site.management.command import MstarCommand, Result
from programs.catalogue import read_text
from teams.errors import Refused


class Command(MstarCommand):
    def arguments(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument("run", metavar="RUN", help="a run's number, or last")
        parser.add_argument("file", metavar="FILE", help="or - for standard input")
        parser.add_argument("--title", default="", metavar="T")
        parser.add_argument("--parent", default="", metavar="NAME", help="the program to patch, such as g3")

    def run(self, options: argparse.Namespace) -> Result:
        run = runs.find(self.team, options.run)
        text = sys.stdin.read() if options.file == "-" else read_text(Path(options.file))
        patch = reviews.propose(run, text, options.title, parent=options.parent)
        if patch.error:
            raise Refused(patch.error)
        notes = [f"Note: {note}" for note in (patch.rehearsal.get("words"), *patch.warnings, *patch.flags) if note]
        data = {
            "ok": True,
            "error": None,
            "patch": patch.pk,
            "stages": patch.stages,
            "rehearsal": patch.rehearsal or None,
            "flags": patch.flags,
            "warnings": patch.warnings,
        }
        return Result("\n".join([*notes, f"Accepted. Score it with `mstar evolve --resume {run.pk}`."]), data)
