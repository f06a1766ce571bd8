import pytest

from benchmarks.evaluation import blocks


@pytest.mark.parametrize(
    ("cases", "raced", "steps"), [(300, False, 3), (3_000, False, 3), (60, True, 3), (3_000, True, 6)]
)
def test_one_scope_is_built_a_bounded_number_of_times(cases, raced, steps):
    planned = blocks.plan([(case, 1) for case in range(cases)], raced=raced)
    assert len(planned) == steps
    assert [case for step in planned for case in step.cases] == list(range(cases))
