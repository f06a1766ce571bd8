from datetime import datetime

import pytest

from evolution.reflectors.rules import remedies
from mstar_runtime.contract import Episode
from mstar_runtime.sandbox import Sandbox
from programs.catalogue import builtin_sources
from programs.patching import apply_patch
from tests.runtime.sandbox.test_sandbox import Words

SOURCE = builtin_sources()["hybrid-search"]
MARCH = datetime(2026, 3, 2)


def recall(texts, question, source=SOURCE, time=None):
    """It has no chat model to call."""
    with Sandbox(source, complete=None, embedder=Words()) as box:
        errors = [box.write(None, Episode(str(number), text, time)).error for number, text in enumerate(texts)]
        [outcome] = box.read([{"text": question}])
    assert not any([*errors, outcome.error])
    return outcome.text


def test_it_tells_templated_records_apart_and_shows_the_best_last():
    texts = [f"Order{number} is on its way to town{number % 7}." for number in range(100, 140)]
    assert recall(texts, "Where is Order123 going?").endswith(texts[23])


@pytest.mark.parametrize(
    ("fact", "question"), [("备用钥匙放在蓝色花盆下面。", "钥匙在哪里"), ("กุญแจสำรองอยู่ใต้กระถาง", "กุญแจอยู่ที่ไหน")]
)
def test_keywords_are_found_in_scripts_without_spaces(fact, question):
    by_keywords = SOURCE.replace("MEANING = 0.6", "MEANING = 0").replace("RERANKER = 2.0", "RERANKER = 0")
    assert recall([fact, *(f"note {number}" for number in range(20))], question, by_keywords).endswith(fact)


def test_a_passage_is_dated_and_so_is_its_yesterday():
    assert recall(["We moved yesterday."], "When?", time=MARCH) == "[2 March 2026] We moved yesterday (1 March 2026)."


def test_the_short_lines_of_a_long_form_stay_together():
    form = "Ticket 41\nTown: York\n" + "A long line of thanks and apologies that every ticket has.\n" * 9
    assert "Ticket 41\nTown: York" in recall([form], "Which town is ticket 41 from?")


def test_a_long_text_gives_whole_passages_within_the_budget():
    context = recall([" ".join(f"Sentence {number} is about a ladder." for number in range(400))], "ladder")
    assert len(context) <= 2_200
    assert {line[-7:] for line in context.split("\n")} == {"ladder."}


@pytest.mark.parametrize("question", ["", "?!", 'a "quoted" NEAR(word) AND *', "“—”"])
def test_any_question_and_any_episode_is_taken(question):
    assert "x" * 400 in recall(["", " \n", "x" * 1_000, "…"], question)


@pytest.mark.parametrize(
    ("said", "meant"),
    [
        ("two years ago", "in 2024"),
        ("last month", "in February 2026"),
        ("last Friday", "the friday before 2 March 2026"),
    ],
)
def test_the_rule_for_periods_turns_them_into_dates(said, meant):
    patched = apply_patch(apply_patch(SOURCE, remedies._patch("periods")), remedies._patch("one_date"))
    assert recall([f"We moved {said}.", "Other."], "When was it that we moved?", patched, MARCH).endswith(
        f"moved {meant}."
    )


@pytest.mark.parametrize("question", ["What is Ann\u2019s colour?", "What is the colour of Ann Lee?"])
def test_the_speaker_is_known_by_any_part_of_the_name(question):
    texts = ["Ann Lee: It is red.", *(f"Bob: The colour of car {number} is blue." for number in range(9))]
    assert recall(texts, question, SOURCE.replace("RERANKER = 2.0", "RERANKER = 0")).endswith(texts[0])


def test_the_best_passage_is_cut_where_none_fits():
    assert recall(["ladder " * 50], "ladder", SOURCE.replace("CHARS = 2_200", "CHARS = 13")) == "ladder ladder"


def test_a_turkish_capital_is_no_relative_day():
    assert recall(["TON\u0130GHT"], "When?", time=MARCH) == "[2 March 2026] TON\u0130GHT"
