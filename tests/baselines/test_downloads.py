"""Only an admin makes the server download a base model."""

import pytest
from huggingface_hub import constants

from baselines import references
from baselines.kinds.lora.kind import Lora
from evolution.control import comparisons, runs
from teams.errors import Refused


@pytest.fixture
def lora(world, tmp_path, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(Lora, "unmet_need", lambda *arguments, **options: "")
    monkeypatch.setattr(Lora, "check", lambda self, options: None)
    return references.find(world.team, "lora:model=some/model")


def compare(world, lora, by):
    return comparisons.start(comparisons.ComparisonPlan([lora], [world.dataset()], world.cast), by)


def evolve(world, lora, by):
    plan = world.plan()
    return runs.start(runs.RunPlan(plan.dataset, plan.settings, plan.cast, seeds=plan.seeds, baseline=lora), by)


@pytest.mark.parametrize("start", [compare, evolve])
def test_a_member_is_refused_and_an_admin_is_not(world, lora, start):
    with pytest.raises(Refused, match="download the base model some/model"):
        start(world, lora, world.person("member"))
    assert start(world, lora, world.owner)


def test_a_member_may_use_one_that_is_there(world, lora, tmp_path):
    snapshot = tmp_path / "models--some--model" / "snapshots" / "main"
    snapshot.mkdir(parents=True)
    (snapshot / "model.safetensors").touch()
    assert compare(world, lora, world.person("member"))
