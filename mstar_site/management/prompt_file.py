"""The `--system-prompt` flag."""

import argparse
from dataclasses import replace
from pathlib import Path

from benchmarks.evaluation import system_prompts
from programs.text_files import read_text
from providers.choices import Cast
from teams.errors import Refused

MAX_BYTES = 4 * system_prompts.MAX_CHARS


def add_flag(parser: argparse.ArgumentParser) -> None:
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
