import numpy as np
import pytest

from benchmarks.data import sampling
from benchmarks.evaluation import rehearsals, tuning
from benchmarks.evaluation.benches import bench_for
from benchmarks.evaluation.fitting import Example, fit
from mstar_runtime.sandbox.toolkit import Toolkit
from programs.weights import may_change_signals, weights_of, with_weights
from providers.billing.ledger import Charge, open_account
from teams.errors import Refused
from tests.scripted.models import rows
from tests.scripted.searching import RANKER, SEEKER


@pytest.fixture
def tune(world):
    def tune(source, records=None):
        dataset = world.dataset(records or rows(2))
        bench, account = bench_for(dataset, world.cast, scorer="token-f1"), open_account(world.team, "")
        return tuning.tune(source, bench, sampling.take(dataset, "all"), Charge(account, free=True))

    return tune


def test_a_score_is_the_weighted_sum_of_standardised_signals():
    found = [("a", {"x": 10, "y": True, "flat": 0.1}), ("b", {"x": 30, "unweighted": 9, "flat": 0.1})]
    assert Toolkit(None).rank(found, {"x": 2, "y": 0.5, "flat": 7, "absent": 1}) == pytest.approx([-1.5, 1.5])
    assert Toolkit(None).rank([], {"x": 1}) == []


@pytest.mark.parametrize("candidate", ["text", (1, {"x": 1}), ("a", {"x": None}), ("a", {"x": float("nan")})])
def test_a_bad_candidate_is_explained(candidate):
    with pytest.raises(TypeError, match="rank takes a list of"):
        Toolkit(None).rank([candidate], {"x": 1})


def drawn(count, truth):
    rng = np.random.default_rng(0)
    for case in range(count):
        table = rng.normal(size=(30, 3))
        yield Example(case, "W", ("a", "b", "c"), table, np.eye(30)[np.argmax(table @ truth + rng.gumbel(size=30))])


def test_many_cases_give_the_true_weights_at_the_programs_own_scale():
    found = fit(list(drawn(1_000, [2, -1, 0])), {"a": 0, "c": 100 * 5**0.5, "unseen": 3})
    assert found == pytest.approx({"a": 200, "b": -100, "c": 0, "unseen": 3}, abs=12)


def test_a_few_cases_hardly_move_them():
    assert fit(list(drawn(2, [0, 3, 0])), {"a": 1})["a"] > 0.8


@pytest.mark.parametrize("dropped", ["", "evidence"])
def test_a_fit_finds_the_signal_and_changes_only_the_weights(tune, dropped):
    records = [{"text": f"The box{n} is in room{n}.", "id": f"e{n}"} for n in range(10)]
    records += [{"question": f"Where is box{n}?", "answer": f"room{n}", "evidence": [f"e{n}"]} for n in range(10)]
    tuned = tune(RANKER, [{key: value for key, value in each.items() if key != dropped} for each in records])
    assert (tuned.before.shown, tuned.after.shown) == (0.1, 1)
    assert with_weights(tuned.source, weights_of(RANKER)) == RANKER != tuned.source
    assert "There is one scope" in str(tuned)


def test_what_helps_only_the_scopes_that_it_was_fitted_on_is_no_gain(tune):
    source = RANKER.replace(
        '"named": n.split()[1] + "?" in query.text', '"h0": HIT and "0x" in n, "h1": HIT and "1x" in n'
    )
    source = source.replace("HIT", 'n.split()[1] + "?" in query.text')
    tuned = tune(source)
    assert tuned.source == source
    assert tuned.after.shown <= 0.1
    assert "Each of 2 scopes was read with weights fitted on other scopes. That is no clear gain" in str(tuned)


def test_both_dicts_of_a_program_that_ranks_twice_are_fitted(tune):
    shortlist = (
        "        first = self.toolkit.rank(found, FIRST)\n"
        "        found = [each for _, _, each in sorted(zip(first, range(99), found))[-7:]]\n"
    )
    source = RANKER.replace("        scores =", shortlist + "        scores =") + 'FIRST = {"late": 1}\n'
    tuned = tune(source.replace("self.notes[scores.index(max(scores))]", "found[scores.index(max(scores))][0]"))
    assert tuned.after.shown > 0.7
    assert [each["named"] > 0 for each in weights_of(tuned.source).values()] == [True, True]


def test_no_name_from_the_data_enters_the_source(tune):
    tuned = tune(RANKER.replace('{"late": i,', '{n.split()[1]: 1, "late": i,'))
    assert tuned.won
    assert set(weights_of(tuned.source)["WEIGHTS"]) == {"late", "named"}


def test_what_cannot_be_fitted_is_refused(tune):
    with pytest.raises(Refused, match="no weights to fit"):
        tune(SEEKER)
    with pytest.raises(Refused, match="a module-level dict itself"):
        tune(RANKER.replace("found, WEIGHTS", "found, dict(WEIGHTS)"))


def test_scoring_records_no_rankings(world, monkeypatch):
    seen, real = [], rehearsals.faults.in_read
    monkeypatch.setattr(rehearsals.faults, "in_read", lambda outcome: seen.append(outcome.rankings) or real(outcome))
    world.evaluate(RANKER, world.dataset(rows(1)))
    assert set(seen) == {()}


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ('É = "é"; W: dict = {"a": -1.5}  # why\n', 'É = "é"; W: dict = {"new": 0.5, "a": 2}  # why\n'),
        ('W = {\n    "a": 1,  # why\n}\n', 'W = {\n    "new": 0.5,\n    "a": 2,  # why\n}\n'),
        ("W = {}\r\n", 'W = {"a": 2, "new": 0.5}\r\n'),
    ],
)
def test_new_weights_leave_the_rest_of_the_source(before, after):
    assert with_weights(before, {"W": {"a": 2, "new": 0.5}}) == after


def test_a_change_of_weights_alone_changes_no_signal():
    assert not may_change_signals(RANKER, RANKER.replace('"late": 1.0', '"late": 2'))
    assert not may_change_signals(RANKER, RANKER.replace("Answer briefly.", "Answer."))
    assert may_change_signals(RANKER, RANKER.replace('"late": i', '"late": -i'))
