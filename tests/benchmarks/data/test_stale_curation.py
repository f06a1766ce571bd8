import pytest

from benchmarks.data import curation
from benchmarks.models import Dataset, Upload
from intake import uploads
from tests.providers.pages import form_with
from tests.scripted.models import jsonl, rows

pytestmark = pytest.mark.database


@pytest.fixture
def case(world):
    """Of the first version. The second has corrected its answer."""
    case = world.dataset(rows(1, 6)).open_cases.first()
    corrected = curation.written_case(case.dataset, case.scope.name, case.question, "newer", "", "", "", "a person")
    curation.change(case, corrected, world.owner)
    return case


@pytest.mark.parametrize("button", [{}, {"exclude": ""}])
def test_an_older_page_does_not_undo_a_correction(world, case, button):
    typed = {"question": "Typed with care?", "answer": case.answer}
    page = world.client().post(f"/datasets/{case.dataset_id}/cases/{case.pk}/", typed | button).text
    newer = curation.successor(case)
    assert (newer.dataset.version, newer.answer) == (2, "newer")
    assert "Typed with care?" in page
    assert f"/datasets/{newer.dataset_id}/cases/{newer.pk}/" in page


def test_an_older_page_corrects_another_case_in_the_newest_version(world, case):
    other = case.dataset.open_cases.last()
    world.client().post(f"/datasets/{case.dataset_id}/cases/{other.pk}/", {"question": "Q?", "answer": "A"})
    assert [curation.successor(each).answer for each in (case, other)] == ["newer", "A"]


def test_a_case_cannot_be_added_to_a_scope_that_the_newest_version_lacks(world):
    first = world.dataset(rows(2, 3))
    gone = first.scopes.exclude(name__in=world.dataset(rows(1, 3)).scopes.values("name")).get()
    page = world.client().post(f"/datasets/{first.pk}/cases/new/", {"scope": gone.name, "question": "Q", "answer": "A"})
    assert "has no scope" in page.text


def test_a_dataset_is_not_deleted_with_a_version_that_its_page_did_not_list(world):
    first, client = world.dataset(rows(1, 3)), world.client()
    form = form_with("shown", client.get(first.get_absolute_url())) | {"name": "houses"}
    world.dataset(rows(2, 3))
    assert client.post(f"/datasets/{first.pk}/delete/", form).status_code == 409
    client.post(
        f"/datasets/{first.pk}/delete/", form_with("shown", client.get(first.get_absolute_url())) | {"name": "houses"}
    )
    assert not Dataset.objects.exists()


def test_an_import_first_lists_the_corrections_that_it_would_undo(world, case):
    upload, client = (
        uploads.receive(world.team, world.owner, [("other.jsonl", jsonl(rows(1, 6)).encode())]),
        world.client(),
    )
    address = f"/uploads/{upload.pk}/"
    page = client.post(address, form_with("shown", client.get(address)) | {"name": "houses", "import": ""})
    assert f"Corrected the case {case.key}" in page.text
    assert Upload.objects.get().progress is None
    client.post(address, form_with("shown", page) | {"import": ""})
    assert Upload.objects.get().progress == 0


def test_a_load_that_leaves_corrections_out_warns(world, case):
    assert "corrected or excluded up to houses@2" in world.dataset(rows(1, 6)).warnings[-1]
