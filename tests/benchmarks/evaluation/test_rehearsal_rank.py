"""How early a rehearsal finds the evidence, and what it says meanwhile."""

import pytest

from benchmarks.evaluation import rehearsals
from benchmarks.evaluation.benches import bench_for
from providers.billing.ledger import Charge, open_account
from tests.scripted.models import LEAN, rows

EVERYTHING = LEAN.replace("KEEP = 3", "VERBATIM_QUERY = True\nKEEP = 4\nWEIGHTS = {'named': 1.0}")
RANKING = EVERYTHING.replace(
    '        return "\\n".join(self.notes[-KEEP:])',
    "        self.toolkit.rank([(n, {'named': n.split()[1] in query.text}) for n in self.notes], WEIGHTS)\n"
    '        return "\\n".join(self.notes)',
)


@pytest.mark.parametrize(
    ("source", "rank", "ranked"),
    [
        (EVERYTHING, (1 + 1 / 2 + 1 / 3 + 1 / 4) / 4, False),
        (EVERYTHING.replace("KEEP = 4", "KEEP = 2"), (1 + 1 / 2) / 4, False),
        (RANKING, 1, True),
        (RANKING.replace("1.0", "-1.0"), 1 / 4, True),
    ],
    ids=["lines", "half shown", "ranked first, shown in time order", "ranked last"],
)
def test_the_rank_follows_the_ranking_or_else_the_lines(world, monkeypatch, source, rank, ranked):
    monkeypatch.setattr(rehearsals, "REPORT_SECONDS", 0)
    dataset, said = world.dataset(rows(2, 4)), []
    bench, charge = bench_for(dataset, world.cast), Charge(open_account(world.team, ""), watcher=said.append)
    cases = list(dataset.cases.values_list("pk", flat=True))
    fresh, kept = (rehearsals.rehearse(source, bench, cases, charge) for _ in range(2))
    assert (fresh.rank, fresh.ranked) == (pytest.approx(rank), ranked)
    assert kept == fresh
    assert said == [*(f"Rehearsing: {done} of 8 cases" for done in (0, 4, 8)), ""]


@pytest.mark.parametrize("mark", [{"category": "abstention"}, {"extra": {"abstention": True}}])
def test_a_case_that_wants_a_refusal_has_no_evidence_to_find(world, mark):
    dataset = world.dataset(rows(2, 4))
    cases = list(dataset.cases.values_list("pk", flat=True))
    dataset.cases.filter(pk=cases[0]).update(evidence=[], **mark)
    found = rehearsals.rehearse(EVERYTHING, bench_for(dataset, world.cast), cases, Charge(open_account(world.team, "")))
    assert sorted(found.shares) == sorted(cases[1:])
