import argparse
import getpass
import os
import sys
from pathlib import Path

from django.conf import settings

from mstar_site.management.command import MstarCommand, Result
from mstar_site.operations import backups
from teams.errors import Refused

WITHOUT_KEY = (
    "API keys and webhooks were left out, for want of the old secret key. Enter them again on the Models page."
)


class Command(MstarCommand):
    def arguments(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument("file", type=Path, metavar="FILE")

    def prepare(self) -> None:
        """Do nothing, as the backup brings its own schema and its own owner."""

    def run(self, options: argparse.Namespace) -> Result:
        key = _old_key(options.file)
        rows = sum(backups.restore(options.file, key).values())
        lines = [f"Restored {rows:,} rows. Unfinished runs go on with `mstar up`."]
        if not key:
            lines.append(WITHOUT_KEY)
        return Result("\n".join(lines), {"ok": True, "rows": rows, "keys": bool(key)})


def _old_key(path: Path) -> str:
    if backups.key_fits(path, settings.SECRET_KEY):
        return str(settings.SECRET_KEY)
    key = os.environ.get("MSTAR_OLD_SECRET_KEY", "").strip()
    if not key and sys.stdin and sys.stdin.isatty():
        key = getpass.getpass("The backup's secret key (empty restores all but the API keys): ").strip()
    if key and not backups.key_fits(path, key):
        raise Refused("That is not the secret key that this backup was made under. Nothing was restored.")
    return key
