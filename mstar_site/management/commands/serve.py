import argparse
import sys

from mstar_runtime.serving import cli
from mstar_site.management.command import MstarCommand, Result
from mstar_site.management.served import memory_class


class Command(MstarCommand):
    def arguments(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument("program", metavar="PROGRAM", help="a file or a stored name")
        cli.serve_arguments(parser)

    def run(self, options: argparse.Namespace) -> Result:
        stream = sys.stderr if options.json else sys.stdout
        with memory_class(self.team, options.program) as kind:
            cli.serve(kind, options, lambda line: print(line, file=stream, flush=True))
        return Result("", {"ok": True})
