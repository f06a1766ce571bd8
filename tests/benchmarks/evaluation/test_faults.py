import pytest

from tests.benchmarks.evaluation.programs import FEW, RAW, READ
from tests.scripted import server as faults


def test_a_filtered_case_is_not_measured_and_lowers_nothing(world):
    world.server.fault = lambda call: (
        faults.FILTERED if "<memory>" in call.text and "Where is the kettle" in call.text else None
    )
    evaluation = world.evaluate(dataset=world.dataset(FEW))
    assert evaluation.status == "scored"
    assert evaluation.measured == 5
    assert evaluation.score == pytest.approx(3 / 5)


@pytest.mark.parametrize("stage", ["<memory>", "<episode"])
def test_a_case_is_lost_where_the_server_cut_a_prompt(world, stage):
    padding = " and so forth" * 100
    case = {
        "text": f"The kettle is in the attic{padding}",
        "question": f"Where is the kettle{padding}?",
        "answer": "attic",
    }
    world.server.fault = lambda call: faults.Fault(usage={"input": 50}) if stage in call.text else None
    evaluation = world.evaluate(dataset=world.dataset([case]))
    assert evaluation.score is None
    assert "Raise the server's context length" in evaluation.error


def test_a_model_that_fails_on_most_gives_no_score(world):
    world.server.fault = faults.MALFORMED
    evaluation = world.evaluate(dataset=world.dataset(FEW))
    assert evaluation.status == "not_measured"
    assert evaluation.score is None
    assert "failed on 6 of 6 episodes" in evaluation.error


def test_a_prompt_that_the_program_made_too_long_scores_zero(world):
    world.server.fault = lambda call: faults.TOO_LONG if "<memory>" in call.text else None
    assert world.evaluate(dataset=world.dataset(FEW)).score == 0


def test_a_program_that_overruns_its_memory_is_invalid_at_once(world):
    evaluation = world.evaluate(RAW.replace(READ, "return str(bytearray(2**32))"))
    assert evaluation.status == "invalid"
    assert evaluation.score is None
    assert evaluation.done == 0
