"""A dataset's identity: its content, whatever file it came in."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import astuple

from formats.records import Contents

_ENCODER = json.JSONEncoder(default=str, sort_keys=True)


def digest_of(contents: Contents) -> str:
    """Hash the contents. The order of a scope's episodes counts, and the order of the cases does not."""
    digest = hashlib.sha256()
    for episode in sorted(contents.episodes, key=lambda episode: episode.scope):
        values: list[object] = [episode.scope, episode.id, episode.text, episode.time, episode.outcome]
        values += [episode.metadata] if episode.metadata else []
        digest.update(_line(values, episode.utc_offset))
    for case in sorted(contents.cases, key=lambda case: (case.scope, case.id)):
        scope, key, _, *rest, utc_offset = astuple(case)
        digest.update(_line([scope, key, [message.to_json() for message in case.messages], *rest], utc_offset))
    return digest.hexdigest()


def _line(values: Sequence[object], utc_offset: int | None) -> bytes:
    """Encode one record. An unset offset is left out: stored digests rest on that, and their files are gone."""
    values = values if utc_offset is None else [*values, utc_offset]
    return _ENCODER.encode(values).encode() + b"\n"
