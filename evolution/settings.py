"""What a run is told to do. With its stored replies and people's decisions, this determines the run."""

import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields, replace
from typing import Any, Self

from benchmarks.scorers import SCORERS
from teams.errors import Refused

SEEDS = ("vector-search", "llm-summarizer", "experience-learner")  # the paper's
STRONG_SEED = "hybrid-search"
LOOKUP_SEED = "lookup-search"  # for a run that is granted a source
BUDGETS = ("read_calls", "write_calls", "read_tokens")
FEWEST_TO_CONFIRM = 20
MAX_TEXT = 20_000


@dataclass(frozen=True)
class Option:
    """How a setting is offered. The form, the API and the command are all made from these."""

    label: str
    help: str = ""
    range: tuple[int, int] | None = None
    choices: Mapping[str, str] | None = None
    live: bool = False  # it can change during a run
    listed: str = ""  # the form of one item, where it is a list with commas


def _option(default: Any, label: str, hint: str = "", **details: Any) -> Any:
    return field(default=default, metadata={"option": Option(label, hint, **details)})


_KINDS = {
    "evolution": "Evolve the whole program",
    "strategy": "Refine SelfMem's strategy note only",
    "gepa": "Evolve the always-on knowledge only (GEPA-style)",
}
_SELECTIONS = {
    "specialists": "by the cases on which each is best",
    "softmax": "by score, as in the paper",
    "best": "always the best",
    "line": "a single line of descent",
}
_REVIEWS = {"auto": "No review", "every": "Review every patch", "flagged": "Review flagged patches"}
_TIME_OUTS = {"approve": "approve it", "reject": "reject it"}
_SCORERS = {"": "the dataset's own", **{name: name for name in SCORERS.names()}}
_FREEZES = {"": "nothing", "code": "the code", "instructions": "the instructions"}


