"""The built-in programs that a model evolved, each for one task. A file holds the seed's source and every patch."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import accumulate
from pathlib import Path

import pydantic

from programs.patching import apply_patch

FOLDER = Path(__file__).parent / "library" / "species"


@dataclass(frozen=True)
class Step:
    """One program of a lineage, with what it scored on the open cases that it was evolved on."""

    title: str
    diagnosis: str
    model_written: bool
    shown: float | None  # of the evidence
    score: float | None
    lines: tuple[str, ...]  # of its patch, or of the seed's whole source


@dataclass(frozen=True)
class Lineage:
    task: str
    about: str
    measured_by: str
    steps: tuple[Step, ...]  # from the seed down

    @property
    def title(self) -> str:
        return f"Evolved for {self.task}"

    @cached_property
    def sources(self) -> list[str]:
        seed, *patches = ("\n".join(step.lines) for step in self.steps)
        return list(accumulate(patches, apply_patch, initial=seed))

    def changes(self) -> Iterator[tuple[Step, str, str]]:
        """Yield each step after the seed, with the source before it and after it."""
        return zip(self.steps[1:], self.sources, self.sources[1:], strict=False)


@cache
def shipped() -> dict[str, Lineage]:
    """Return each species' lineage, by the name of its last program."""
    read = pydantic.TypeAdapter(Lineage).validate_json
    return {file.stem: read(file.read_bytes()) for file in sorted(FOLDER.glob("*.json"))}
