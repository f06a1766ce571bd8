"""Keeps one scope in an adapter, trained afresh on all that has been written, so no later episode can be in it."""

import hashlib
import json
import threading
import time
from collections.abc import Sequence
from dataclasses import astuple, replace
from datetime import datetime
from importlib import import_module
from typing import Any

from baselines.kinds.base import Built, Place
from baselines.kinds.lora.lessons import Course, passages_of
from mstar_runtime.contract import Episode, Outcome
from mstar_runtime.memory import Earlier, ProgramMemory, Recall, Written

_model_lock = threading.Lock()  # scopes share one base model, and torch already uses every core


def network() -> Any:
    """Import the module `network`, which takes seconds and needs the extra."""
    return import_module("baselines.kinds.lora.network")


class LoraMemory:
    def __init__(self, place: Place, version: str) -> None:
        self._place, self._version, self._model = place, version, str(place.options["model"])
        self._passages: list[str] = []
        self._adapter: Built | None = None

    def write(self, episodes: Sequence[Episode]) -> list[Written]:
        return [Written(episode, None, self._write(episode)) for episode in episodes]

    def settle(self) -> float:
        if self._adapter or not self._passages:
            return 0
        options = self._place.options
        course = Course(tuple(self._passages), int(options["steps"]), int(options["seed"]))
        name = hashlib.sha256(json.dumps([self._version, self._model, astuple(course)]).encode()).hexdigest()
        with _model_lock:  # whoever held it may have trained this very adapter
            self._adapter = self._place.host.load(name)
            if self._adapter is None:
                self._adapter = self._train(course)
                self._place.host.save(name, self._adapter)
        return self._adapter.seconds

    def recall(self, questions: Sequence[str], now: datetime | None = None, earlier: Earlier = ()) -> list[Recall]:
        return [Recall(None, self._recall(question)) for question in questions]

    def close(self) -> None:
        self._passages, self._adapter = [], None

    def _write(self, episode: Episode) -> Outcome:
        if not episode.text.strip():
            return Outcome(error="The episode has no text.")
        self._passages += passages_of(episode)
        self._adapter = None
        return Outcome()

    def _train(self, course: Course) -> Built:
        report = self._place.host.report
        try:
            report("Loading the base model")
            loaded, started = network().loaded(self._model), time.monotonic()
            weights = loaded.train(course, lambda at: report(f"Training an adapter: step {at:,} of {course.steps:,}"))
            return Built(weights, time.monotonic() - started)
        finally:
            report("")

    def _recall(self, question: str) -> Outcome:
        self.settle()
        if self._adapter is None:
            return Outcome()
        with _model_lock:
            loaded, started = network().loaded(self._model), time.monotonic()
            return Outcome(loaded.generate(self._adapter.content, question), seconds=time.monotonic() - started)


class JoinedMemory:
    """An adapter and a text memory, which both take every episode and both answer every question."""

    def __init__(self, adapter: LoraMemory, text: ProgramMemory) -> None:
        self._adapter, self._text = adapter, text

    def write(self, episodes: Sequence[Episode]) -> list[Written]:
        pairs = zip(self._adapter.write(episodes), self._text.write(episodes), strict=True)
        return [replace(second, outcome=_joined(first.outcome, second.outcome)) for first, second in pairs]

    def settle(self) -> float:
        return self._adapter.settle()

    def recall(self, questions: Sequence[str], now: datetime | None = None, earlier: Earlier = ()) -> list[Recall]:
        """Recall from both. The program is given `now` with no zone, like all its times."""
        texts = self._text.recall(questions, now and now.replace(tzinfo=None), earlier)
        pairs = zip(self._adapter.recall(questions), texts, strict=True)
        return [replace(second, outcome=_joined(first.outcome, second.outcome)) for first, second in pairs]

    def close(self) -> None:
        self._adapter.close()
        self._text.close()


def _joined(adapter: Outcome, text: Outcome) -> Outcome:
    """Join two outcomes. The adapter's one line comes first, where the limit on a recall cannot cut it."""
    return replace(
        text,
        text="\n\n".join(filter(None, [adapter.text, text.text])),
        error=adapter.error or text.error,
        seconds=adapter.seconds + text.seconds,
    )
