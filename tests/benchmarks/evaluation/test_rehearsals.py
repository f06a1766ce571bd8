import pytest

from benchmarks.data import sampling
from benchmarks.evaluation import rehearsals
from benchmarks.evaluation.benches import bench_for
from providers.billing.ledger import Charge, NotFree, open_account
from tests.scripted.models import LEAN, NOTES, rows
from tests.scripted.searching import SEEKER


@pytest.fixture
def rehearse(world):
    def rehearse(source, records=None, free=False):
        dataset = world.dataset(records or rows(2))
        bench, account = bench_for(dataset, world.cast, scorer="token-f1"), open_account(world.team, "")
        return rehearsals.rehearse(source, bench, sampling.take(dataset, "all"), Charge(account, free=free))

    return rehearse


def without(records, *names):
    return [{name: value for name, value in record.items() if name not in names} for record in records]


def test_it_measures_the_evidence_shown_and_sends_nothing(world, rehearse):
    found = rehearse(LEAN)
    assert found.shown == pytest.approx(0.3)
    assert len(found.shares) == 20
    assert world.server.calls == []


def test_cases_gained_against_another_program(rehearse):
    assert len(rehearse(SEEKER).gained(rehearse(LEAN))) == 14


def test_with_no_evidence_named_it_looks_for_the_answer(rehearse):
    records = [{"text": f"The box{n} is in room{n}."} for n in range(10)]
    records += [{"question": f"Where is the box{n}?", "answer": f"room{n}"} for n in range(10)]
    assert rehearse(LEAN, records).shown == pytest.approx(0.3)


def test_where_neither_means_anything_it_says_so(rehearse):
    records = [each | {"answer": "yes"} if "answer" in each else each for each in without(rows(1), "evidence")]
    assert rehearse(LEAN, records).status == "not_applicable"


def test_a_program_that_extracts_pays_for_that_and_never_for_an_answer(world, rehearse):
    rehearse(NOTES, rows(1, 4))
    assert len(world.requests("extract")) == 4
    assert world.requests("answer") == []


def test_a_free_rehearsal_stops_rather_than_send(world, rehearse):
    with pytest.raises(NotFree):
        rehearse(NOTES, free=True)
    assert world.server.calls == []


def test_a_program_that_overruns_is_invalid(rehearse):
    assert rehearse(LEAN.replace('"\\n".join(self.notes[-KEEP:])', "str(bytearray(2**32))")).status == "invalid"
