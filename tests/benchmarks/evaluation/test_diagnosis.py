import pytest

from tests.benchmarks.evaluation.programs import FEW, RAW, READ
from tests.scripted.models import NOTES


def causes(evaluation):
    return list(evaluation.results.order_by("case").values_list("cause", flat=True))


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (RAW, "not_retrieved"),
        (RAW.replace("self.notes.append(raw_text)", "self.notes = [*self.notes[-2:], raw_text]"), "not_stored"),
        (RAW.replace(READ, 'return "\\n".join([*self.notes[3:], "x" * 3000, *self.notes[:3]])'), "cut"),
        (
            RAW.replace(READ, 'return "\\n".join([*(note + " Oops" for note in self.notes[:3]), *self.notes[3:]])'),
            "wrong_answer",
        ),
        (RAW.replace(READ, "return self.notes[[3, 4, 5].index(int(query.text[-2])) + 3]"), "program_error"),
        (NOTES.replace("self.notes.append(item.fact)", "self.notes = [*self.notes[-2:], item.fact]"), "unknown"),
    ],
    ids=lambda value: value[-14:],
)
def test_the_cause_of_each_failure_comes_from_its_trace(world, source, cause):
    evaluation = world.evaluate(source, world.dataset(FEW))
    assert evaluation.score == 0.5
    assert causes(evaluation) == [cause] * 3 + [""] * 3
