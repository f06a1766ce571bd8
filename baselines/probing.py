"""Tests whether an outside memory works: one write, one recall and one deletion, in a scope of their own."""

import time
from collections.abc import Callable, Sequence
from typing import NoReturn

from baselines.kinds import KINDS
from baselines.references import options_of, unmet_need
from baselines.scopes import Scratch
from mstar_runtime.chat import Request
from mstar_runtime.contract import Episode, Outcome
from mstar_runtime.errors import Unavailable
from mstar_runtime.local.agent import ReaderAgent
from mstar_runtime.memory import MemorySystem, Models
from programs.models import Program
from providers.probing import Probe
from teams.errors import Refused

ANSWER = "Tallinn"
EPISODE = Episode("probe", f"The spare parts are kept in our warehouse in {ANSWER}.")
QUESTION = "Where are the spare parts kept?"


class _NeedsModel(Unavailable):
    """A test has no account to pay from."""


class _NoModels:
    def complete(self, request: Request) -> NoReturn:
        raise _NeedsModel

    def embed(self, texts: Sequence[str]) -> NoReturn:
        raise _NeedsModel


def test(program: Program) -> list[Probe]:
    none = _NoModels()
    scratch = Scratch(program, Models(ReaderAgent(none.complete), none.complete, none), None)
    findings: list[Probe] = []
    try:
        for step in (_write, _recall):
            findings.append(step(scratch))
            if not findings[-1].ok:
                break
    finally:
        problem = scratch.close()
    if findings[0].ok:
        findings.append(Probe("Delete", not problem, problem or "It deleted the test's scope."))
    return findings


def require_working(program: Program) -> None:
    if program.kind and (problem := _problem(program)):
        raise Refused(f"The baseline {program} does not work, so the run was not started. {problem}")


def _problem(program: Program) -> str:
    """Say why a memory does not work, if so. One that uses only Mstar's models is checked, and not tried."""
    kind = KINDS[program.kind]
    try:
        if not kind.metered:
            return next((finding.text for finding in test(program) if not finding.ok), "")
        if not unmet_need(program, builtin_reader=False):
            kind.check(options_of(program))
    except _NeedsModel:
        pass
    except Unavailable as error:
        return str(error)
    return ""


def _write(scratch: Scratch) -> Probe:
    outcome, took = _tried(scratch, lambda system: system.write([EPISODE])[0].outcome)
    if not outcome.error:
        scratch.note_written()
    return Probe("Write", not outcome.error, outcome.error or f"It took an episode in {took}.")


def _recall(scratch: Scratch) -> Probe:
    outcome, took = _tried(scratch, lambda system: system.recall([QUESTION])[0].outcome)
    if outcome.error:
        return Probe("Recall", False, outcome.error)
    if ANSWER.lower() in outcome.text.lower():
        return Probe("Recall", True, f"It gave back what was written, in {took}.")
    advice = "If it stores in the background, make it answer a write only once that can be recalled."
    return Probe("Recall", True, f"It answered in {took}, but without what was just written. {advice}", doubtful=True)


def _tried(scratch: Scratch, work: Callable[[MemorySystem], Outcome]) -> tuple[Outcome, str]:
    started = time.monotonic()
    try:
        outcome = scratch.use(work)
    except _NeedsModel:
        raise
    except Unavailable as error:
        outcome = Outcome(error=str(error))
    return outcome, f"{time.monotonic() - started:.2f} s"
