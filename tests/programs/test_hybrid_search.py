import random
import re
import zlib
from datetime import datetime, timedelta

import pytest

from mstar_runtime.contract import Episode
from mstar_runtime.sandbox import Sandbox
from programs.catalogue import builtin_sources

SOURCE = builtin_sources()["hybrid-search"]
MARCH = datetime(2026, 3, 4)  # a Wednesday
CHORES = [
    f"The {thing} was {done}." for thing in ("roof", "fence", "boiler", "car", "bike") for done in ("washed", "sold")
]


class Words:
    """Embeds a text as a bag of words, so wide that two words seldom share a place."""

    def embed(self, texts):
        places = ({zlib.crc32(word.encode()) % 1_021 for word in re.findall(r"\w+", text.lower())} for text in texts)
        return [[float(place in each) for place in range(1_021)] for each in places]


def read(episodes, question, source=SOURCE, now=None):
    """It has no chat model to call."""
    with Sandbox(source, complete=None, embedder=Words()) as box:
        errors = [box.write(None, episode).error for episode in episodes]
        [outcome] = box.read([{"text": question}], now)
    assert not any([*errors, outcome.error])
    return outcome.text


def recall(texts, question, source=SOURCE, time=None):
    return read([Episode(str(number), text, time) for number, text in enumerate(texts)], question, source)


def daily(texts):
    """The last is of the day before MARCH."""
    return [Episode(str(number), text, MARCH + timedelta(number - len(texts))) for number, text in enumerate(texts)]


def within(chars):
    return SOURCE.replace("CONTEXT_CHARS = 2_200", f"CONTEXT_CHARS = {chars}")


def test_it_tells_templated_records_apart():
    texts = [f"Order{number} is on its way to town{number % 7}." for number in range(100, 140)]
    assert recall(texts, "Where is Order123 going?", within(50)) == texts[23]


@pytest.mark.parametrize(
    ("fact", "question"), [("备用钥匙放在蓝色花盆下面。", "钥匙在哪里"), ("กุญแจสำรองอยู่ใต้กระถาง", "กุญแจอยู่ที่ไหน")]
)
def test_keywords_are_found_in_scripts_without_spaces(fact, question):
    source = within(len(fact)).replace("RELEVANT = 0.25", "RELEVANT = 0.01")  # this embedder finds no meaning in them
    assert recall([fact, *CHORES], question, source) == fact


def test_a_question_is_shown_with_the_turn_that_answers_it():
    talk = "Ann: Which instrument did you take up in the end, after all that?\nBob: The oboe, to everybody's surprise."
    assert talk in recall([talk, *CHORES], "Which instrument was taken up?", within(130))


def test_every_item_of_a_list_is_shown_in_time_order():
    trips = [f"I visited {town}." for town in ("Oslo", "Lima", "Cairo", "Perth", "Quito", "Hanoi", "Turin")]
    context = read(daily([*trips[:3], *CHORES, *trips[3:]])[::-1], "Which towns have I visited?", within(260))
    assert [line.partition("] ")[2] for line in context.split("\n") if "visited" in line] == trips


@pytest.mark.parametrize(
    ("said", "meant"),
    [
        ("yesterday", "on 3 March 2026"),
        ("two years ago", "in 2024"),
        ("last month", "in February 2026"),
        ("3 months ago", "in December 2025"),
        ("last week", "the week before 4 March 2026"),
        ("last Friday", "the Friday before 4 March 2026"),
        ("in the last week of June", "in the last week of June"),
        ("last year's stock", "last year's stock"),
    ],
)
def test_a_passage_is_dated_and_so_are_its_relative_times(said, meant):
    shown = meant if meant == said else f"{meant} ({said})"
    assert recall([f"We moved {said}."], "When did we move?", time=MARCH) == f"[4 March 2026] We moved {shown}."


def test_words_that_only_look_like_a_relative_time_stay_as_they_were_said():
    said = [
        *("the day before yesterday", "a week from tomorrow", "half a year ago", "1.5 years ago", "over a year ago"),
        *("twenty-two years ago", "twenty two years ago", "two or three days ago", "in my last year at school"),
        *("to Tomorrow Never Dies", 'to "yesterday"', "example.com/yesterday", "tomorrow-api.io", "date -d yesterday"),
    ]
    text = f"We moved {', '.join(said)}."
    assert recall([text], "When did we move?", time=MARCH) == f"[4 March 2026] {text}"


