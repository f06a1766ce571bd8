"""Adding, correcting and finding cases on a dataset's page."""

import pytest

from benchmarks.models import Case, Dataset
from tests.scripted.models import rows
from tests.site.web.forms import fields_of

pytestmark = pytest.mark.database


def test_a_corrected_case_stays_labelled_model_written(world):
    key = world.dataset(rows(1, 3)).open_cases.first().key
    Case.objects.update(origin="model-written by agent, accepted by ana")
    for name in ("ben", "cleo"):
        client, case = world.client(world.person(name)), Case.objects.filter(key=key).latest("dataset__version")
        address = f"/datasets/{case.dataset_id}/cases/{case.pk}/"
        client.post(address, fields_of(client.get(address), "question") | {"category": name})
    corrected = Case.objects.filter(key=key).latest("dataset__version")
    assert corrected.origin == "model-written by agent, accepted by ana, corrected by cleo"


def test_adding_a_case_says_when_it_is_sealed(world):
    address, client = f"/datasets/{world.dataset(rows(1, 3)).pk}/cases/new/", world.client()
    said, sealed = [], []
    for question in ("One?", "Two?", "Three?"):
        page = client.post(address, {"scope": "house0", "question": question, "answer": "Yes"}, follow=True)
        said.append("1 case was sealed" in page.text)
        sealed.append(Dataset.objects.latest("version").cases.get(question=question).sealed)
    assert said == sealed == [False, True, False]


@pytest.mark.parametrize(("words", "found"), [("été", 1), ("l'ÉTÉ (2026", 1), ("ét.", 0), ("PARIS", 1)])
def test_a_search_ignores_case_in_any_alphabet(world, words, found):
    dataset = world.dataset([*rows(1, 3), {"scope": "house0", "id": "fr", "text": "L'ÉTÉ (2026) à Paris"}])
    page = world.client().get(dataset.get_absolute_url(), {"tab": "episodes", "q": words}).context["page"]
    assert len(page) == found
