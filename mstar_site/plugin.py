"""Every type that a plugin needs. It can be imported without setting Django up. See docs/programs.md."""

from baselines.kinds.base import MemoryKind, Place
from benchmarks.environments.base import Environment, Game, State
from benchmarks.scorers.base import Grade, Score, Scorer
from formats.base import Format, Options, reading
from formats.records import CaseRecord, Contents, Criterion, DataError, EpisodeRecord, Span
from formats.source import File
from mstar_runtime.chat import Message, Reply, Request, Tool, ToolCall
from mstar_runtime.contract import Episode, Outcome
from mstar_runtime.door import Door
from mstar_runtime.errors import RequestFault, Unavailable
from mstar_runtime.memory import MemorySystem, Models, Recall, Written

__all__ = [
    *(
        "CaseRecord",
        "Contents",
        "Criterion",
        "DataError",
        "EpisodeRecord",
        "File",
        "Format",
        "Options",
        "Span",
        "reading",
    ),
    *("Grade", "Score", "Scorer"),
    *("Environment", "Game", "State"),
    *("Door", "Message", "Reply", "Request", "RequestFault", "Tool", "ToolCall", "Unavailable"),
    *("Episode", "MemoryKind", "MemorySystem", "Models", "Outcome", "Place", "Recall", "Written"),
]
