"""The `--system-prompt` flag."""

import argparse
import io
from dataclasses import replace
from functools import partial
from pathlib import Path

from benchmarks.evaluation import system_prompts
from formats.source import File
from formats.unclear import Unclear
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
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise Refused(f"Cannot read the system prompt {str(path)[:200]}: {error.strerror}. Name a text file.") from None
    if len(data) > MAX_BYTES:
        raise Refused(f"{path} is too large. A system prompt may have {system_prompts.MAX_CHARS:,} characters.")
    try:
        text = File(str(path), len(data), partial(io.BytesIO, data)).text()
    except Unclear:
        raise Refused(f"{path} is not text that can be read. Save the system prompt as UTF-8.") from None
    try:
        return replace(cast, system_prompt=system_prompts.checked(text))
    except Refused as error:
        raise Refused(f"{path}: {error}") from None
