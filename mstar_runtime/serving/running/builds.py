"""Which program a store is built for."""

import logging

from ..records import checkpoints
from .extraction import Extractor
from .program import ServedProgram

logger = logging.getLogger("mstar")


def check(program: ServedProgram, extractor: Extractor, *, warn: bool) -> None:
    """Adopt a store that is empty, or of format 1 with this program's extractions. Warn of another program's."""
    journal = program.journal
    if (built_for := journal.fact("program")) == program.key:
        return
    scopes = journal.scopes(1)
    if not scopes or (not built_for and _seems_ours(program, extractor, scopes[0])):
        adopt(program)
    elif warn:
        logger.warning(
            "This store was built for another program or embedder, or with other sources. Each scope will be rebuilt "
            "inside its first read, which may call the model for every episode. "
            "Run `upgrade` first, which can also estimate the calls."
        )


def adopt(program: ServedProgram) -> None:
    """Mark the store as this program's. The last one's checkpoints and all replies stay, as the way back."""
    journal = program.journal
    if (last := journal.fact("program")) != program.key:
        checkpoints.keep_only(journal, program.key, last)
        journal.note("program", program.key)
    journal.note("embedder", program.embedder_name)


def _seems_ours(program: ServedProgram, extractor: Extractor, scope: str) -> bool:
    if program.uses_vectors and program.journal.fact("embedder") not in ("", program.embedder_name):
        return False
    episodes = program.journal.episodes(scope, 5)
    return not program.extracts or any(extractor.stored(event) is not None for event in episodes)
