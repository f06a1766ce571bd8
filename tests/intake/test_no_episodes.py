import pytest

from benchmarks.data.health import NO_EPISODES, dataset_report
from intake import uploads


@pytest.mark.parametrize(("split", "warned"), [("train", True), ("practice", False)])
def test_cases_alone_come_with_a_warning_unless_they_are_practice(world, split, warned):
    dataset = world.dataset([{"question": "Where?", "answer": "Leeds", "split": split}])
    assert (NO_EPISODES in dataset_report(dataset)["warnings"]) is warned


def test_the_preview_of_cases_alone_is_not_green(world):
    upload = uploads.receive(world.team, world.owner, [("a.csv", b"input,output\nWhere?,Leeds\n")])
    page = world.client().get(f"/uploads/{upload.pk}/").text
    assert "These files hold no episodes" in page
    assert "notice success" not in page
