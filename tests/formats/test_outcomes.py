import pytest

from tests.world import contents_of


@pytest.mark.parametrize(
    ("header", "written", "stored"),
    [
        ("outcome", [0, 1], ["failure", "success"]),
        ("reward", [0.0, 0.5, 1.0], ["failure", "0.5", "success"]),
        ("outcome", [False, True], ["failure", "success"]),
        ("outcome", ["Failed", "escalated"], ["failure", "escalated"]),
        ("outcome", ["failure", "Success"], ["failure", "Success"]),
        ("outcome", [0, 1, 5], ["failure", "1", "5"]),
        ("reward", [0, 500], [None, None]),
    ],
)
def test_a_failure_is_stored_in_the_word_that_memories_know(header, written, stored):
    assert [
        each.outcome for each in contents_of([{"text": "a", header: value} for value in written]).episodes
    ] == stored
