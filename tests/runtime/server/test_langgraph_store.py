import asyncio

import pytest

from tests.runtime.server.libraries import need_library

ACME = ("users", "acme")


@pytest.fixture
def store(memory):
    need_library("langgraph")
    from mstar_runtime.serving.adapters.langgraph_store import MemoryStore

    return MemoryStore(memory)


def exercise(store):
    for namespace, key, size in ((ACME, "a", 1), (ACME, "b", 2), ((*ACME, "old"), "a", 3), (("teams", "acme"), "c", 4)):
        store.put(namespace, key, {"size": size, "about": {"odd": size % 2 == 1}})
    store.put(ACME, "b", {"size": 5})
    store.delete(("teams", "acme"), "unknown")
    searches = [
        store.search(("users",)),
        store.search(("user",)),
        store.search((), filter={"size": {"$gte": 3, "$ne": 4}}),
        store.search(ACME, filter={"about": {"odd": True}}),
    ]
    store.delete(ACME, "a")
    return [
        [sorted((item.namespace, item.key, item.value["size"]) for item in found) for found in searches],
        len(store.search((), limit=2, offset=2)),
        store.get(ACME, "a"),
        asyncio.run(store.aget(ACME, "b")).value,
        store.list_namespaces(max_depth=2),
        store.list_namespaces(suffix=("acme",)),
        store.list_namespaces(prefix=("*", "acme"), limit=1, offset=1),
    ]


def test_without_a_query_it_answers_as_langgraphs_own_store(store):
    from langgraph.store.memory import InMemoryStore

    assert exercise(store) == exercise(InMemoryStore())


def test_a_query_gives_the_recall_as_it_was_scored(store, memory):
    store.put(ACME, "a", {"note": "We moved to Leeds.", "by": "sales"}, index=["note"])
    store.put(("users", "other"), "a", {"text": "It rains."})
    [found] = store.search(ACME, query="Where?")
    assert found.value["text"] == "We moved to Leeds."
    assert found.value["prompt"] == memory.recall("Where?", "users.acme").prompt


def test_a_dot_in_a_users_name_does_not_put_it_under_another_user(store, memory):
    memory.write("His PIN is in the drawer.", "john.smith@x.com")
    memory.write("It snows.", "john.notes")
    store.put(("john", "notes"), "a", {"text": "It rains."})
    memory.write("We moved to Leeds.", "john")
    johns = [("john",), ("john", "notes")]
    assert [each.namespace for each in store.search(("john",), query="Where?")] == johns
    assert "PIN" not in str([each.value for each in store.search(("john",))])
    assert store.list_namespaces(prefix=("john",)) == johns


def test_a_second_put_keeps_when_the_item_was_created(store):
    store.put(ACME, "a", {"text": "Leeds"})
    first = store.get(ACME, "a")
    store.put(ACME, "a", {"text": "York"})
    assert store.get(ACME, "a").created_at == first.created_at


def test_what_a_memory_cannot_do_is_refused(store):
    from langgraph.store.base import PutOp

    with pytest.raises(ValueError, match="takes no filter"):
        store.search(ACME, query="Where?", filter={"size": 1})
    with pytest.raises(ValueError, match="index=False"):
        store.put(ACME, "a", {"text": "Leeds"}, index=False)
    with pytest.raises(ValueError, match="`key` is empty"):
        store.put(ACME, "", {"text": "Leeds"})
    with pytest.raises(ValueError, match="every user"):
        store.search((), query="Where?")
    with pytest.raises(ValueError, match="period"):
        store.batch([PutOp(("users.acme",), "a", {"text": "Leeds"})])
