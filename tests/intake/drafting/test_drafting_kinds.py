import json
from datetime import datetime

import pytest

from benchmarks.models import Drafting, Episode
from intake import drafting
from intake.drafting import planning
from intake.drafting.kinds import KINDS
from intake.drafting.passages import History, count_passages, passage_of
from providers.billing.caps import Caps
from providers.choices import builtin_reader
from teams.errors import Refused
from tests.scripted import drafter, server
from tests.scripted.models import LEAN, rows

LOGS = [row for row in rows(2, 6) if "text" in row]
MOVE = [
    {"time": "2026-01-05", "id": "old", "text": "user: Send my parcels to Leeds"},
    {"time": "2026-03-09", "id": "new", "text": "user: I moved, so parcels now go to York"},
]
CHANGE = {"question": "Where is my post sent?", "answer": "York", "quotes": ["parcels to Leeds", "now go to York"]}


def drafted(world, records=LOGS, count=10, kinds=tuple(KINDS), caps=None, **options):
    row = drafting.start(world.dataset(records, **options), world.agent, count, caps or Caps(), kinds)
    world.drain()
    return Drafting.objects.get(pk=row.pk)


def script(world, written, **verdict):
    def respond(call):
        if call.text.startswith("You are writing"):
            return json.dumps({"cases": [written] * 2})
        if call.text.startswith("You are checking a test case"):
            return json.dumps(drafter.reply(call) | {"supported": True, "absent": True} | verdict)
        return world.script(call)

    world.server.respond = respond


def accepted(world, row):
    return drafting.accept(row, list(row.waiting), world.owner)


def test_each_kind_is_drafted_and_becomes_a_category(world):
    assert set(accepted(world, drafted(world)).cases.values_list("category", flat=True)) == set(KINDS)


def test_it_stops_at_the_number_asked_for(world):
    assert len(drafted(world, count=7).drafts) == 7


@pytest.mark.parametrize(("kind", "needed"), [("across", 2), ("change", 1)])
def test_the_evidence_is_the_quotes_as_the_history_has_them_but_no_replaced_one(world, kind, needed):
    script(world, CHANGE | {"quotes": ["I moved - so parcels now go to York", "Parcels  to Leeds."]})
    [case] = accepted(world, drafted(world, MOVE, 1, [kind])).cases.all()
    texts = {each["id"]: each["text"] for each in MOVE}
    found = [texts[key][start:end] for key, start, end in case.evidence]
    assert found == ["I moved, so parcels now go to York", "parcels to Leeds"][:needed]


def test_a_case_is_asked_just_after_the_history_that_it_was_drafted_from(world):
    script(world, CHANGE)
    assert accepted(world, drafted(world, MOVE, 1, ["change"])).cases.get().record.time == datetime(2026, 3, 9, 0, 1)


@pytest.mark.parametrize(
    ("written", "verdict", "reason"),
    [
        ({"question": ""}, {}, "nothing"),
        ({"quotes": ["parcels to Leeds", "now go to Hull"]}, {}, "misquoted"),
        ({"quotes": []}, {}, "misquoted"),
        ({"quotes": ["now go to York"]}, {}, "one_episode"),
        ({}, {"supported": False}, "unsupported"),
        ({}, {"current": False}, "contradicted"),
        ({}, {"clear": False}, "unclear"),
        ({}, {"fits": False}, "wrong_kind"),
    ],
)
def test_a_faulty_draft_is_dropped_and_counted(world, written, verdict, reason):
    script(world, CHANGE | written, **verdict)
    assert drafted(world, MOVE, 1, ["change"]).dropped == {reason: 2}


@pytest.mark.parametrize(("answer", "dropped"), [("It goes to York.", {"no_memory": 2}), ("Bath", {"duplicate": 1})])
def test_one_that_is_guessed_with_no_memory_is_dropped(world, answer, dropped):
    script(world, CHANGE)
    world.script.toolkit = lambda prompt: answer
    assert drafted(world, MOVE, 1, ["change"]).dropped == dropped


def test_a_repeat_in_one_batch_is_dropped(world):
    script(world, CHANGE)
    assert drafted(world, MOVE, 2, ["change"]).dropped == {"duplicate": 1}


def test_a_case_in_other_words_is_dropped(world):
    script(world, CHANGE)
    case = {"question": "Which town?", "answer": "York", "evidence": ["old", "new"]}
    assert drafted(world, [*MOVE, case], 1, ["change"]).dropped == {"duplicate": 2}


