"""What a run is told to do. With its stored replies and people's decisions, this determines the run."""

from dataclasses import asdict, dataclass, fields, replace
from typing import Any, Self

from teams.errors import Refused

SEEDS = ("vector-search", "llm-summarizer", "experience-learner")
FEWEST_TO_CONFIRM = 20
CHOICES: dict[str, dict[str, str]] = {
    "selection": {
        "specialists": "by the cases on which each is best",
        "softmax": "by score, as in the paper",
        "best": "always the best parent",
        "line": "a single line of descent",
    },
    "review": {"auto": "No review", "every": "Review every patch", "flagged": "Review flagged patches"},
    "review_default": {"approve": "approve it", "reject": "reject it"},
    "frozen": {"": "nothing", "code": "the code", "instructions": "the instructions"},
    "kind": {
        "evolution": "Evolve the whole program",
        "strategy": "Refine SelfMem's strategy note only",
        "gepa": "Evolve the always-on knowledge only (GEPA-style)",
    },
}
RANGES = {
    "static": (1, 100_000),
    "rotating": (1, 1_000),
    "generations": (0, 10_000),
    "test": (1, 100_000),
    "confirm": (0, 100_000),
    "seed": (0, 2**31),
    "width": (1, 16),
    "patience": (0, 10_000),
    "review_minutes": (0, 60 * 24 * 365),
    "attempts": (0, 10),
    "read_chars": (100, 10_000_000),
    "model_calls": (1, 1_000),
}


@dataclass(frozen=True)
class Settings:
    preset: str = "default"
    kind: str = "evolution"
    static: int = 120  # the counts of cases are ceilings
    rotating: int = 8
    test: int = 400
    confirm: int = 40  # fresh cases on which a new leader must hold up
    generations: int = 20
    patience: int = 0  # stop after so many generations with no confirmed gain; 0 never does
    seed: int = 0
    selection: str = "specialists"
    racing: bool = True
    width: int = 1
    review: str = "auto"
    review_minutes: int = 0  # after which `review_default` applies; 0 waits for ever
    review_default: str = "reject"
    frozen: str = ""
    guidance: str = ""
    attempts: int = 0  # at each practice case
    read_chars: int = 100_000  # the ceiling on what a program may ask for
    model_calls: int = 8  # likewise, for a write and for a read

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
        return cls(**{field.name: stored[field.name] for field in fields(cls) if field.name in stored})

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    def changed(self, **changes: Any) -> Self:
        """None leaves a setting as it is."""
        changes = {name: value for name, value in changes.items() if value is not None}
        for name, value in changes.items():
            if name in CHOICES and value not in CHOICES[name]:
                raise Refused(f"{name} must be one of {', '.join(map(repr, CHOICES[name]))}, not {value!r}.")
            if name in RANGES and not RANGES[name][0] <= value <= RANGES[name][1]:
                raise Refused(f"{name} must lie between {RANGES[name][0]:,} and {RANGES[name][1]:,}, not {value}.")
        return replace(self, **changes)

    @property
    def paper(self) -> bool:
        return self.preset == "paper"

    @property
    def freeze(self) -> str:
        """As programs.stages enforces it."""
        return {"strategy": "all-but-strategy", "gepa": "all-but-knowledge"}.get(self.kind, self.frozen)

    @property
    def limits(self) -> dict[str, int]:
        asked = {"read_chars": self.read_chars, "write_calls": self.model_calls, "read_calls": self.model_calls}
        return {} if (self.read_chars, self.model_calls) == (Settings.read_chars, Settings.model_calls) else asked


PRESETS = {
    "quick": Settings("quick", static=40, rotating=5, generations=8, test=150, confirm=20),
    "default": Settings(),
    "paper": Settings("paper", static=60, rotating=5, test=100, confirm=0, selection="softmax", racing=False),
}
