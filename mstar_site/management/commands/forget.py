import argparse

from deployments import forgetting
from intake.forgetting import CONSEQUENCES
from mstar_site.management.command import MstarCommand, Result


class Command(MstarCommand):
    def arguments(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument("scope", metavar="SCOPE", help="whose text is to go")
        parser.add_argument("--episode", metavar="ID", help="only this episode of the scope")
        parser.add_argument("--dataset", default="", metavar="NAME", help="only in this dataset, and in no deployment")
        parser.add_argument("--yes", action="store_true", help="erase it; without this, only count")

    def run(self, options: argparse.Namespace) -> Result:
        erased = forgetting.forget(
            self.team, None, options.scope, options.episode, options.dataset, confirmed=options.yes
        )
        if not erased.found:
            lines = ["It is already forgotten. Nothing of it is left."]
        elif options.yes:
            lines = [*erased.removed(), forgetting.NOT_REACHED]
        else:
            lines = [
                *(f"This would remove for good {each}." for each in erased.would_remove()),
                *([CONSEQUENCES] if erased.datasets.names else []),
                "Nothing is removed yet. To go on, give --yes.",
            ]
        return Result("\n".join([*lines, *(f"Note: {note}" for note in erased.notes)]), erased.report(options.yes))
