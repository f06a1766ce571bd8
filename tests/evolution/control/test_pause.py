from evolution.control import steering
from evolution.control.steering import Actor
from evolution.models import Run


def test_pause_resume_stop_extend_and_finish(world, small):
    run, actor = world.start(small, generations=5), Actor(world.owner)
    steering.pause(run, actor)
    assert world.drain(run).status == "paused"
    assert world.server.calls == []
    steering.resume(run, actor)
    world.drain(jobs=14)
    steering.stop(run, actor)
    calls = len(world.server.calls)
    assert world.drain(run).status == "stopped"
    assert len(world.server.calls) == calls
    assert run.tests.count() == 0
    steering.finish_now(run, actor)
    begun = world.drain(run).generations.count()
    assert Run.objects.get().verdict.uses == 1
    assert begun < 5
    steering.add_generations(run, 1, actor)
    assert world.drain(run).status == "finished"
    assert run.generations.count() == begun + 1
