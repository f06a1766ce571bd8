"""What a reflector is shown, and what it answers. No sealed case ever enters a brief."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from benchmarks.causes import Cause
from mstar_runtime.contract import Limits

MOST_LESSONS, NEW_LESSONS, LESSON_CHARS = 30, 3, 300  # on a page, in one reply, and in one lesson


@dataclass(frozen=True)
class Evidence:
    text: str
    time: datetime | None  # of its episode
    stored: bool | None  # None where that is not known
    retrieved: bool
    cut: bool  # `read` returned it, but beyond the limit


@dataclass(frozen=True)
class Example:
    """One case, as the parent handled it."""

    question: str
    expected: str
    answer: str
    score: float
    cause: Cause | None = None  # None for a success
    context: str = ""  # what the agent saw
    cut_chars: int = 0  # what `read` returned beyond that
    evidence: tuple[Evidence, ...] = ()
    query: Mapping[str, Any] | None = None
    category: str = ""
    reason: str = ""
    error: str = ""
    logs: tuple[str, ...] = ()
    pinned: bool = False  # a person asked for this case to be looked at
    name: str = ""  # by which the tools know it
    scope: str = ""
    reported: bool = False  # a person said that production got it wrong
    wrong_answer: str = ""  # that production gave
    comment: str = ""  # that came with the report


@dataclass(frozen=True)
class SampleWrite:
    text: str
    time: datetime | None
    item: Mapping[str, Any] | None  # None where `write` ignores the item


@dataclass(frozen=True)
class Change:
    """One patch that this run has tried."""

    title: str
    parent: str
    child: str = ""  # empty when no program came of it
    outcome: str = "scored"  # a Generation.Outcome
    score: float | None = None
    parent_score: float | None = None
    ancestor: bool = False  # it is part of the parent's own lineage
    note: str = ""  # why it failed, or how it did on fresh cases
    reviews: tuple[str, ...] = ()  # reviewers' reasons, and the diffs of their edits
    paired: int = 0  # where either score is partial, both are on just so many cases, which both programs completed
    lost: int = 0  # cases that the child tried, and that were not measured


@dataclass(frozen=True)
class Shift:
    """What the patch that made the parent did to the static cases: their questions, and never their answers."""

    title: str
    fixed: tuple[str, ...]
    broke: tuple[str, ...]


@dataclass(frozen=True)
class ReturnedPatch:
    """An earlier answer to this same brief, and why it came back."""

    text: str
    feedback: str
    title: str = ""
    from_person: bool = False  # a reviewer asked for a revision; otherwise a check failed


@dataclass(frozen=True)
class Overview:
    """The data, and what the parent costs."""

    scopes: int
    episodes: int
    episode_chars: int  # on average
    dated: bool
    open_cases: int
    best_score: float  # of the pool, on the static cases
    costs: Mapping[str, float]  # as Evaluation.serving_costs
    budgets: Mapping[str, float]


@dataclass(frozen=True)
class Partner:
    """A second program, to be merged into the parent."""

    name: str
    source: str
    score: float
    wins: tuple[str, ...]  # the questions that it gets right and the parent does not
    losses: tuple[str, ...]


@dataclass(frozen=True)
class Brief:
    parent: str
    source: str
    score: float  # on the static cases
    examples: tuple[Example, ...]  # the fresh rotating cases and pinned ones, failures and successes alike
    static_examples: tuple[Example, ...] = ()
    causes: Mapping[Cause, int] = field(default_factory=dict)  # of the failures among both
    write: SampleWrite | None = None
    stores: tuple[Mapping[str, Any], ...] = ()  # a few rows of each, as benchmarks.evaluation.summary keeps them
    write_notes: tuple[str, ...] = ()  # errors and log lines from writing
    log_words: Mapping[str, int] = field(default_factory=dict)  # how often each "word:" began a log line
    shift: Shift | None = None
    history: tuple[Change, ...] = ()
    returned: tuple[ReturnedPatch, ...] = ()
    known_sources: frozenset[str] = frozenset()  # of every program in the pool
    context_chars: int = 3_000  # the most that the agent can be shown, whatever the program asks for
    ceiling: Limits = field(default_factory=Limits)
    agent: str = ""
    small_agent: bool = False  # it is the built-in reader
    scorer: str = ""
    episodes: int = 0  # that a static evaluation writes
    guidance: str = ""
    frozen: str = ""  # as programs.stages names it
    generation: int = 0
    paper: bool = False  # show only what the paper's reflector sees
    lost: int = 0  # static cases that the parent tried, and that were not measured
    overview: Overview | None = None  # None gives the narrow brief, of a few whole cases
    partner: Partner | None = None
    answerer: str = ""  # the model that answers, where it is not the agent's
    system_prompt: str = ""  # the user's own
    answer_prompt: str = ""  # as the agent is sent it, with a name in the place of each part that varies
    judged: bool = False  # a model scores the answers
    tools: tuple[str, ...] = ()  # the names of those that the static cases offer
    outside_sources: tuple[str, ...] = ()  # the names of those that the run is granted
    lineage: tuple[str, ...] = ()  # from the parent's seed to the parent
    leader: str = ""
    parents: Mapping[str, float] = field(default_factory=dict)  # that a patch may name, with their scores
    lessons: tuple[str, ...] | None = None  # None where the run keeps no lessons


@dataclass(frozen=True)
class Proposal:
    title: str
    diagnosis: str
    patch: str  # in any form that programs.patching accepts
    warnings: tuple[str, ...] = ()  # of what the reflector was not shown
    parent: str = ""  # the program that it patches; empty means the brief's
    lessons: tuple[str, ...] = ()
    unlearned: tuple[str, ...] = ()  # the first words of lessons to take back
