import argparse
from contextlib import suppress

from mstar_site.management.command import MstarCommand, Result
from mstar_site.management.progress import own_worker


class Command(MstarCommand):
    def run(self, options: argparse.Namespace) -> Result:
        from mstar_site.management.assistant import server_for

        with own_worker() as worker, suppress(KeyboardInterrupt):
            server_for(self.team, worker).run()
        return Result("")
