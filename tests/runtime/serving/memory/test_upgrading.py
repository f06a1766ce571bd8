import pytest

from mstar_runtime.errors import Unavailable
from mstar_runtime.serving.upgrade import estimate, upgrade
from tests.runtime.serving.stores import EXTRACTING, kind, models
from tests.scripted.server import after, bad_key

NEWER = EXTRACTING.replace("Note the fact.", "Note it.").replace("append(item.fact)", "append(item.fact.upper())")


@pytest.fixture
def old(opened):
    memory = opened()
    memory.write_many([{"text": f"note {n}", "scope": n % 3} for n in range(6)])
    memory._parts.follower.wait(None)
    return memory


def test_another_programs_store_is_warned_of(old, opened, caplog):
    opened()
    assert caplog.text == ""
    opened(NEWER)
    assert "Run `upgrade` first" in caplog.text


def test_the_estimate_is_free_and_the_first_read_then_pays_for_its_query_alone(old, opened, store, server, caplog):
    server.calls.clear()
    assert estimate(kind(NEWER), store, **models(server.url)) == 6
    assert server.calls == []
    assert upgrade(kind(NEWER), store, **models(server.url)) == 6
    assert estimate(kind(NEWER), store, **models(server.url)) == 0
    assert opened(NEWER).read("?", 0) == "NOTE 0\nNOTE 3"
    assert len(server.calls) == 7
    assert caplog.text == ""


def test_it_goes_on_where_it_stopped(old, store, server):
    server.fault = after(2, bad_key("key"))
    with pytest.raises(Unavailable):
        upgrade(kind(NEWER), store, **models(server.url))
    server.fault = lambda call: None
    assert upgrade(kind(NEWER), store, **models(server.url)) == 4


def test_it_takes_in_live_traffic(old, opened, store, server):
    def traffic(done, total):
        if done == 1:
            old.write("late", 0)
            old.forget(0, old.episodes(0)[0].id)
            assert old.read("?", 0) == "note 3\nlate"

    assert upgrade(kind(NEWER), store, traffic, **models(server.url)) == 7
    assert opened(NEWER).read("?", 0) == "NOTE 3\nLATE"


def test_the_way_back_pays_only_for_what_was_written_since(old, opened, store, server):
    old.close()
    upgrade(kind(NEWER), store, **models(server.url))
    with opened(NEWER) as newer:
        newer.write("late", 0)
    assert upgrade(kind(EXTRACTING), store, **models(server.url)) == 1
    assert opened().read("?", 0) == "note 0\nnote 3\nlate"
