"""Builds a store for another program, ahead of use. It only adds to the caches, so the old one can go on serving."""

import logging
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, nullcontext
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import Any

from ..analysis import methods_that_call_a_model
from ..chat import BUILTIN
from .failures import JournalError
from .journal import Journal
from .memory import ServedMemory
from .records import checkpoints
from .running import builds
from .running.extraction import Extractor
from .running.live import LiveScope
from .running.program import ServedProgram
from .store.events import Event
from .store.sqlite import file_of, unconverted

logger = logging.getLogger("mstar")
PATIENCE = 60.0
PASSES = 2  # the second takes in what was written during the first
_EPISODES = "SELECT count(*) FROM events WHERE scope = ? AND kind = 'write'"


@dataclass(frozen=True)
class Backlog:
    """What a program has yet to take in."""

    scopes: int = 0
    episodes: int = 0
    chars: int = 0
    calls: int = 0  # to the chat model; the program's own count at the most that it may make

    def __add__(self, other: "Backlog") -> "Backlog":
        return Backlog(*map(sum, zip(astuple(self), astuple(other), strict=True)))


@dataclass(frozen=True)
class Built:
    episodes: int  # in the scopes that needed building
    left_out: int  # of those, the ones that the program could not take in


def estimate(memory_class: type[ServedMemory], store: str | Path, **models: Any) -> int:
    """Count the calls to the chat model that `upgrade` needs."""
    return backlog(memory_class, store, **models).calls


def backlog(memory_class: type[ServedMemory], store: str | Path, **models: Any) -> Backlog:
    untouched = unconverted(file) if (file := _existing_file(store)) else nullcontext(store)
    with untouched as path, opened(memory_class, path, **models) as program:
        extractor = Extractor(program)
        return sum((_backlog(program, extractor, scope) for scope in _unbuilt(program)), Backlog())


def upgrade(
    memory_class: type[ServedMemory],
    store: str | Path,
    progress: Callable[[int, int], None] | None = None,
    **models: Any,
) -> int:
    """Build every scope, mark the store as this program's, and return the calls made to the chat model."""
    with opened(memory_class, store, **models) as program:
        build(program, progress)
        builds.adopt(program)
        return program.calls


def build(program: ServedProgram, progress: Callable[[int, int], None] | None = None) -> Built:
    """Build every scope. After an interruption, go on from there.

    `progress` is told how many scopes are done, and of how many.
    """
    extractor, done = Extractor(program), 0
    episodes, left_out = dict[str, int](), dict[str, int]()
    try:
        for _ in range(PASSES):
            scopes = _unbuilt(program)
            total = done + len(scopes)
            for scope in scopes:
                with closing(LiveScope(program, extractor, scope)) as live:
                    live.settle()
                    live.save(fewest=0)
                    if failures := live.failures():
                        logger.warning("In the scope %r: %s", scope, failures)
                    left_out[scope] = len(live.progress.failed)
                [(episodes[scope],)] = program.journal.run(_EPISODES, scope)
                done += 1
                if progress:
                    progress(done, total)
    except Exception:
        extractor.finish()
        raise
    finally:
        extractor.abandon()
    return Built(sum(episodes.values()), sum(left_out.values()))


@contextmanager
def opened(memory_class: type[ServedMemory], store: str | Path, **models: Any) -> Iterator[ServedProgram]:
    choice = memory_class.choose(**models)
    with closing(Journal(_existing_file(store) or store)) as journal:
        yield ServedProgram(memory_class.source, memory_class.scored, journal, choice, PATIENCE)


def _existing_file(store: str | Path) -> Path | None:
    """Return the store's file, or None for an address."""
    if "://" in str(store):
        return None
    if not (file := file_of(store)).exists():
        raise JournalError("There is no store at that path.")
    return file


def _unbuilt(program: ServedProgram) -> list[str]:
    journal = program.journal
    return [scope for scope in journal.scopes() if checkpoints.head(journal, scope, program.key) < journal.head(scope)]


def _backlog(program: ServedProgram, extractor: Extractor, scope: str) -> Backlog:
    declaration, callers = program.declaration, methods_that_call_a_model(program.source)
    events = program.journal.since(scope, checkpoints.head(program.journal, scope, program.key))
    writes = [event for event in events if event.kind == "write"]
    reads = sum(event.kind == "read" for event in events) if declaration.stateful_read else 0
    consolidations = _consolidations(events) if declaration.consolidates else 0
    uses = {"write": len(writes), "read": reads, "consolidate": consolidations}
    own = sum(uses[method] * getattr(declaration.granted, f"{method}_calls") for method in callers)
    builtin = program.model.name == BUILTIN
    missing = sum(extractor.stored(event) is None for event in writes) if program.extracts else 0
    extractions = missing * (len(declaration.item_fields) if builtin else 1)
    queries = reads if program.writes_queries and not builtin else 0
    chars = sum(len(event.body["text"]) for event in writes)
    return Backlog(1, len(writes), chars, int(own + extractions + queries))


def _consolidations(events: list[Event]) -> int:
    """Count the consolidations: one follows each run of writes."""
    kinds = [event.kind for event in events if event.kind != "forget"]
    return sum(kind == "write" and after != "write" for kind, after in zip(kinds, [*kinds[1:], ""], strict=False))
