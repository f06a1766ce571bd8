from statistics import fmean

import pytest

from evolution.policies.confirmation import Decision, decide, next_draw, play_off_draws, too_close
from evolution.policies.evidence import Evidence
from perf.simulation import Search, Setting, World
from tests.evolution.marks import evidence, moved, scores

LEADER = evidence(moved(120), moved(60))


@pytest.mark.parametrize(
    ("static", "fresh", "draws", "decision"),
    [
        (moved(120), [], 0, Decision.BEHIND),
        (moved(120, 11, 10), [], 0, Decision.UNCONFIRMED),
        (moved(120, 20, 5), [], 0, Decision.DRAW),
        (moved(120, 20, 5), moved(40, 5, 2), 1, Decision.LEADS),
        (moved(120, 20, 5), moved(40, 2, 3), 1, Decision.DRAW),
        (moved(120, 20, 5), moved(60, 6, 3), 2, Decision.LEADS),
        (moved(120, 20, 5), moved(60, 2, 3), 2, Decision.UNCONFIRMED),
        (moved(120, 15, 10), moved(40, 5, 5), 1, Decision.DRAW),
        (moved(120, 100), moved(60), 2, Decision.UNCONFIRMED),
    ],
)
def test_the_decision(static, fresh, draws, decision):
    assert decide(LEADER, evidence(static, fresh), draws=draws, cases_left=True) == decision


def test_with_no_confirmation_cases_the_static_score_is_believed():
    assert decide(evidence(moved(60)), evidence(moved(60, 1)), draws=0, cases_left=False) == Decision.LEADS


def test_an_equal_child_seldom_takes_the_lead():
    def leads(seed):
        world = World(Setting("quick", 3, 0.0, 0.2), [seed])
        leader = world.seed_program()
        search = Search(world, leader)
        if search.race(world.patch(leader, 0)):
            search.confirm()
        return search.leader != 0

    assert fmean(map(leads, range(400))) < 0.12


def test_a_draw_fills_the_gaps_that_earlier_ones_left():
    tried = Evidence(scores([]), scores([1, None, 0], first=2))  # as a draw that did not start from the top left it
    assert next_draw(range(9), 4, tried) == [0, 1, 5, 6]
    assert next_draw(range(9), 4, tried, Evidence(scores([]), scores([1, 1, 1]))) == [0, 1, 3, 4]


def test_only_close_programs_play_off():
    assert too_close(evidence(moved(120, 11, 10)), LEADER)
    assert not too_close(evidence(moved(120, 14, 10)), LEADER)


def test_a_play_off_spends_only_what_earlier_draws_saved():
    assert [play_off_draws(earlier) for earlier in (0, 1, 2, 4, 9)] == [0, 0, 1, 3, 3]
