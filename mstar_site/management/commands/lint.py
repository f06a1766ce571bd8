import argparse

from evolution.control import runs
from mstar_site.management.command import DONE, REFUSED, MstarCommand, Result
from programs.trial import vet


class Command(MstarCommand):
    def arguments(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument("program", metavar="PROGRAM", help="a file or a stored name")

    def run(self, options: argparse.Namespace) -> Result:
        program = runs.find_program(self.team, options.program)
        report = vet(program.source)
        lines = [f"{program}: {finding.severity}: {finding}" for finding in report.findings]
        data = {"ok": not report.error, "error": report.error or None, "warnings": report.warnings}
        if not report.error:
            lines.append(f"{program} passes its checks.")
        return Result("\n".join(lines), data, REFUSED if report.error else DONE)
