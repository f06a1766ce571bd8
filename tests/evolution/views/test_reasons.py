from benchmarks.scorers.matching import f1_of, reason_for_people
from evolution.reporting.reports import result_report
from tests.scripted.models import rows


def test_the_reason_that_a_reflector_reads_is_as_released():
    assert f1_of(2, 3, 2).reason == "The answer has 2 of the 2 expected words, and 1 others."


def test_more_words_stay_plural():
    assert reason_for_people(f1_of(2, 13, 2).reason).endswith("and 11 others.")


def test_people_read_one_other(world):
    result = world.evaluate(dataset=world.dataset(rows(1, 2))).results.first()
    result.trace["reason"] = f1_of(2, 3, 2).reason
    result.save()
    assert "and 1 other." in world.client().get(f"/results/{result.pk}/").text
    assert result_report(result)["reason"].endswith("and 1 other.")
