"""Prompts and other texts with $blanks, kept as readable files."""

from functools import cache
from pathlib import Path
from string import Template


@cache
def template_in(folder: Path, name: str) -> Template:
    return Template((folder / f"{name}.txt").read_text(encoding="utf-8"))
