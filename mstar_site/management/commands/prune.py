import argparse

from mstar_site.management.command import MstarCommand, Result
from mstar_site.operations.pruning import prune


class Command(MstarCommand):
    def arguments(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument(
            "--days", type=int, default=30, choices=range(36_500), metavar="N", help="older than this (default: 30)"
        )

    def run(self, options: argparse.Namespace) -> Result:
        counts = prune(self.team, options.days)
        return Result(f"Pruned {counts['traces']:,} traces and {counts['replies']:,} stored replies.", counts)
