"""Reads text and Markdown documents, each as one episode whose id is its path."""

import re
from collections.abc import Sequence, Set
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from itertools import takewhile

from formats.records import DEFAULT_SCOPE, EpisodeRecord
from formats.source import File
from formats.tables.cells import text_of

DOCUMENT_SUFFIXES = (".txt", ".md", ".markdown", ".text", ".rst")
_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_FRONT_MATTER_DATE = re.compile(r"\A--- *\n(?:.*\n){0,50}?date: *['\"]?(\d{4}-\d\d-\d\d)")


@dataclass(frozen=True)
class Document:
    file: File
    scope: str
    id: str
    is_filed: bool  # in a folder that has its scope's name

    def episode(self) -> EpisodeRecord | None:
        text = text_of(self.file.text())
        return EpisodeRecord(self.scope, self.id, text, _date(self.file.path.name, text)) if text else None


def describes_data(file: File) -> bool:
    """Tell whether a document has the name of one that comes with data, and is no part of it."""
    return file.path.stem.lower() in ("readme", "license", "licence", "prompt", "system_prompt", "system-prompt")


def placed(files: Sequence[File], scopes: Set[str]) -> list[Document]:
    """Give each document a scope and an id. All share one scope, unless a table names their folder as one."""
    folders = zip(*(file.path.parent.parts for file in files), strict=False)
    root = len(list(takewhile(lambda names: len(set(names)) == 1, folders)))
    named = scopes - {""}
    shared = next(iter(named)) if len(named) == 1 else DEFAULT_SCOPE
    documents = []
    for file in sorted(files, key=lambda file: [part.zfill(12) for part in re.split(r"(\d+)", file.name)]):
        parts = file.path.parts
        depth = next((index for index, part in enumerate(parts[:-1]) if part in named), None)
        scope, path = (shared, parts[root:]) if depth is None else (parts[depth], parts[depth + 1 :])
        documents.append(Document(file, scope, "/".join(path), depth is not None))
    return documents


def _date(name: str, text: str) -> datetime | None:
    for written in [*_FRONT_MATTER_DATE.findall(text), *_DATE.findall(name)]:
        with suppress(ValueError):
            return datetime.fromisoformat(written)
    return None
