from dataclasses import replace

import pytest

from evolution.control import deletion, forks
from programs import publishing
from providers.choices import Cast, choose

pytestmark = [pytest.mark.database, pytest.mark.searches]


def test_a_fork_carries_scores_only_to_the_same_bench_and_outlives_its_source(world, small):
    source = world.evolve(small)
    events, calls, plan = (
        source.events.count(),
        len(world.server.calls),
        world.plan(small, generations=0, guidance="New."),
    )
    same = forks.fork(source, forks.pool_as_of(source, 1), plan, as_of=1)
    other = forks.fork(source, [source.leader], replace(plan, cast=Cast(choose(world.team, world.connection, "judge"))))
    assert [c.score for c in same.candidates.order_by("pk")] == [c.score for c in source.candidates.order_by("pk")[:2]]
    assert other.candidates.get().score is None
    assert len(world.server.calls) == calls
    assert source.events.count() == events
    assert set(source.forks.all()) == {same, other}
    version = publishing.publish(source.leader.program, "winner", world.owner)
    deletion.delete_run(source, world.owner)
    assert world.drain(same).status == "finished"
    assert world.drain(other).source is None
    assert same.candidates.last().evaluation.results.count() == 9
    assert version.program.evaluations.filter(purpose="test").count() >= 2