@dataclass(frozen=True)
class Settings:
    preset: str = "default"
    kind: str = _option("evolution", "Kind of run", choices=_KINDS)
    scorer: str = _option("", "Scorer", "How an answer is scored. auto asks whether it is right.", choices=_SCORERS)
    static: int = _option(120, "Open cases to score on", "At most. The same for every program.", range=(1, 100_000))
    rotating: int = _option(8, "Open cases to learn from", "Fresh ones, read for each patch.", range=(1, 1_000))
    test: int = _option(400, "Unseen cases", "At most. They are kept for the final test.", range=(1, 100_000))
    confirm: int = _option(40, "Open cases to confirm on", "Fresh ones, to check a new best.", range=(0, 100_000))
    generations: int = _option(20, "Generations", "In all. Each tries one patch.", range=(0, 10_000))
    patience: int = _option(0, "Stop after generations with no gain", "0 never does.", range=(0, 10_000), live=True)
    seed: int = _option(0, "Random seed", range=(0, 2**31))
    selection: str = _option("specialists", "Choose what to patch", choices=_SELECTIONS)
    racing: bool = _option(True, "Stop scoring a clearly worse program")
    width: int = _option(1, "Patches tried at once", "Faster, but each sees less. 1 under review.", range=(1, 16))
    review: str = _option("auto", "Review", "Whether a patch waits for your approval.", choices=_REVIEWS, live=True)
    review_minutes: int = _option(0, "Review time-out, in minutes", "0 waits for ever.", range=(0, 525_600), live=True)
    review_default: str = _option("reject", "When the time is out", choices=_TIME_OUTS, live=True)
    frozen: str = _option("", "Freeze", "What no patch may change.", choices=_FREEZES, live=True)
    guidance: str = _option("", "Guidance for the reflector", live=True)
    attempts: int = _option(0, "Attempts at each practice case", "Each is written to the memory.", range=(0, 10))
    read_chars: int = _option(100_000, "Most characters that a program may ask for", range=(100, 10_000_000))
    model_calls: int = _option(8, "Most calls that a write or read may ask for", range=(1, 1_000))
    rehearsals: bool = _option(
        True, "Rehearse each patch", "A free check that it still recalls the answers.", live=True
    )
    tool_steps: int = _option(
        12, "Tool steps for a reflector model", "For each patch. 0 is a single call.", range=(0, 100), live=True
    )
    merging: bool = _option(True, "Merge programs that win on different cases")
    lessons: bool = _option(
        True, "Keep lessons", "The reflector's notes. A run inherits those of the last on its data."
    )
    budget: str = _option(
        "", "Budget", "Such as read_calls=0, read_tokens=500. A program over it cannot lead.", listed="NAME=N"
    )
    wide_brief: bool = True
    species_due: bool = False  # the library's evolved programs are yet to be rehearsed, and may replace seeds
    references: str = ""  # built-in programs that the final test scores too, with commas

    @classmethod
    def of(cls, preset: str, **changes: Any) -> "Settings":
        if preset not in PRESETS:
            raise Refused(f"There is no preset {preset!r}. Choose one of: {', '.join(PRESETS)}.")
        settings = PRESETS[preset].changed(**changes)
        if changes.get("confirm") is not None:
            return settings
        # A confirmation pays for two programs, so it shrinks with the static cases.
        return replace(settings, confirm=min(settings.confirm, max(FEWEST_TO_CONFIRM, settings.static // 3)))

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        return cls(**{each.name: stored[each.name] for each in fields(cls) if each.name in stored})

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    def changed(self, **changes: Any) -> Self:
        """Return a copy with the changes, once they are checked. None leaves a setting as it is."""
        changes = {name: value for name, value in changes.items() if value is not None}
        for name, value in changes.items():
            if name in CHOICES and value not in CHOICES[name]:
                raise Refused(f"{name} must be one of {', '.join(map(repr, CHOICES[name]))}, not {value!r}.")
            if name in RANGES and not RANGES[name][0] <= value <= RANGES[name][1]:
                raise Refused(f"{name} must lie between {RANGES[name][0]:,} and {RANGES[name][1]:,}, not {value}.")
            if isinstance(value, str) and len(value) > MAX_TEXT:
                raise Refused(f"{name} may have {MAX_TEXT:,} characters, and has {len(value):,}.")
        _parse_budgets(changes.get("budget", ""))
        return replace(self, **changes)

    @property
    def budgets(self) -> dict[str, float]:
        return _parse_budgets(self.budget)

    @property
    def paper(self) -> bool:
        return self.preset == "paper"

    @property
    def learns(self) -> bool:
        """Say whether the run keeps lessons. The paper's methods show their reflectors none."""
        return self.lessons and self.kind == "evolution" and not self.paper

    @property
    def free_parents(self) -> bool:
        """Say whether a reflector may name its parent. The paper's methods and ablations prescribe how one is drawn."""
        return self.selection == "specialists" and self.kind == "evolution"

    @property
    def freeze(self) -> str:
        """Return what is frozen, by its name in programs.stages."""
        return {"strategy": "all-but-strategy", "gepa": "all-but-knowledge"}.get(self.kind, self.frozen)

    @property
    def limits(self) -> dict[str, int]:
        asked = {"read_chars": self.read_chars, "write_calls": self.model_calls, "read_calls": self.model_calls}
        return {} if (self.read_chars, self.model_calls) == (Settings.read_chars, Settings.model_calls) else asked


def _parse_budgets(text: str) -> dict[str, float]:
    budgets = {}
    for item in filter(None, map(str.strip, text.split(","))):
        if not (found := re.fullmatch(rf"({'|'.join(BUDGETS)})\s*=\s*([0-9]{{1,9}}(\.[0-9]+)?)", item)):
            raise Refused(f"A budget is NAME=N, with one of {', '.join(BUDGETS)} and a plain number, not {item!r}.")
        budgets[found[1]] = float(found[2])
    return budgets


OPTIONS: dict[str, Option] = {each.name: each.metadata["option"] for each in fields(Settings) if each.metadata}
TYPES = {name: type(getattr(Settings, name)) for name in OPTIONS}
LIVE = tuple(name for name, option in OPTIONS.items() if option.live)
CHOICES = {name: dict(option.choices) for name, option in OPTIONS.items() if option.choices}
RANGES = {name: option.range for name, option in OPTIONS.items() if option.range}
PRESETS = {
    "quick": Settings("quick", static=40, rotating=5, generations=8, test=150, confirm=20),
    "default": Settings(),
    "paper": Settings(
        "paper",
        static=60,
        rotating=5,
        test=100,
        confirm=0,
        selection="softmax",
        racing=False,
        rehearsals=False,
        tool_steps=0,
        merging=False,
        lessons=False,
        wide_brief=False,
    ),
}
