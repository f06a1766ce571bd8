import pytest

from programs import catalogue
from providers.choices import Cast, builtin_reader
from teams.errors import Refused
from tests.benchmarks.evaluation.programs import FEW


def test_a_design_that_the_built_in_reader_cannot_serve_gets_no_score(world):
    evaluation = world.evaluate(catalogue.builtin(world.team, "mem0-style"), cast=Cast(builtin_reader(world.team)))
    assert evaluation.status == "not_measured"
    assert "needs a chat model" in evaluation.error


def test_the_built_in_reader_cannot_judge(world):
    with pytest.raises(Refused, match="cannot be"):
        world.evaluate(dataset=world.dataset(FEW, scorer="judge"), cast=Cast(builtin_reader(world.team)))
