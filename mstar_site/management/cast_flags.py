"""Adds the `--system-prompt` and `--source` flags to a command, and applies them to its cast."""

import argparse
import sys
from dataclasses import replace
from pathlib import Path

from benchmarks.evaluation import system_prompts
from programs.text_files import read_text
from providers import sources
from providers.choices import Cast
from teams.errors import Refused

MAX_BYTES = 4 * system_prompts.MAX_CHARS


def add_prompt_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--system-prompt", type=Path, metavar="FILE", help="your agent's own, with {memory} where the memory goes"
    )


def with_prompt(cast: Cast, path: Path | None) -> Cast:
    if path is None:
        return cast
    text = read_text(path, MAX_BYTES)
    try:
        return replace(cast, system_prompt=system_prompts.checked(text))
    except Refused as error:
        raise Refused(f"{path}: {error}") from None


def add_source_flag(parser: argparse.ArgumentParser) -> None:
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
