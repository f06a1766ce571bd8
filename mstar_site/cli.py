"""The `mstar` command, which `manage.py` and `./run` also call."""

import ctypes
import gc
import os
import sys
from contextlib import suppress

M_ARENA_MAX = -8  # the number of glibc's setting
ARENAS = 2

# The descriptions are kept here, so that listing the commands loads none of them.
COMMANDS = {
    "up": "Serve the pages and do the work. Prints a sign-in link.",
    "load": "Import a dataset from files, a folder, a served memory's store or a benchmark's publisher.",
    "draft": "Have a model write cases from a dataset's episodes.",
    "lint": "Check a program, and try it in the sandbox with no paid call.",
    "evaluate": "Score one program.",
    "rehearse": "Measure how much evidence a program shows, with no answer and no judge.",
    "tune": "Fit a program's weights to the evidence, and check them on held-out scopes.",
    "compare": "Score several programs on the same cases of one dataset or more.",
    "evolve": "Evolve a memory, from its seeds to the sealed test.",
    "brief": "Print what the reflector would see.",
    "tool": "Use one of the reflector's tools on a run, or list them.",
    "propose": "Answer a waiting run with a patch or a whole program.",
    "mcp": "Offer the reflector's tools to a coding assistant, by MCP over standard input and output.",
    "approve": "Let a program or a patch run with your own rights, where the system has no sandbox.",
    "export": "Write a program as a standalone package.",
    "deploy": "Serve a published name from this Mstar, and follow its production label.",
    "serve": "Serve a memory: over HTTP, with MCP at /mcp, or by MCP over standard input and output.",
    "upgrade": "Build a store for this program ahead of use, beside live traffic. It resumes where it stopped.",
    "token": "Print a new API token.",
    "teams": "List the teams, and show or change who may create one.",
    "link": "Print a one-time sign-in link, with which a person can set a new password.",
    "worker": "Work on every team's runs, without serving pages.",
    "doctor": "Check the sandbox, models, database, broker, workers and connections.",
    "backup": "Write every team's data to one file. Runs may go on meanwhile.",
    "restore": "Restore a backup into an empty home. It asks for the old secret key, or reads MSTAR_OLD_SECRET_KEY.",
    "prune": "Delete old traces and stored replies. Scores stay, but repeating that work is then paid for again.",
    "forget": "Erase a customer from all of the team's deployments, datasets and runs, for good.",
}


def main() -> None:
    arguments = sys.argv[1:] or ["up"]
    if arguments in (["help"], ["--help"], ["-h"]):
        print(_overview())
    else:
        _run(arguments)


def _run(arguments: list[str]) -> None:
    _limit_arenas()
    gc.set_threshold(50_000)  # the usual 700 spends a tenth of the time on walking imported modules
    os.environ["DJANGO_SETTINGS_MODULE"] = "mstar_site.settings"

    import django
    from django.core.exceptions import ImproperlyConfigured
    from django.core.management import execute_from_command_line, get_commands

    try:
        django.setup()
    except ImproperlyConfigured as error:
        sys.exit(f"mstar: {error}")
    if arguments[0] not in ("help", *get_commands()):
        print(f"mstar: there is no command {arguments[0]!r}.\n\n{_overview()}", file=sys.stderr)
        sys.exit(2)
    execute_from_command_line(["mstar", *arguments])


def _limit_arenas() -> None:
    """Keep a long-lived process from growing. glibc gives new threads their own arenas, and seldom frees them."""
    if sys.platform == "linux" and "MALLOC_ARENA_MAX" not in os.environ:
        with suppress(AttributeError):  # musl has no mallopt
            ctypes.CDLL(None).mallopt(M_ARENA_MAX, ARENAS)


def _overview() -> str:
    lines = [f"  {name:<10}{description}" for name, description in COMMANDS.items()]
    return "\n".join(["usage: mstar COMMAND [options]", "", *lines, "", "`mstar COMMAND --help` lists the options."])
