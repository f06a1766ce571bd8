"""Reads text and Markdown documents, each as one episode whose id is its path."""

import re
from collections.abc import Sequence, Set
from contextlib import suppress
from datetime import datetime
from itertools import takewhile

from formats.records import DEFAULT_SCOPE, EpisodeRecord
from formats.source import File
from formats.tables.cells import text_of

DOCUMENT_SUFFIXES = (".txt", ".md", ".markdown", ".text", ".rst")
_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_FRONT_MATTER_DATE = re.compile(r"\A--- *\n(?:.*\n){0,50}?date: *['\"]?(\d{4}-\d\d-\d\d)")


def read_documents(files: Sequence[File], scopes: Set[str]) -> list[EpisodeRecord]:
    """Make an episode of each document. All share one scope, unless a table of cases names their folder as one."""
    folders = zip(*(file.path.parent.parts for file in files), strict=False)
    root = len(list(takewhile(lambda names: len(set(names)) == 1, folders)))
    named = scopes - {""}
    shared = next(iter(named)) if len(named) == 1 else DEFAULT_SCOPE
    episodes = []
    for file in sorted(files, key=lambda file: [part.zfill(12) for part in re.split(r"(\d+)", file.name)]):
        parts = file.path.parts
        depth = next((index for index, part in enumerate(parts[:-1]) if part in named), None)
        scope, path = (shared, parts[root:]) if depth is None else (parts[depth], parts[depth + 1 :])
        if text := text_of(file.text()):
            episodes.append(EpisodeRecord(scope, "/".join(path), text, _date(file.path.name, text)))
    return episodes


def _date(name: str, text: str) -> datetime | None:
    for written in [*_FRONT_MATTER_DATE.findall(text), *_DATE.findall(name)]:
        with suppress(ValueError):
            return datetime.fromisoformat(written)
    return None
