"""What the scorers that compare words take for the same answer, and what for another."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.scorers import scorer_for
from formats.records import CaseRecord
from mstar_runtime.chat import Message

NAMES = ("token-f1", "exact-match", "contains")


def pairs(text):
    return [tuple(pair.split(" | ")) for line in text.strip().split("\n") for pair in line.strip().split(" ;; ")]


SAME = pairs("""
    29 | $29.00 ;; $29 | 29 dollars ;; 29 € | EUR 29 ;; US$29 | 29 USD ;; 50% | 50 per cent ;; 50 | 50 % ;; %50 | 50%
    1,250 | 1250 ;; 1,250.50 | 1.250,5 ;; 1 250 | 1250 ;; 250\u202f125 | 250,125 ;; 1,00,000 | 100000 ;; 1'250 | 1250
    2,5 | 2.50 ;; .5 | 0.5 ;; 18 | +18 ;; -18 | \u221218 ;; -18 | minus 18 ;; -$5 | $-5 ;; 18 | 18. ;; 18 | - 18
    1/2 | ½ ;; 1/2 | 0.5 ;; 1½ | 1.5 ;; 1 1/3 | 1⅓ ;; 10² | 10^2 ;; 2.5 million | 2,500,000 ;; $5k | 5000
    3 | \u0663 ;; 2.5 | \u0662\u066b\u0665 ;; 42 | \u096a\u0968 ;; 42 | \uff14\uff12 ;; 3万 | 30000 ;; 25 | twenty-five
    1 | one ;; 1 day | one day ;; 3 cats | Three cats ;; 3 March | 3rd March ;; 07 May | 7 May ;; 42 | **42**
    25mg | 25 mg ;; 2.5mg | 2.5 milligrams ;; -18°C | -18 degrees Celsius ;; 5 µg | 5mcg ;; 5 km/h | 5km/h
    9:00 a.m. | 9am ;; 09:30 | 9:30 ;; 10-20 | 10\u201320 ;; 10-20 | 10 to 20 ;; $10-$20 | 10-20 ;; 1,2,3 | 1, 2, 3
    2026-03-02 | 2026-3-2 ;; 555-123-4567 | 5551234567 ;; v1.2.3 | 1.2.3 ;; About 2.50 | about 2.5 ;; ≤5 | <= 5
    C++ | c++. ;; C# | (c#) ;; .NET | .net ;; B-12 | b12 ;; U.S. | US ;; e-mail | email ;; don't | don\u2019t
    May 7,2023 | May 7, 2023 ;; #42 | 42 ;; $5m | 5,000,000 ;; -5 to -3 | -5 - -3
    İzmir | izmir ;; ISPARTA | \u0131sparta ;; DİYARBAKIR | Diyarbak\u0131r ;; INDIA | india ;; Straße | STRASSE
    مُحَمَّد | محمد ;; שָׁלוֹם | שלום ;; ｶﾞｽ | ガス ;; ? | ?
""")
DIFFERENT = pairs("""
    2.5 mg | 25 mg ;; -18 | 18 ;; 1/2 | 12 ;; 1/2 | 2/1 ;; 1/2 | 3/6 ;; 1½ | 11/2 ;; 10² | 102 ;; .5 | 5 ;; 1,5 | 15
    1,000 | 1 ;; 5 | 5 million ;; $29 | €29 ;; 5% | $5 ;; 29 dollars | 29 cents ;; -$5 | $5 ;; <5 | >5 ;; 1e-3 | 1e3
    25 mg | 25 g ;; 5 days | 5 weeks ;; 9am | 9pm ;; 1:30 | 130 ;; 1:30 | 30:1 ;; 3-1 | 1-3 ;; 10-20 | 1020
    10 | 10-20 ;; $5m | $5 ;; 10 to 20 | 20 to 10
    2026-03-04 | 2026-04-03 ;; 8 May 2023 | 7 May 2023 ;; two cats | three cats ;; 02134 | 2134 ;; 1990 | 1990s
    1.2.3 | 12.3 ;; 1.2.10 | 1.2.1 ;; Python 3.10 | Python 3.1 ;; v3.10 | v3.1 ;; 12 | B12 ;; 12A | 12
    A-1-23 | A-12-3
    parcel Order101 is late | parcel Order102 is late ;; take 2.5 mg twice daily | take 25 mg twice daily
    12345678901234567890123456789012 | 12345678901234567890123456789013
    C++ | C# ;; C | C++ ;; F# | F ;; .NET | net ;; A+ | A- ;; O- | O ;; k\u0131r | kir ;; año | ano
    कल | काल ;; か | が ;; سأل | سال
""")


def score(name, expected, answer, version=None):
    case = CaseRecord("s", "c", (Message("user", "Q"),), expected)
    return scorer_for(name, version).score(case, answer, None).value


@pytest.mark.parametrize(("one", "other"), SAME)
def test_another_spelling_gets_full_marks(one, other):
    assert {score(name, *pair) for name in NAMES for pair in ((one, other), (other, one))} == {1}


@pytest.mark.parametrize(("one", "other"), DIFFERENT)
def test_another_answer_does_not_pass(one, other):
    assert max(score(name, *pair) for name in NAMES for pair in ((one, other), (other, one))) < 0.5


@pytest.mark.parametrize(("one", "other"), SAME)
def test_an_answer_is_found_in_a_sentence(one, other):
    assert score("contains", one, f"It was, I think, {other}, as you said.") == (one != "?")


def test_a_change_from_one_number_to_another_is_no_range():
    assert score("contains", "20", "It rose from 10 to 20.") == 1


def test_a_thai_tone_mark_tells_words_apart():
    assert score("exact-match", "ข้าว", "ข่าว") == 0


@pytest.mark.parametrize(
    ("expected", "answer", "value"),
    [
        ("2.5 mg", "25 mg", 0.25),
        ("2.5 mg", "mg", 1 / 3),
        ("2.5 mg", "2.5", 2 / 3),
        ("2 March 2026", "March 2026", 0.8),
        ("Python 3.10", "3.10", 2 / 3),
        ("the red one", "red", 2 / 3),
        ("5 and $5", "$5 and €5", 1),
    ],
)
def test_token_f1_is_halved_only_for_a_wrong_or_absent_number(expected, answer, value):
    assert score("token-f1", expected, answer) == pytest.approx(value)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize(("expected", "answer", "value"), [("2.5 mg", "25 mg", 1), ("29", "$29.00", 0)])
def test_version_1_scores_as_it_did(name, expected, answer, value):
    assert score(name, expected, answer, version=1) == value


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.text("0159 .,:/-^'$%+#<ekamvI½²İ", min_size=1).filter(str.strip) | st.text(min_size=1).filter(str.strip))
def test_any_text_matches_itself(text):
    assert {score(name, text, text) for name in NAMES} == {1}


@pytest.mark.parametrize(
    ("expected", "answer", "value"),
    [
        ("9:00", "It opens at 9:00 am", 1),
        ("9:00", "It opens at 9:30 am", 0),
        ("29.5", "Paid 29.50", 1),
        ("15", "On March 15 200 units shipped", 1),
        ("555-1234", "5551234", 1),
        ("500-1000", "500 to 1000", 1),
        ("401k", "401(k)", 1),
        ("Plan A", "Plan B", 0),
        ("Plan A", "We chose plan a.", 1),
        ("blood type A", "Her blood type A is common", 1),
        ("x<5", "x>5", 0),
    ],
)
def test_what_an_answer_contains(expected, answer, value):
    assert scorer_for("contains").compare(answer, expected).value == value
