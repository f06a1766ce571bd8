import pytest

from benchmarks.data import curation, datasets
from benchmarks.models import Episode
from intake import changes, forgetting, loading, versions
from teams.errors import Conflict, Refused
from tests.providers.pages import form_with
from tests.scripted.models import rows
from tests.world import contents_of

pytestmark = pytest.mark.database

NOTE = {"scope": "ann", "id": "n1", "text": "Write to ann@example.com."}


def asked(question, split, **more):
    return {"scope": "ann", "question": question, "answer": "So", "split": split, **more}


def append(world, records, **options):
    return loading.load(contents_of(records), loading.Target(world.team, "houses", True, **options)).dataset


def test_a_mistaken_load_is_shown_undone_and_deleted(world):
    first, client = world.dataset(rows(1, 6)), world.client()
    wrong = world.dataset([NOTE, asked("Plain?", "train"), asked("Hidden?", "test")])
    page = client.get(f"/datasets/{wrong.pk}/?tab=changes")
    assert "1 episode added, 6 episodes removed, 2 cases added, 6 cases removed" in page.text
    assert "Plain?" in page.text
    assert "Hidden?" not in page.text
    assert client.post(f"/datasets/{wrong.pk}/delete-version/").status_code == 409
    client.post(f"/datasets/{first.pk}/restore/", form_with("shown", page))
    client.post(f"/datasets/{wrong.pk}/delete-version/")
    assert [(each.version, each.digest) for each in first.versions] == [(1, first.digest), (3, first.digest)]
    assert not Episode.objects.filter(key="n1").exists()
    with pytest.raises(Refused, match="already holds"):
        versions.go_back(first, first.versions.last(), None)


def test_going_back_opens_no_sealed_case(world):
    first = world.dataset([NOTE, asked("A?", "train", id="a"), asked("B?", "test"), asked("C?", "train")])
    second = world.dataset([NOTE, asked("A?", "test", id="renamed"), asked("B?", "train")])
    assert [case.question for case in versions.go_back(first, second, None).open_cases] == ["C?"]


def test_going_back_unmasks_nothing_and_recalls_nothing_forgotten(world):
    first = world.dataset([NOTE, {"scope": "bob", "text": "A secret."}])
    append(world, [{"scope": "cy", "text": "More."}], mask="personal")
    forgetting.forget(world.team, None, "bob", confirmed=True)
    (episode,) = datasets.contents_of(versions.go_back(first, first.versions.last(), None)).episodes
    assert episode.scope == "ann"
    assert "ann@example.com" not in episode.text


def test_an_exclusion_outlasts_a_replacement_that_was_undone(world):
    first = world.dataset(rows(1, 6))
    curated = curation.change(first.open_cases.first(), None, world.owner)
    back = versions.go_back(curated, world.dataset([NOTE]), None)
    assert not changes.between(back, append(world, rows(1, 6))).cases
    with pytest.raises(Conflict, match="corrected or excluded"):
        versions.delete(first, None)
    versions.go_back(first, first.versions.last(), None)
    versions.delete(curated, None)


def test_deleting_a_version_does_not_bring_an_excluded_case_back(world):
    curated = curation.change(world.dataset(rows(1, 6)).open_cases.first(), None, world.owner)
    back = versions.go_back(curated, world.dataset([NOTE]), None)
    append(world, [NOTE])
    with pytest.raises(Conflict, match="version 2 corrected or excluded"):
        versions.delete(back, None)


def test_column_choices_come_back_and_outlast_their_version(world):
    first, second, wrong = (world.dataset(rows(1, size)) for size in (2, 3, 4))
    for version, columns in ((first, {"blurb": ["text"]}), (wrong, {"blurb": []})):
        version.columns = columns
        version.save()
    versions.delete(first, None)
    assert versions.go_back(second, wrong, None).columns == {"blurb": ["text"]}


def test_a_version_that_a_run_uses_is_kept_and_the_run_is_named(world):
    run = world.start()
    newest = world.dataset([NOTE])
    with pytest.raises(Conflict, match=str(run)):
        versions.delete(run.bench.dataset, None)
    card = world.client().get(newest.get_absolute_url()).text.partition("<h2>Delete</h2>")[2]
    assert all(words in card for words in ("2 versions", "houses@1, houses@2", "1 run<", run.get_absolute_url()))


def test_saving_a_case_untouched_makes_no_version(world):
    first = world.dataset([NOTE, asked("A?\nAnd?", "train", evidence="n1", rubric="Is kind"), asked("B?", "test")])
    address, client = f"/datasets/{first.pk}/cases/{first.open_cases.get().pk}/", world.client()
    typed = {field.name: field.value().replace("\n", "\r\n") for field in client.get(address).context["form"]}
    assert "Nothing changed" in client.post(address, typed, follow=True).text
    assert first.versions.count() == 1
