import argparse

from mstar_runtime.serving import cli
from mstar_site.management.command import MstarCommand, Result
from mstar_site.management.served import memory_class


class Command(MstarCommand):
    blank = {"calls": None}

    def arguments(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument("program", metavar="PROGRAM", help="a file or a stored name")
        cli.upgrade_arguments(parser)

    def run(self, options: argparse.Namespace) -> Result:
        with memory_class(self.team, options.program) as kind:
            words, calls = cli.upgrade(kind, options)
        return Result(words, {"ok": True, "calls": calls})
