"""Pages through a scope's episodes for a reflector."""

import json
import re

from benchmarks.models import Episode
from evolution.search.experiments.open_cases import OpenCases
from mstar_runtime.text import one_line, shorten

PAGE_CHARS = 8_000
_LINE = re.compile(r".{1,1000}(?:\s|\Z)|.{1,1000}")  # a longer one is split at a space, so that it fits a page


def page(open_cases: OpenCases, scope: str, search: str, offset: int) -> str:
    """Return the lines after the offset that have every word of the search, under their episodes' headings."""
    lines = [
        (_heading(episode), line.strip())
        for episode in open_cases.episodes(open_cases.scope(scope))
        for line in _LINE.findall(episode.text)
        if line.strip()
    ]
    words = search.casefold().split()
    found = [n for n, (_, line) in enumerate(lines, 1) if all(word in line.casefold() for word in words)]
    shown, last, more, room = [], "", "", PAGE_CHARS
    for number in (number for number in found if number > offset):
        heading, line = lines[number - 1]
        text = f"{number}: {line}" if heading == last else f"{heading}\n{number}: {line}"
        if (room := room - len(text)) < 0:
            more = f" For more, give offset {number - 1}."
            break
        shown.append(text)
        last = heading
    return "\n".join([f"{len(found):,} of {len(lines):,} lines match.{more}", *shown])


def _heading(episode: Episode) -> str:
    time = f", {episode.local_time:%Y-%m-%d %H:%M}" if episode.time else ""
    outcome = f", outcome {shorten(one_line(episode.outcome), 100)}" if episode.outcome else ""
    metadata = json.dumps(episode.record.metadata, ensure_ascii=False, sort_keys=True)
    details = f", metadata {shorten(metadata, 500)}" if metadata != "{}" else ""
    return f"Episode {episode.key}{time}{outcome}{details}"
