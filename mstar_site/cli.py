"""The `mstar` command, which `manage.py` and `./run` also call."""

import gc
import os
import sys

from django.core.exceptions import ImproperlyConfigured
from django.core.management import execute_from_command_line, load_command_class

from mstar_site.operations.allocator import limit_arenas

COMMANDS = (
    *("up", "load", "draft", "lint", "evaluate", "rehearse", "tune", "compare", "evolve"),
    *("brief", "tool", "propose", "mcp", "export", "serve", "upgrade"),
    *("token", "teams", "link", "worker", "doctor", "backup", "restore", "prune", "forget"),
)


def main() -> None:
    limit_arenas()
    gc.set_threshold(50_000)  # the usual 700 spends a tenth of the time on walking imported modules
    os.environ["DJANGO_SETTINGS_MODULE"] = "mstar_site.settings"
    arguments = sys.argv[1:] or ["up"]
    try:
        _set_up()
    except ImproperlyConfigured as error:
        sys.exit(f"mstar: {error}")
    if arguments in (["help"], ["--help"], ["-h"]):
        print(_overview())
    elif _is_command(arguments[0]):
        execute_from_command_line(["mstar", *arguments])
    else:
        print(f"mstar: there is no command {arguments[0]!r}.\n\n{_overview()}", file=sys.stderr)
        sys.exit(2)


def _set_up() -> None:
    import django

    django.setup()


def _is_command(name: str) -> bool:
    from django.core.management import get_commands

    return name == "help" or name in get_commands()


def _overview() -> str:
    lines = [f"  {name:<10}{load_command_class('mstar_site', name).help}" for name in COMMANDS]
    return "\n".join(["usage: mstar COMMAND [options]", "", *lines, "", "`mstar COMMAND --help` lists the options."])
