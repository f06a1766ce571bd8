import argparse
from contextlib import suppress
from importlib.util import find_spec

from mstar_site.management.command import MstarCommand, Result
from mstar_site.management.progress import own_worker
from teams.errors import Refused


class Command(MstarCommand):
    def run(self, options: argparse.Namespace) -> Result:
        if not find_spec("mcp"):
            raise Refused("This needs the MCP SDK. Use `./run mcp`, or install it with: pip install 'mcp>=2.4,<3'")
        from mstar_site.management.assistant import server_for

        with own_worker() as worker, suppress(KeyboardInterrupt):
            server_for(self.team, worker).run()
        return Result("")
