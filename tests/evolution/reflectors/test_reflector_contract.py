"""What every `Reflector` must do."""

import ast
import inspect
from dataclasses import replace
from types import SimpleNamespace

import pytest

from benchmarks.causes import Cause
from evolution.reflectors.base import Reflector
from evolution.reflectors.brief import Brief, Evidence, Example
from evolution.reflectors.external import ExternalReflector
from evolution.reflectors.investigating import InvestigatingReflector
from evolution.reflectors.model import ModelReflector
from evolution.reflectors.rules import RuleReflector
from mstar_runtime.calls.call_store import NoStore
from mstar_runtime.calls.throttle import Throttle
from mstar_runtime.chat import Reply
from mstar_runtime.door import Door
from mstar_runtime.errors import RequestFault
from programs.patching import PatchError, apply_patch
from tests.scripted.models import NOTES, replacing

MISSED = Evidence("The kettle is in the attic.", None, stored=True, retrieved=False, cut=False)
FAILURE = Example("Where is the kettle?", "attic", "unknown", 0, Cause.NOT_RETRIEVED, evidence=(MISSED,))
BRIEF = Brief("notes", NOTES, 0.3, (FAILURE,), causes={Cause.NOT_RETRIEVED: 1}, generation=1)
ANSWER = replacing("KEEP = 3", "KEEP = 9")


def door_that_says(text):
    backend = SimpleNamespace(identity="scripted", max_tokens=100, send=lambda request: Reply(text))
    return Door(backend, NoStore(), Throttle(1))


def model_that_says(text):
    return ModelReflector(door_that_says(text))


REFLECTORS = {
    "model": model_that_says(ANSWER),
    "investigating": InvestigatingReflector(door_that_says(ANSWER), steps=2),
    "rules": RuleReflector(),
    "external": ExternalReflector(ANSWER),
}
every_reflector = pytest.mark.parametrize("reflector", REFLECTORS.values(), ids=REFLECTORS)


@every_reflector
def test_it_takes_what_the_protocol_gives(reflector):
    assert inspect.signature(type(reflector).propose).parameters.keys() >= (
        inspect.signature(Reflector.propose).parameters.keys()
    )


@every_reflector
def test_its_patch_turns_the_parent_into_another_program(reflector):
    child = apply_patch(BRIEF.source, reflector.propose(BRIEF).patch)
    assert ast.dump(ast.parse(child)) != ast.dump(ast.parse(BRIEF.source))


@every_reflector
def test_it_says_what_it_changes_and_why(reflector):
    proposal = reflector.propose(BRIEF)
    assert proposal.title
    assert proposal.diagnosis


@every_reflector
def test_the_same_brief_gets_the_same_proposal(reflector):
    assert reflector.propose(BRIEF) == reflector.propose(BRIEF)


def test_rules_with_nothing_to_try_propose_nothing():
    assert RuleReflector().propose(replace(BRIEF, examples=(), causes={})) is None


def test_a_model_that_gives_no_patch_is_a_fault_of_the_request():
    with pytest.raises(RequestFault):
        model_that_says("I have no idea.").propose(BRIEF)


def test_an_external_answer_with_no_patch_fails_when_it_is_applied():
    proposal = ExternalReflector("I have no idea.").propose(BRIEF)
    with pytest.raises(PatchError):
        apply_patch(BRIEF.source, proposal.patch)
