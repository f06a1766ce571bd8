import argparse
import signal
import sys
from collections.abc import Callable
from contextlib import suppress

from django.db import connection

from deployments.hosting import Host
from deployments.models import Deployment
from mstar_runtime.serving import cli
from mstar_runtime.serving.memory import OPEN_SCOPES
from mstar_site.management.command import MstarCommand, Result
from mstar_site.management.served import memory_class
from teams.errors import Refused

# A deployment's processes must all agree on these.
ONLY_WITH_A_STORE = ("model", "embedding_model", "base_url", "sources", "keep_recalls_days", "mask", "scope")


class Command(MstarCommand):
    def arguments(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument("program", metavar="PROGRAM", help="a file or a stored name; with no --store, a deployment")
        cli.serve_arguments(parser, needs_store=False)

    def run(self, options: argparse.Namespace) -> Result:
        def announce(line: str) -> None:
            print(line, file=sys.stderr if options.json else sys.stdout, flush=True)

        if options.store is None:
            self._serve_deployment(options, announce)
        else:
            with memory_class(self.team, options.program) as kind:
                cli.serve(kind, options, announce)
        return Result("", {"ok": True})

    def _serve_deployment(self, options: argparse.Namespace, announce: Callable[[str], None]) -> None:
        deployment = Deployment.objects.filter(team=self.team, entry__name=options.program).first()
        if deployment is None:
            raise Refused(f"The team has no deployment {options.program!r}. Deploy that name first, or give --store.")
        if options.stdio or any(getattr(options, name) is not None for name in ONLY_WITH_A_STORE):
            raise Refused(
                "A deployment has its own models and settings. With no --store, give only --host, --port, "
                "--max-bytes, --max-open-scopes and --any-scope."
            )
        connection.close()
        try:
            listener = cli.listen(options.host, options.port)
        except cli.CannotStart as error:
            raise Refused(str(error)) from None
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        room = options.max_open_scopes or OPEN_SCOPES
        host = Host(deployment, max_bytes=options.max_bytes, max_open_scopes=room, any_scope=options.any_scope)
        with suppress(KeyboardInterrupt), listener, host:
            cli.speak_http(host, listener, options, announce)
