import argparse
from pathlib import Path

from evolution.control import runs
from evolution.library import packages
from mstar_site.management.command import MstarCommand, Result
from programs import catalogue, export


class Command(MstarCommand):
    def arguments(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument("program", metavar="PROGRAM", help="a file or a stored name")
        parser.add_argument("--to", required=True, type=Path, metavar="DIR")
        parser.add_argument("--name", default=export.DEFAULT_NAME, metavar="PACKAGE")

    def run(self, options: argparse.Namespace) -> Result:
        program = catalogue.stored_twin(runs.find_program(self.team, options.program))
        export.write_to(options.to, packages.package(program, options.name, options.program))
        data = {"ok": True, "program": str(program), "package": options.name.replace("-", "_"), "path": str(options.to)}
        warnings = packages.warnings(program, options.program)
        done = f"Wrote {program} to {options.to}. Install it with pip; its README shows how to use it."
        return Result("\n".join([done, *(f"Warning: {each}" for each in warnings)]), data | {"warnings": warnings})
