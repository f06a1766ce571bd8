"""Which program a store is built for."""

import logging

from ..records import checkpoints
from .extraction import Extractor
from .program import Program

logger = logging.getLogger("mstar")


def check(program: Program, extractor: Extractor) -> None:
    """A store that is empty becomes this program's, and so does one of format 1 that has its extractions."""
    journal = program.journal
    if (built_for := journal.fact("program")) == program.key:
        return
    scopes = journal.scopes(1)
    if not scopes or (not built_for and _seems_ours(program, extractor, scopes[0])):
        adopt(program)
    else:
        logger.warning(
            "This store was built for another program or embedder, or with other sources. Each scope will be rebuilt "
            "inside its first read, which may call the model for every episode. "
            "Run `upgrade` first, which can also estimate the calls."
        )


def adopt(program: Program) -> None:
    """The last program's checkpoints stay, as does every program's replies: they are the way back."""
    journal = program.journal
    if (last := journal.fact("program")) != program.key:
        checkpoints.keep_only(journal, program.key, last)
        journal.note("program", program.key)
    journal.note("embedder", program.embedder_name)


def _seems_ours(program: Program, extractor: Extractor, scope: str) -> bool:
    if program.uses_vectors and program.journal.fact("embedder") not in ("", program.embedder_name):
        return False
    episodes = program.journal.episodes(scope, 5)
    return not program.extracts or any(extractor.stored(scope, event) is not None for event in episodes)
