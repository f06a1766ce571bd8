"""What a provider's refusal, or its limits, do to a run."""

import pytest

from evolution.control import steering
from tests.scripted import bodies
from tests.scripted.models import rows
from tests.scripted.refusals import REFUSALS, UNKNOWN
from tests.scripted.server import Fault, after, reasons

pytestmark = pytest.mark.searches

TOKENS_A_MINUTE = REFUSALS["Groq: tokens a minute"].reply
LASTING = [REFUSALS["xAI: wrong key"].reply, REFUSALS["LiteLLM: budget, 422"].reply, UNKNOWN, TOKENS_A_MINUTE]


def on_reflector(fault):
    return lambda call: fault(call) if call.model == "reflector" else None


def reads_only(tokens):
    return on_reflector(lambda call: Fault(usage={"input": min(tokens, bodies.tokens(call.text))}))


@pytest.mark.parametrize("refusal", LASTING)
def test_a_refusal_of_the_account_loses_no_case(world, refusal):
    world.server.fault = after(25, refusal)
    run = world.evolve(generations=1)
    assert run.status == "paused"
    assert not run.tests.exists()
    world.server.fault = lambda call: None
    steering.resume(run, steering.Actor())
    assert world.drain(run).status == "finished"
    assert not any(each.lost for each in run.account.evaluations.all())


@pytest.mark.parametrize("fault", [*LASTING, reasons(10**6)])
def test_a_reflector_that_cannot_answer_costs_no_generation(world, fault):
    world.server.fault = on_reflector(fault)
    run = world.evolve()
    assert run.status == "paused"
    assert {each.state for each in run.generations.all()} <= {"rotating", "reflecting"}


def test_the_accounts_tokens_a_minute_never_score_a_program_zero(world):
    world.server.fault = lambda call: TOKENS_A_MINUTE if "<memory>" in call.text and "kettle0x0?" in call.text else None
    assert len(world.evaluate().lost) == 1


@pytest.mark.parametrize("steps", [0, 3])
def test_a_cut_brief_is_shortened_and_warned_of(world, steps):
    world.server.fault = reads_only(900)
    run = world.evolve(world.dataset(rows(3)), generations=1, rotating=6, tool_steps=steps)
    [cut, shortened] = world.requests("reflect")
    assert len(shortened) < len(cut)
    patch = run.generations.get().patches.get()
    assert "probably cut the prompt" in world.client().get(patch.get_absolute_url()).text
    assert run.events.filter(text__contains="Raise the server's context length").count() == 1


def test_a_cut_brief_that_brings_no_patch_pauses(world):
    world.server.fault, world.script.reflect = reads_only(500), lambda brief: "What is this about?"
    assert "Raise the server's context length" in world.evolve(generations=1).lane.reason
