"""The `--source` flag."""

import argparse
import sys
from dataclasses import replace

from providers import sources
from providers.choices import Cast


def add_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--source",
        action="append",
        metavar="NAME",
        help="a source that programs may look things up in; give it again for more (default: none)",
    )


def with_sources(cast: Cast, names: list[str] | None) -> Cast:
    if granted := sources.for_command(cast.agent.team, names or ()):
        sys.stderr.write(f"Granted: {', '.join(each.label for each in granted)}. {sources.WARNING}\n")
    return replace(cast, sources=granted)
