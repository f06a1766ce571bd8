"""The reasoning effort and the output limit, from the environment and when a run resumes."""

import argparse

import pytest

from evolution.control import steering
from mstar_site.management.command import add_caps
from providers.environment import cast_from_environment, followed
from teams.errors import Refused
from tests.scripted.server import reasons


@pytest.fixture(autouse=True)
def named(world, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", world.server.url)
    for name in ("OPENAI_API_KEY", "MSTAR_REASONING_EFFORT", "MSTAR_OUTPUT_TOKENS", "MSTAR_JUDGE_MODEL"):
        monkeypatch.setenv(name, "")
    for role, model in {"AGENT": "agent", "REFLECTOR": "reflector", "EMBEDDING": "embedder"}.items():
        monkeypatch.setenv(f"MSTAR_{role}_MODEL", model)


def give(*flags):
    parser = argparse.ArgumentParser()
    add_caps(parser)
    parser.parse_args(flags)


def test_the_flag_overrides_the_setting(world, monkeypatch):
    monkeypatch.setenv("MSTAR_REASONING_EFFORT", "high")
    assert cast_from_environment(world.team).agent.options == {"reasoning_effort": "high"}
    give("--reasoning-effort", "low")
    assert cast_from_environment(world.team).reflector.options == {"reasoning_effort": "low"}


def test_an_unknown_effort_is_refused(world, monkeypatch):
    monkeypatch.setenv("MSTAR_REASONING_EFFORT", "lots")
    with pytest.raises(Refused, match="must be one of none, minimal"):
        cast_from_environment(world.team)


def test_a_resumed_run_follows_a_new_limit_and_effort_and_pays_for_nothing_twice(world):
    world.server.fault = reasons(150_000, "reflector")
    run = world.evolve(cast=cast_from_environment(world.team), generations=1)
    assert "128,000 tokens spent on reasoning. Lower the reasoning effort." in run.lane.reason
    before, paid = len(world.server.calls), {call.text for call in world.server.calls if call.model == "agent"}
    give("--output-tokens", "200000", "--reasoning-effort", "low")
    steering.recast(run, followed(run.cast, rename=False), steering.Actor())
    steering.resume(run, steering.Actor())
    assert world.drain(run).status == "finished"
    later = [call for call in world.server.calls[before:] if call.limit]
    sent = {(call.model, call.limit, call.body.get("reasoning_effort")) for call in later}
    assert sent == {("agent", 200_000, None), ("reflector", 200_000, "low")}
    assert not paid & {call.text for call in later}
