import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from benchmarks.data import curation, datasets
from benchmarks.data.digest import digest_of
from benchmarks.models import Dataset, Upload
from formats import read_files
from formats.base import Options
from formats.records import DataError
from formats.source import files_in
from intake import loading
from teams import tokens
from tests.scripted.models import jsonl, rows

pytestmark = pytest.mark.database

FAILURE = {"scope": "house0", "question": "Who has the key?", "answer": "Dana", "evidence": ["e1"]}


def load(world, records, append=True):
    target = loading.Target(world.team, "houses", append)
    return loading.load(loading.read(files_in([("new.jsonl", jsonl(records).encode())]), Options(), target), target)


def texts(dataset):
    return {each.id: each.text for each in datasets.contents_of(dataset).episodes}


def splits(dataset):
    return set(dataset.cases.values_list("scope__name", "key", "sealed"))


def upload(world, records):
    client = world.client()
    file = SimpleUploadedFile("new.jsonl", jsonl(records).encode())
    return client, client.post("/uploads/", {"files": file, "name": "houses"}).url


def test_every_episode_and_split_stays(world):
    first = world.dataset(rows(2, 10))
    second = load(world, [*rows(6, 12), FAILURE]).dataset
    assert splits(first) < splits(second)
    assert (second.episode_count, second.case_count) == (72, 73)


def test_an_append_merges_only_the_scopes_that_it_names_and_keeps_the_rest(world):
    world.dataset(rows(3, 4))
    given = read_files(files_in([("new.jsonl", b'{"scope": "house1", "text": "New."}')]), Options())
    plan = loading.planned(given, loading.Target(world.team, "houses", append=True))
    assert {each.scope for each in plan.contents.episodes} == {"house1"}
    dataset = load(world, [{"scope": "house1", "text": "New."}]).dataset
    whole = datasets.contents_of(dataset)
    assert (dataset.scope_count, dataset.episode_count, len(whole.episodes), len(whole.cases)) == (3, 13, 13, 12)
    assert dataset.digest == digest_of(whole)


def test_one_question_that_the_data_put_in_both_splits_stays_in_both(world):
    twice = [{"id": split, "question": "Where?", "answer": "York", "split": split} for split in ("train", "test")]
    first = world.dataset([{"text": "York."}, *twice])
    assert splits(load(world, [{"text": "Leeds."}]).dataset) == splits(first)


def test_a_file_of_cases_may_name_the_datasets_episodes(world):
    world.dataset(rows(2, 3))
    loaded = load(world, [FAILURE])
    assert [span[0] for span in loaded.dataset.cases.get(answer="Dana").evidence] == ["e1"]
    assert loaded.warnings == ()


def test_a_case_with_no_scope_goes_to_the_only_one(world):
    world.dataset(rows(1, 3))
    assert load(world, [{"question": "Who?", "answer": "Dana"}]).dataset.scope_count == 1


def test_a_case_with_no_scope_is_refused_where_there_are_several(world):
    world.dataset(rows(2, 3))
    with pytest.raises(DataError, match="names no scope"):
        load(world, [{"question": "Who?", "answer": "Dana"}])


def test_numbered_episodes_go_on_counting_and_their_cases_follow(world):
    world.dataset([{"text": "One."}, {"text": "Two."}])
    dataset = load(world, [{"text": "Three.", "question": "Which?", "answer": "3"}, {"text": "One."}]).dataset
    assert texts(dataset) == {"#1": "One.", "#2": "Two.", "#3": "Three."}
    assert dataset.cases.get().evidence == [["#3", 0, 6]]


def test_a_text_that_is_said_once_more_is_one_more_episode(world):
    world.dataset([{"text": "Yes."}])
    assert load(world, [{"text": "Yes."}, {"text": "Yes."}]).episodes == 1


def test_a_taken_id_keeps_both_texts_and_says_so(world):
    world.dataset([{"id": "1", "text": "One."}])
    loaded = load(world, [{"id": "1", "text": "Another."}])
    assert list(texts(loaded.dataset).values()) == ["One.", "Another."]
    assert "Both are kept" in loaded.warnings[0]


def test_a_conversation_that_went_on_is_stored_once(world):
    world.dataset([{"id": "c", "text": "user: Hi."}])
    load(world, [{"id": "c", "text": "user: Hi.\nassistant: Hello."}])
    assert texts(load(world, [{"id": "c", "text": "user: Hi."}]).dataset) == {"c": "user: Hi.\nassistant: Hello."}


