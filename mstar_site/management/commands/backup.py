import argparse
from pathlib import Path

from mstar_site.management.command import MstarCommand, Result
from mstar_site.operations import backups


class Command(MstarCommand):
    def arguments(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument("file", type=Path, metavar="FILE")

    def run(self, options: argparse.Namespace) -> Result:
        rows = sum(backups.write(options.file.absolute()).values())
        note = (
            "Keep the secret key (MSTAR_SECRET_KEY, or secret-key in MSTAR_HOME) apart from it: the API keys need both."
        )
        data = {"ok": True, "rows": rows, "path": str(options.file)}
        return Result(f"Wrote {rows:,} rows to {options.file}. {note}", data)
