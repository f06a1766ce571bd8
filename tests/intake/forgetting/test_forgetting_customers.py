"""Forgetting a customer by name: by the command, the page and the route."""

import re
from dataclasses import replace

import pytest
from django.test import Client

from benchmarks.data import datasets, forgotten
from benchmarks.models import Case, Episode
from intake import forgetting, loading
from intake.forgetting.affected import Request, find
from mstar_runtime.local import vector_cache
from teams import tokens
from teams.errors import Refused
from tests.production import texts
from tests.scripted.models import jsonl, rows
from tests.world import World, contents_of

pytestmark = pytest.mark.database

DANA = [
    {"scope": "dana", "id": "t1", "text": "My passport is in the safe."},
    {"scope": "dana", "id": "t2", "text": "I moved to Leeds."},
    {"scope": "dana", "question": "Where is the passport?", "answer": "the safe", "evidence": ["t1"]},
    {"scope": "dana", "question": "Where do I live?", "answer": "Leeds", "evidence": ["t2"]},
    {"scope": "eli", "id": "t1", "text": "I like tea."},
]


def append(world, records, name="houses"):
    return loading.load(contents_of(records), loading.Target(world.team, name, append=True))


def forget(world, *what):
    return forgetting.forget(world.team, world.owner, *what, confirmed=True)


def test_an_episode_goes_in_each_text_that_it_had_and_no_export_brings_it_back(world):
    grown = [DANA[0] | {"text": DANA[0]["text"] + "\nThe code is 1234."}, *DANA[1:]]
    for records in (DANA, grown, [DANA[0] | {"text": "Another text of that id."}]):
        append(world, records)
    assert forget(world, "dana", "t1").to_json() == {"episodes": 2, "cases": 1, "drafts": 0}
    assert "Left out 1 episode and 1 case" in " ".join(append(world, grown, "other").warnings)
    world.dataset(DANA, "by path")
    assert set(Episode.objects.values_list("text", flat=True)) == {"I moved to Leeds.", "I like tea."}
    assert set(Case.objects.values_list("answer", flat=True)) == {"Leeds"}


def test_only_what_is_said_afterwards_enters(world):
    append(world, DANA)
    forget(world, "dana")
    old = {"scope": "dana", "id": "t0", "text": "Never loaded.", "time": "2020-01-01"}
    new = {"scope": "dana", "id": "t1", "text": "I am back.", "time": str(forgotten.now())}
    assert sorted(texts(append(world, [old, new]).dataset)) == ["I am back.", "I like tea."]


def test_another_dataset_and_another_team_keep_theirs(world):
    other = World(world.server, "other")
    append(world, DANA)
    kept = [world.dataset(DANA, "flats"), other.dataset(DANA)]
    forget(world, "dana", None, "houses")
    kept += [world.dataset(DANA, "new"), other.dataset(DANA, "new")]
    assert [len(texts(each)) for each in kept] == [3, 3, 3, 3]
    assert texts(append(world, DANA).dataset) == ["I like tea."]


@pytest.mark.parametrize("what", [("",), ("Dana",), ("dana", ""), ("dana", "t9"), ("dana", None, "hoses")])
def test_an_empty_or_misspelt_name_is_refused(world, what):
    append(world, DANA)
    with pytest.raises(Refused):
        forget(world, *what)
    assert Episode.objects.count() == 3


def test_a_load_that_a_forgetting_overtakes_starts_again(world, monkeypatch):
    append(world, DANA)
    describe = datasets._describe

    def overtaken(*arguments):
        monkeypatch.setattr(datasets, "_describe", describe)
        forget(world, "dana")
        describe(*arguments)

    monkeypatch.setattr(datasets, "_describe", overtaken)
    assert texts(append(world, DANA, "other").dataset) == ["I like tea."]


def test_deleting_a_dataset_empties_the_vector_cache(world, monkeypatch):
    cleared = []
    monkeypatch.setattr(vector_cache, "clear", lambda: cleared.append(True))
    datasets.delete(world.evaluate(dataset=world.dataset(rows(1, 2))).bench.dataset)
    assert cleared