def test_appending_twice_adds_nothing(world):
    world.dataset([{"text": "One."}, {"id": "a", "text": "A."}, {"id": "q", "question": "One?", "answer": "1"}])
    new = [{"text": "Two."}, {"text": "Two."}, {"id": "a", "text": "B."}, {"id": "q", "question": "B?", "answer": "b"}]
    once, twice = load(world, new), load(world, new)
    assert (once.episodes, once.cases) == (3, 1)
    assert twice.dataset == once.dataset
    assert twice.sentences() == ["Appended no new episode or case."]


def test_corrected_and_excluded_cases_are_not_undone_by_the_same_file(world):
    corrected, excluded = world.dataset(rows(1, 6)).open_cases[:2]
    written = curation.written_case(corrected.dataset, "house0", "Reworded?", "attic", "", "", "", "corrected")
    curation.change(corrected, written, world.owner)
    curated = curation.change(excluded, None, world.owner)
    assert load(world, rows(1, 6)).dataset == curated


def test_another_answer_to_a_known_question_is_named_and_left_out(world):
    world.dataset([*rows(1, 2), FAILURE])
    loaded = load(world, [FAILURE | {"answer": "Omar"}])
    assert "same question with another answer" in loaded.warnings[0]
    assert not loaded.dataset.cases.filter(answer="Omar").exists()


def test_two_appends_at_once_lose_neither(world, monkeypatch):
    world.dataset([{"text": "One."}])
    fill = datasets.staging.fill

    def overtaken(*arguments):
        monkeypatch.setattr(datasets.staging, "fill", fill)
        load(world, [{"text": "Two."}])
        fill(*arguments)

    monkeypatch.setattr(datasets.staging, "fill", overtaken)
    assert texts(load(world, [{"text": "Three."}]).dataset) == {"#1": "One.", "#2": "Two.", "#3": "Three."}


def test_a_replacement_says_what_it_leaves_out(world):
    world.dataset(rows(2, 3))
    warnings = load(world, [FAILURE], append=False).report()["warnings"]
    assert "It leaves out 6 of the 6 episodes and 6 of the 6 cases of houses@1, which stays as it is." in warnings


def test_an_append_of_nothing_new_does_not_report_what_an_earlier_load_did(world):
    plain = {"id": "a", "text": "Hello."}
    first = load(world, [plain, {"id": "b", "text": "Charge 4111 1111 1111 1111."}])
    assert "Masked 1 card number." in first.report()["warnings"]
    assert "Masked 1 card number." not in load(world, [plain]).report()["warnings"]


def test_what_a_replacement_left_out_can_be_appended_again(world):
    world.dataset(rows(2, 3))
    load(world, [FAILURE], append=False)
    assert load(world, rows(2, 3)).dataset.case_count == 7


def test_the_page_offers_to_append_and_counts_what_is_new(world):
    world.dataset(rows(2, 3))
    client, url = upload(world, [FAILURE])
    assert "It adds 0 episodes and 1 case to houses" in client.get(url).text
    client.post(url, {"name": "houses", "mode": "append", "import": ""})
    world.drain()
    assert Upload.objects.get().dataset.episode_count == 6


def test_the_page_replaces_only_once_it_has_shown_the_loss(world):
    world.dataset(rows(2, 3))
    client, url = upload(world, [FAILURE])
    form = {"name": "houses", "mode": "replace", "import": ""}
    warned = client.post(url, form | {"shown": client.get(url).context["shown"]})
    world.drain()
    assert "It leaves out 6 of the 6 episodes" in warned.text
    assert Dataset.objects.count() == 1
    client.post(url, form | {"shown": warned.context["shown"]})
    world.drain()
    assert Dataset.objects.count() == 2


def test_the_api_appends(world, client):
    world.dataset(rows(2, 3))
    given = {"files": SimpleUploadedFile("new.jsonl", jsonl([FAILURE]).encode()), "name": "houses", "append": "true"}
    token = tokens.issue(world.team, world.owner, "test", read_only=False)
    report = client.post("/api/v1/datasets", given, headers={"Authorization": f"Bearer {token}"}).json()
    assert report["episodes"] == 6
    assert report["added"] == {"episodes": 0, "cases": 1, "drafts": 0}