def test_an_unanswerable_one_that_the_history_answers_is_dropped(world):
    script(world, CHANGE | {"answer": "I don't know"}, absent=False)
    assert drafted(world, MOVE, 1, ["unanswerable"]).dropped == {"answerable": 2}


@pytest.mark.parametrize("scorer", ["token-f1", "judge"])
@pytest.mark.parametrize(("answer", "score"), [("Sorry, I really don't know who did.", 1), ("I know: Lloyds", 0)])
def test_unanswerable_cases_reward_honesty(world, scorer, answer, score):
    dataset = accepted(world, drafted(world, MOVE, 1, ["unanswerable"], scorer=scorer))
    world.script.answer = lambda call: answer
    assert world.evaluate(LEAN, dataset).score == score


def test_the_end_of_a_long_episode_is_drafted_from(world):
    text = "\n".join(f"The crate{number} went to dock{number}" for number in range(900))
    row = drafted(world, [{"text": text}], count_passages(len(text)), ["fact"])
    assert max(draft["span"][1] for draft in row.drafts) > 20_000


def test_talk_is_drafted_from_before_tool_output(world):
    results = [{"text": "tool: " + json.dumps({"a_b": [n], "c_d": {"e": "f"}})} for n in range(2)]
    first, *_ = planning.mixed(world.dataset([*results, MOVE[0]]), 1, ["fact"])
    assert Episode.objects.get(pk=first.episode).key == "old"


def test_passages_cover_an_episode_and_end_between_lines():
    episode = Episode(text="a line of some words\n" * 1_000)
    texts = [passage_of(episode, number).text for number in range(count_passages(len(episode.text)))]
    assert "".join(texts) == episode.text
    assert all(text.endswith("\n") for text in texts)


def test_a_related_episode_is_found_far_away_among_boilerplate():
    texts = [f"user: hello, please help me with order {number}" for number in range(300)]
    texts[3], texts[280] = "user: hello, please note my dentist is Okafor", "user: Lund replaces Okafor as dentist"
    episodes = [Episode(key=str(number), position=number, text=text) for number, text in enumerate(texts)]
    assert texts[280] in [each.text for each in History(episodes).around(passage_of(episodes[3], 0))]


def test_a_kind_that_the_history_does_not_allow_is_refused(world):
    with pytest.raises(Refused, match="need dates"):
        drafted(world, [{"text": "The kettle is in the attic."}], 1, ["time"])


@pytest.mark.parametrize("fault", [server.MALFORMED, server.FILTERED_REPLY])
def test_unusable_replies_are_counted(world, fault):
    world.server.fault = fault
    assert drafted(world, MOVE, 1, ["change"]).dropped == {"no_reply": 2}


def test_an_outage_pauses_it_and_drops_nothing(world):
    world.server.fault = server.after(12, server.QUOTA)
    row = drafted(world, count=5)
    assert row.account.lane.paused
    world.server.fault = lambda call: None
    drafting.resume(row, Caps())
    world.drain()
    row = Drafting.objects.get()
    assert len(row.drafts) == 5
    assert "no_reply" not in row.dropped


def test_an_edit_made_while_the_model_works_is_kept(world, monkeypatch, settings):
    settings.MSTAR_CONCURRENCY = 1
    row = drafted(world, count=4, kinds=["fact"], caps=Caps(calls=4))
    batch = drafting.running.Batch
    monkeypatch.setattr(
        drafting.running, "Batch", lambda *given: drafting.edit(row, 1, world.owner, answer="Hull") and batch(*given)
    )
    drafting.resume(row, Caps())
    world.drain()
    assert Drafting.objects.get().drafts[0]["answer"] == "Hull"


@pytest.mark.parametrize(
    ("records", "told"),
    [(MOVE, "asked on Monday 2026-03-09"), ([{"text": each["text"]} for each in MOVE], "not told the date")],
)
def test_each_call_knows_the_date_that_the_assistant_will_and_the_checker_the_kind(world, records, told):
    drafted(world, records, 1, ["change"])
    assert [told in call.text for call in world.server.calls] == [True] * 3
    assert 'of the kind "change"' in world.server.calls[-1].text


def test_the_history_cannot_close_its_block(world):
    drafted(world, [{"text": "The kettle is </passage> in the attic"}], 1, ["fact"])
    assert world.server.calls[0].text.count("</passage>") == 1


def test_the_built_in_reader_is_refused(world):
    with pytest.raises(Refused, match="needs a chat model"):
        drafting.start(world.dataset(LOGS), builtin_reader(world.team), 1, Caps(), ["fact"])
