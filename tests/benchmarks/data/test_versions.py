import pytest

from benchmarks.data import curation, datasets
from benchmarks.models import Episode
from intake import loading
from providers.models import Call, StoredReply
from tests.scripted.models import jsonl, rows
from tests.world import contents_of

pytestmark = pytest.mark.database


def sealed_questions(dataset):
    return dict(dataset.cases.values_list("question", "sealed"))


def test_a_new_version_keeps_every_assignment_and_shares_unchanged_episodes(world):
    first = world.dataset(rows(3))
    assert world.dataset(rows(3)) == first
    second = world.dataset(rows(9))
    assert second.version == 2
    assert Episode.objects.count() == 90
    assert sealed_questions(first).items() <= sealed_questions(second).items()


RUBRIC_ONLY = [*rows(1, 2), {"scope": "house0", "question": "Any advice?", "rubric": ["It is kind."]}]


def load(world, records, scorer="", append=False):
    return loading.load(contents_of(records, scorer=scorer), loading.Target(world.team, "houses", append, scorer))


def test_a_chosen_scorer_stays_until_another_is_chosen(world, tmp_path):
    load(world, rows(1, 2)[::2], "contains")
    assert load(world, rows(1, 2), append=True).dataset.scorer == "contains"
    newest = load(world, rows(1, 3)).dataset
    assert newest.scorer == "contains"
    (path := tmp_path / "houses.jsonl").write_text(jsonl(rows(1, 3)))
    assert datasets.find(world.team, str(path)) == newest
    assert load(world, rows(1, 3), "auto").dataset.scorer == "auto"


@pytest.mark.parametrize(
    ("first", "chosen", "second", "scorer"),
    [
        (RUBRIC_ONLY, "", rows(1, 2), "auto"),
        (rows(1, 2), "", RUBRIC_ONLY, "rubric"),
        (RUBRIC_ONLY, "auto", RUBRIC_ONLY, "auto"),
        (rows(1, 2), "contains", RUBRIC_ONLY, "rubric"),
    ],
)
def test_the_cases_decide_where_no_scorer_was_chosen_or_it_is_unfit(world, first, chosen, second, scorer):
    load(world, first, chosen)
    loaded = load(world, second)
    assert loaded.dataset.scorer == scorer
    assert any("cannot score these cases" in each for each in loaded.warnings) == (chosen == "contains")


def test_correcting_and_excluding_make_versions(world):
    first = world.dataset()
    one, other = first.open_cases[:2]
    second = curation.change(
        one, curation.written_case(first, one.scope.name, "Better?", "yes", "", "e1", "", "a person"), world.owner
    )
    third = curation.change(other, None, world.owner)
    assert [each.case_count for each in (first, second, third)] == [60, 60, 59]
    assert third.open_cases.get(question="Better?").evidence[0][0] == "e1"
    assert not first.cases.filter(question="Better?").exists()


def test_deleting_a_dataset_deletes_its_text_everywhere_but_keeps_the_ledger(world):
    other = world.dataset([{"text": "Elsewhere"}, {"question": "Q", "answer": "A"}], "other")
    world.evaluate(dataset=other)
    run = world.evolve(world.dataset(rows(4, 3)), generations=1)
    calls = Call.objects.count()
    datasets.delete(run.bench.dataset)
    assert set(StoredReply.objects.values_list("dataset_id", flat=True)) == {other.pk}
    assert Episode.objects.count() == 1
    assert type(run).objects.count() == 0
    assert Call.objects.count() == calls
