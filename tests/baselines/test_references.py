"""Naming an outside memory, and what cannot be done with one."""

from importlib import import_module
from importlib.metadata import EntryPoint

import pytest
from django.apps import apps

from baselines import probing, references
from baselines.kinds import KINDS
from evolution.library import bundles, packages
from mstar_site.plugin import MemoryKind, Outcome, Recall, Written
from programs import catalogue, publishing
from programs.models import Program
from teams.errors import Refused


class Newest(MemoryKind):
    options = {"keep": 1}

    def open(self, place, models):
        self.texts, self.keep = [], place.options["keep"]
        return self

    def write(self, episodes):
        self.texts += (episode.text for episode in episodes)
        return [Written(episode, None, Outcome()) for episode in episodes]

    def recall(self, questions, now=None, earlier=()):
        assert self.keep < 9, "too many"
        return [Recall(None, Outcome("\n".join(self.texts[-self.keep :]))) for _ in questions]

    def close(self):
        pass

    def delete(self, place):
        pass


@pytest.fixture
def plugin(monkeypatch):
    entry = EntryPoint("newest", f"{__name__}:Newest", "mstar.memories")
    monkeypatch.setattr(KINDS, "_installed", lambda: {"newest": entry})


@pytest.mark.parametrize(("reference", "score"), [("newest", 0.25), ("newest:keep=2", 0.5)])
def test_a_plugin_is_scored_with_its_options(world, plugin, houses, reference, score):
    assert world.evaluate(references.find(world.team, reference), houses).score == score


def test_a_plugins_own_error_is_its_outage(world, plugin, houses):
    evaluation = world.evaluate(references.find(world.team, "newest:keep=9"), houses)
    assert "newest:keep=9 failed: AssertionError: too many" in evaluation.account.lane.reason


def test_a_plugin_that_does_not_work_is_no_baseline(world, plugin):
    with pytest.raises(Refused, match="too many"):
        probing.require_working(references.find(world.team, "newest:keep=9"))


@pytest.mark.parametrize(
    ("reference", "cause"),
    [
        ("mem0ai:infer=maybe", "true or false"),
        ("mem0ai:top_k=0", "whole number"),
        ("mem0ai:speed=2", "one of infer, top_k"),
        ("http://ana:secret@127.0.0.1", "no name, password or query"),
        ("http://127.0.0.1/?key=secret", "no name, password or query"),
        ("http://", "must be like"),
    ],
)
def test_a_bad_reference_names_its_cause(world, reference, cause):
    with pytest.raises(Refused, match=cause) as refusal:
        references.find(world.team, reference, may_name_address=True)
    assert "secret@" not in str(refusal.value)


def test_two_spellings_name_one_memory(world, service):
    assert references.find(world.team, "mem0ai:infer=False") == references.find(world.team, "mem0ai: infer=false")
    found = [references.find(world.team, service.url + end, may_name_address=True) for end in ("", "/v1/")]
    assert found[0] == found[1]


@pytest.mark.parametrize(
    "use",
    [
        lambda world, hers: packages.package(hers),
        lambda world, hers: bundles.bundle(hers),
        lambda world, hers: publishing.publish(hers, "support", world.owner),
        lambda world, hers: world.start(seeds=[hers]),
        lambda world, hers: catalogue.find(world.team, "production"),
    ],
)
def test_it_cannot_stand_where_a_source_is_needed(world, hers, use):
    with pytest.raises(Refused, match="outside memory"):
        use(world, hers)


def test_the_name_mem0_asks_which_is_meant(world):
    with pytest.raises(Refused, match="mem0ai for the real one, or mem0-style"):
        references.find_offered(world.team, "mem0")


def test_our_rewrite_that_was_stored_as_mem0_keeps_its_row(world):
    stored = catalogue.builtin(world.team, "mem0-style")
    Program.objects.update(name="mem0")
    import_module("programs.migrations.0010_rename_mem0").rename(apps, None)
    assert catalogue.find(world.team, "mem0-style") == stored
