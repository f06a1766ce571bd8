import argparse

from evolution.control import reviews, runs
from mstar_site.management.command import MstarCommand, Result


class Command(MstarCommand):
    def arguments(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument("run", metavar="RUN", help="a run's number, or last")

    def run(self, options: argparse.Namespace) -> Result:
        run = runs.find(self.team, options.run)
        text = reviews.brief_text(run)
        return Result(text, {"run": run.pk, "status": run.status, "brief": text})
