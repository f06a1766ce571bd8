import sqlite3
from dataclasses import replace
from datetime import datetime
from unittest.mock import Mock

import pytest

from benchmarks.causes import Cause
from evolution.models import Patch
from evolution.reflectors.brief import Brief, Change, Evidence, Example, SampleWrite
from evolution.reflectors.rules import RuleReflector
from evolution.reflectors.rules.remedies import add_keywords, ask_for_brevity
from evolution.reflectors.rules.symptoms import Symptoms
from programs.catalogue import builtin_sources
from programs.patching import apply_patch
from programs.trial import vet
from providers.choices import Cast
from tests.scripted.models import NOTES, rows


def test_the_rule_based_reflector_patches_from_real_failures_until_it_has_nothing_left(world):
    records = [
        row | {"text": row["text"] + "\nAna: hello\nBen: hello again"} if "text" in row else row for row in rows(4, 6)
    ]
    run = world.evolve(world.dataset(records), cast=Cast(world.agent, embedder=world.embedder), generations=40)
    first = Patch.objects.earliest("pk")
    failures = {
        result.case_id
        for each in (run.baseline.evaluation, first.generation.rotating)
        for result in each.results.all()
        if result.failed
    }
    assert first.writer == "rule-based reflector"
    assert first.title == "Index the episodes' own lines"
    assert f"In {len(failures)} of {len(failures)} failures" in first.diagnosis
    assert run.status == "finished"
    assert run.ending == "The reflector has nothing left to try."
    assert not Patch.objects.filter(status="failed").exists()


@pytest.mark.parametrize(
    ("about", "asks"), [({}, True), ({"system_prompt": "{memory}"}, False), ({"judged": True}, False)]
)
def test_shorter_answers_are_not_asked_for_under_her_prompt_or_a_judge(about, asks):
    wordy = Example("Where?", "York", "I think that it may well be in York.", 0.2, Cause.WRONG_ANSWER)
    brief = Brief(parent="notes", source=NOTES, score=0.2, examples=(wordy,), **about)
    assert bool(ask_for_brevity(NOTES, Symptoms(brief))) == asks


def brief_on(source):
    missed = Evidence("I moved a few days ago.", None, stored=True, retrieved=False, cut=False)
    failures = (
        Example("When did I move?", "May", "June", 0, Cause.NOT_RETRIEVED, "x" * 2_000, evidence=(missed,)),
        Example("Where do I live now?", "York", "Hull", 0, Cause.WRONG_ANSWER, "y" * 2_000),
    )
    return Brief("g", source, 0.3, failures, write=SampleWrite("Hello", datetime(2024, 5, 1), None))


def test_the_rules_for_hybrid_search_apply_one_upon_another():
    source, titles = builtin_sources()["hybrid-search"], []
    while proposal := RuleReflector().propose(brief_on(source)):
        source = apply_patch(source, proposal.patch)
        titles.append(proposal.title)
        assert len(titles) < 10, titles
    assert all(mark in source for mark in ("TOP_K", "toolkit.rerank", "ASKS_NOW", "VAGUE"))
    assert not vet(source).error


@pytest.mark.parametrize(("score", "again"), [(0.2, False), (0.3, False), (None, False), (0.4, True)])
def test_only_a_patch_that_gained_is_tried_on_another_parent(score, again):
    brief = brief_on(builtin_sources()["hybrid-search"])
    first = RuleReflector().propose(brief).title
    history = (Change(first, "another", "g1", score=score, parent_score=0.3),)
    assert (RuleReflector().propose(replace(brief, history=history)).title == first) == again


def test_the_keyword_patch_finds_a_chinese_word():
    texts, question = ["今天天气很好", "我把护照放在抽屉里了"], "护照在哪里"
    missed = Evidence(texts[1], None, stored=True, retrieved=False, cut=False)
    failure = Example(question, "抽屉", "", 0, Cause.NOT_RETRIEVED, evidence=(missed,))
    source, program = builtin_sources()["vector-search"], {"__name__": __name__}
    exec(apply_patch(source, add_keywords(source, Symptoms(Brief("g", source, 0, (failure,)))).patch), program)
    memory = program["KnowledgeBase"](Mock(db=sqlite3.connect(":memory:")))
    for text in texts:
        memory.write(None, text)
    assert memory.matching(question, 5) == [1]
    memory.toolkit.db.close()
