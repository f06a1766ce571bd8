import argparse
from contextlib import suppress
from dataclasses import asdict

from django.db import Error

from mstar_site.management.command import DONE, REFUSED, MstarCommand, Result
from mstar_site.operations import diagnostics, startup
from providers.environment import cast_from_environment

SIGNS = {"ok": "ok    ", "note": "note  ", "failed": "FAILED"}


class Command(MstarCommand):
    def prepare(self) -> None:
        with suppress(Error):  # the database's own check says what is wrong
            startup.prepare()

    def run(self, options: argparse.Namespace) -> Result:
        checks = diagnostics.of_the_system()
        with suppress(Error):
            cast_from_environment(self.team)
            checks += diagnostics.of_connections(self.team)
        lines = [f"{SIGNS[check.state]} {check.name}: {check.finding} {check.remedy}".strip() for check in checks]
        failed = [check.name for check in checks if check.state == "failed"]
        data = {
            "ok": not failed,
            "checks": [asdict(check) for check in checks],
            "error": f"Failed: {', '.join(failed)}" if failed else None,
        }
        return Result("\n".join(lines), data, REFUSED if failed else DONE)