@pytest.mark.parametrize(
    ("when", "days"),
    [
        ("yesterday", ["3 March"]),
        ("the day before yesterday", ["2 March"]),
        ("last Friday", ["27 February"]),
        ("on February 10th", ["10 February"]),
        ("on 2026-02-10", ["10 February"]),
        ("last week", [*(f"{day} February" for day in range(23, 29)), "1 March"]),
    ],
)
def test_a_question_finds_the_days_that_it_names(when, days):
    episodes = daily([f"I cooked dish{number}." for number in range(60)])
    context = read(episodes, f"What did I cook {when}?", within(37 * len(days)), MARCH)
    assert [line[1:].partition(" 2026]")[0] for line in context.split("\n")] == days


def test_last_week_is_counted_from_the_time_of_the_question():
    episodes = daily([f"I cooked dish{number}." for number in range(60)])
    assert "[16 February 2026]" in read(episodes, "What did I cook last week?", within(260), MARCH - timedelta(7))


@pytest.mark.parametrize(
    "habit", ["I drink a coffee every morning.", "I drink a large strong coffee every morning, cup {}."]
)
def test_copies_of_a_habit_do_not_crowd_out_the_note_that_ends_it(habit):
    episodes = daily([*(habit.format(number) for number in range(60)), "I gave up coffee.", *CHORES])
    context = read(episodes, "What do I drink every morning, coffee?", within(200))
    assert [line for line in context.split("\n") if "coffee" in line][-1].endswith("I gave up coffee.")


def test_the_newest_of_several_values_is_shown_last():
    notes = [f"Please send all parcels and letters to our office at door {door}." for door in (7, 3, 9, 1, 8, 2)]
    assert read(daily([*notes, *CHORES]), "Is the office at door 7?", within(170)).endswith("door 2.")


def test_greetings_boilerplate_and_tool_output_are_left_out_unless_asked_about():
    noted = "assistant: That is noted on your account. Can I help with anything else?"
    tool = 'track (tool): {"status": "delivered", "carrier": "DPD", "reference": "X-91"}'
    facts = [
        f"user: The {kind} address is {number} Mill Lane, in York."
        for number, kind in enumerate(("home", "work", "old"))
    ]
    texts = [*(f"{fact}\n{noted}" for fact in facts), "user: Hi there!", "user: thanks", tool]
    assert recall(texts, "What address?") == "\n".join(facts)
    assert tool in recall(texts, "Which carrier?")


def test_nothing_is_shown_where_nothing_is_relevant():
    assert recall(CHORES, "Name Peru's capital city") == ""


def test_the_order_of_the_writes_does_not_matter():
    rng = random.Random(0)
    texts = [f"Ann: {rng.choice(CHORES)} Was it done well, do you think?\nBob: {rng.choice(CHORES)}" for _ in range(80)]
    episodes = [Episode(str(n), text, rng.choice([None, MARCH, MARCH - timedelta(9)])) for n, text in enumerate(texts)]
    contexts = {read(rng.sample(episodes, 80), "Which car did Bob wash?", within(300)) for _ in range(3)}
    assert len(contexts) == 1
    assert "car was washed" in contexts.pop()


def test_the_short_lines_of_a_long_form_stay_together():
    form = "Ticket 41\nTown: York\n" + "A long line of thanks and apologies that every ticket has.\n" * 9
    assert recall([form], "Which town is ticket 41 from?").startswith("Ticket 41\nTown: York")


def test_a_long_text_fills_the_budget_with_whole_passages():
    context = recall([" ".join(f"Sentence {number} is about a ladder." for number in range(400))], "ladder")
    assert 1_750 < len(context) <= 2_200
    assert {line[-7:] for line in context.split("\n")} == {"ladder."}


@pytest.mark.parametrize(
    "question", ["", "?!", 'a "quoted" NEAR(word) AND *', "“—”", "99 years ago, on May 99 or 0 June"]
)
@pytest.mark.parametrize("time", [None, datetime(9999, 12, 31)])
def test_any_question_and_any_episode_is_taken(question, time):
    assert "ladder" in recall(["", " \n", "x" * 1_000, "…", "A ladder, next year."], f"ladder {question}", time=time)
    assert "ladder" not in recall(["", "…"], question, time=time)


@pytest.mark.parametrize("question", ["What is Ann\u2019s colour?", "What is the colour of Ann Lee?"])
def test_the_speaker_is_known_by_any_part_of_the_name(question):
    texts = ["Ann Lee: It is red.", *(f"Bob: The colour of car {number} is blue." for number in range(9))]
    assert recall(texts, question, within(40)) == texts[0]


def test_the_best_passage_is_cut_where_none_fits():
    assert recall(["ladder " * 50], "ladder", within(13)) == "ladder ladder"
