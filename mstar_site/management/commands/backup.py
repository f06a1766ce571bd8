import argparse
from pathlib import Path

from deployments.models import Deployment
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
        if adopted := Deployment.objects.exclude(encrypted_store="").order_by("pk"):
            note += f" It lacks the adopted stores of {', '.join(map(str, adopted))}: back those up yourself."
        data = {"ok": True, "rows": rows, "path": str(options.file)}
        return Result(f"Wrote {rows:,} rows to {options.file}. {note}", data)