def test_the_page_erases_only_what_it_has_counted(world):
    append(world, DANA)
    client = world.client()
    page = client.post("/datasets/forget/", {"scope": "dana"}).text
    assert "2 episodes, 2 cases and 0 drafts" in page
    confirmed = {"forget": "", "shown": re.search(r'name="shown" value="(\w+)"', page)[1]}
    assert "not what was counted" in client.post("/datasets/forget/", {"scope": "eli"} | confirmed).text
    assert Episode.objects.count() == 3
    assert "Removed 2 episodes" in client.post("/datasets/forget/", {"scope": "dana"} | confirmed, follow=True).text
    assert Episode.objects.count() == 1


def test_the_route_counts_first_and_refuses_a_null_episode(world):
    append(world, DANA)
    client = Client(HTTP_AUTHORIZATION=f"Bearer {tokens.issue(world.team, world.owner, 'api', read_only=False)}")

    def post(**body):
        return client.post("/api/v1/forget", {"scope": "dana"} | body, "application/json")

    assert post().json()["forgotten"] == {"episodes": 2, "cases": 2, "drafts": 0}
    assert post(episode=None, yes=True).status_code == 422
    assert Episode.objects.count() == 3
    assert post(yes=True).json()["erased"]
    assert Episode.objects.count() == 1


def test_the_command_counts_first(site, tmp_path):
    (tmp_path / "logs.jsonl").write_text(jsonl(DANA))
    site.run("load", str(tmp_path / "logs.jsonl"))
    counts = [site.run("forget", "dana", *yes)["forgotten"]["episodes"] for yes in ([], ["--yes"], [])]
    assert counts == [2, 2, 0]


def test_an_episode_that_a_reader_numbered_is_known_by_its_text(world):
    secret, other = ({"scope": "dana", "text": each["text"]} for each in DANA[:2])
    append(world, [secret, other])
    asked = {"scope": "dana", "question": "Where do I live?", "answer": "Leeds", "evidence": ["#1"]}
    append(world, [other, secret, asked], "flats")
    with pytest.raises(Refused, match="flats, houses"):
        forget(world, "dana", "#1")
    append(world, [secret, other, {"scope": "dana", "text": "A third."}], "huts")
    forget(world, "dana", "#3")
    assert forget(world, "dana", "#1", "houses").names == ("houses",)
    assert Episode.objects.filter(text=secret["text"]).count() == 2
    assert Case.objects.count() == 1


def test_a_copy_with_no_id_goes_too_and_the_cases_of_its_namesake_stay(world):
    secret, other = ({"scope": "dana", "text": each["text"]} for each in DANA[:2])
    append(world, DANA[:2])
    append(world, [secret, other], "huts")
    append(world, [other, secret, DANA[3] | {"evidence": ["#1"]}], "flats")
    forget(world, "dana", "t1")
    assert set(Episode.objects.values_list("text", flat=True)) == {other["text"]}
    assert Case.objects.count() == 1


def test_forgetting_the_records_of_no_user_does_not_bar_all_others(world):
    old, unrelated = ({"text": text, "time": "2020-01-01"} for text in ("A secret.", "Another file."))
    append(world, [old])
    forget(world, "default")
    assert texts(append(world, [old, unrelated], "flats").dataset) == ["Another file."]


def test_words_that_other_customers_have_too_are_no_quotation(world):
    stock, own = "Is there anything else I can help you with?", "My passport is in the safe."
    append(world, [{"scope": "dana", "text": f"{own}\n{stock}"}, {"scope": "eli", "text": stock}])
    quotes = find(Request(world.team, {forgotten.scope_mark("dana"): forgotten.now()})).quotes
    assert quotes.are_in(f"She said: {own}")
    assert not quotes.are_in(f"End each reply with: {stock}")


def test_a_short_scope_name_hides_no_other_note(world):
    append(world, records := [{"scope": "al", "text": "A secret."}, DANA[4]])
    forget(world, "al")
    contents = replace(contents_of(records), warnings=("A value was unreadable.", "The scope 'al' is odd."))
    notes = forgotten.Forgotten(world.team).left_out_of(contents).warnings
    assert notes[:-1] == ("A value was unreadable.",)
