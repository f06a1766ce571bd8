"""The evidence of cases that came from corrections and feedback."""

from datetime import datetime

import pytest

from benchmarks.evaluation.corrections import with_evidence
from formats.records import CaseRecord
from mstar_runtime.chat import Message
from mstar_runtime.contract import Episode

SAID = [
    "user: Ida Roth here. Send the bills to Ben Roth.\nassistant: Sorry, noted. Can I help with anything else?",
    "user: Ring 555 0101. I cannot eat peanuts.",
    "user: From now on Eva Roth pays. Our floor is 3.",
    "user: Ring 555 0199 instead. Ida Roth here again.",
    "user: Actually it is 555 0142.",  # after the question
]
EPISODES = [Episode(f"e{day}", text, datetime(2026, 3, day)) for day, text in enumerate(SAID, 1)]


@pytest.mark.parametrize(
    ("answer", "wrong", "evidence"),
    [
        ("Sorry! It is 555 0199. Can I help with anything else?", "It is 555 0101.", ["user: Ring 555 0199 instead."]),
        ("Eva Roth", True, ["user: From now on Eva Roth pays."]),
        ("Sorry! You must avoid peanuts. Anything else?", "You must avoid eggs.", ["I cannot eat peanuts."]),
        ("It is Eva Roth. She is on floor 3.", True, ["user: From now on Eva Roth pays.", "Our floor is 3."]),
        ("Sorry! It is 555 0142. Can I help with anything else?", True, []),
        ("Sorry! It is Max Roth. Can I help with anything else?", True, []),
        ("No.", "Yes.", []),
        ("", True, []),
    ],
)
def test_the_evidence_is_where_the_corrected_fact_was_said_before(answer, wrong, evidence):
    asked = (Message("user", "What do you have for me?"),)
    case = CaseRecord("s", "r", asked, answer, time=datetime(2026, 3, 5), extra={"reported": wrong})
    texts = {episode.id: episode.text for episode in EPISODES}
    assert [texts[span.episode][span.start : span.end] for span in with_evidence(case, EPISODES).evidence] == evidence
