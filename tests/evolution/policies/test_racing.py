from statistics import fmean

import pytest

from evolution.policies import racing
from perf.simulation import Search, Setting, World
from tests.evolution.marks import moved, scores


@pytest.mark.parametrize(("cases", "scopes"), [(30, 1), (30, 2), (30, 30), (400, 400)])
@pytest.mark.parametrize("fallen", [0.67, 0.0])
def test_one_changed_score_stops_no_child(cases, scopes, fallen):
    leader, child = scores([0.8] * cases, scopes=scopes), scores([fallen] + [0.8] * (cases - 1), scopes=scopes)
    assert not racing.clearly_worse(leader.marks, child.marks, looks=2)


def test_a_broken_child_is_stopped_at_the_first_look():
    assert racing.stops(scores(moved(120), scopes=1), scores(moved(20, down=16), scopes=1), looks=5)


@pytest.mark.parametrize(("scopes", "stopped"), [(1, False), (6, True)])
def test_the_same_loss_tells_more_when_it_is_seen_in_more_scopes(scopes, stopped):
    assert racing.stops(scores(moved(60), scopes=scopes), scores(moved(60, down=18), scopes=scopes), 2) == stopped


@pytest.mark.parametrize(("looks", "stopped"), [(1, True), (20, False)])
def test_a_race_with_more_looks_needs_more_evidence_to_stop(looks, stopped):
    assert racing.clearly_worse(scores(moved(60)).marks, scores(moved(60, down=11)).marks, looks) == stopped


@pytest.mark.parametrize("share", [0.03, 0.6])
def test_a_slightly_better_child_is_seldom_stopped_where_scopes_differ(share):
    world = World(Setting("default", 6, 0.10, share), [7])
    leader = world.seed_program()
    search = Search(world, leader)
    assert fmean(not search.race(world.patch(leader, 0.03)) for _ in range(600)) <= 0.05
