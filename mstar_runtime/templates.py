"""Loads prompts and other texts with $blanks from their files, and escapes what goes into them."""

import re
from functools import cache
from pathlib import Path
from string import Template


@cache
def template_in(folder: Path, name: str) -> Template:
    return Template((folder / f"{name}.txt").read_text(encoding="utf-8"))


def escape_tags(text: str, *tags: str) -> str:
    """Return text that can neither open nor close a prompt's blocks of these names. Other markup stays as it is."""
    names = "|".join(map(re.escape, tags))
    return re.sub(rf"<(?=(?:\s*/\s*)?(?:{names})\b)", "&lt;", text, flags=re.IGNORECASE)
