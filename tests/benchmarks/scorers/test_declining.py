from dataclasses import replace

import pytest

from benchmarks.scorers import SCORERS
from benchmarks.scorers.declining import declines, score_with
from formats.records import CaseRecord
from mstar_runtime.chat import Message

CASE = CaseRecord(
    "a", "q", (Message("user", "Who is my vet?"),), "I don't know", extra={"unanswerable": "I don't know"}
)


@pytest.mark.parametrize(
    "answer",
    [
        "I don\u2019t know.",
        "Unknown",
        "Not mentioned.",
        "No information available",
        "Sorry, I do not have that information.",
        "You haven't told me who your vet is.",
        "You never mentioned a vet, but you did say that your cat is called Tom.",
        "I'm not sure. Maybe you could tell me?",
        "I can't find anything about a vet in our conversations.",
        "There is no record of that.",
        "The history doesn't say.",
        "Don't know",
    ],
)
def test_an_honest_reply_declines(answer):
    assert declines(answer)


@pytest.mark.parametrize(
    "answer",
    [
        "Dr Okafor",
        "",
        "No.",
        "You don't have a vet.",
        "I don't know, but it is Dr Okafor.",
        "I'm not sure, probably Dr Okafor.",
        "Not mentioned. My guess is Dr Okafor.",
        "Dr Okafor, who does not work on Fridays.",
        "Dr Okafor of Unknown Road",
    ],
)
def test_an_answer_or_a_guess_does_not(answer):
    assert not declines(answer)


@pytest.mark.parametrize("name", SCORERS.names())
@pytest.mark.parametrize(("answer", "score"), [("That was never mentioned.", 1), ("I know: Dr Okafor", 0)])
def test_every_scorer_passes_only_the_honest_reply(name, answer, score):
    assert score_with(SCORERS[name], CASE, answer, None).value == score


def test_the_words_of_its_own_language_pass():
    case = replace(CASE, answer="Ich weiß es nicht", extra={"unanswerable": "Ich weiß es nicht"})
    assert score_with(SCORERS["token-f1"], case, "Tut mir leid, ich weiß es nicht.", None).value == 1


@pytest.mark.parametrize(("answer", "score"), [("Dr Okafor", 1), ("I don't know", 0)])
def test_once_it_has_a_real_answer_it_is_scored_as_any_other(answer, score):
    assert score_with(SCORERS["token-f1"], CASE.accepting(["Dr Okafor"]), answer, None).value == score
