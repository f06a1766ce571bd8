import pytest

from mstar_runtime.errors import ProgramError
from tests.runtime.sandbox.test_sandbox import reading, sandbox

CLASSES = """
class Odd:
    __slots__ = ()
    def __repr__(self): raise KeyError
class Endless(list):
    def __len__(self): raise KeyError
class Leaving(list):
    def __len__(self): raise SystemExit
class Holder:
    def __init__(self, held): self.held = held
class Slotted:
    __slots__ = ('held',)
    def __init__(self, held): self.held = held
"""
BAD_TABLE = "self.toolkit.db.executescript(\"CREATE TABLE bad (a); INSERT INTO bad VALUES (CAST(x'ff' AS TEXT))\")"


def stores_after(body):
    with sandbox(reading(f"{body}\nself.last = ['kept']\nreturn ''", CLASSES)) as box:
        assert not box.read([{}])[0].error
        return {store.name: store for store in box.snapshot()}


@pytest.mark.parametrize(
    ("body", "name"),
    [
        ("self.bad = ['a', Odd()]", "bad"),
        ("self.bad = Endless()", "bad"),
        ("self.bad = ['a' * 40_000_000]", "bad"),
        ("self.bad = list(range(200_001))", "bad"),
        (BAD_TABLE, "bad"),
        ("self.toolkit.db.close()", "db"),
        ("self.toolkit.chroma = None", "chroma"),
    ],
)
def test_a_store_that_is_cut_or_unreadable_shows_it_and_costs_no_other(body, name):
    stores = stores_after(body)
    assert [each.name for each in stores.values() if each.total > len(each.rows)] == [name]
    assert stores["last"].rows == (("kept",),)


@pytest.mark.parametrize("held", ["Slotted(['deep'])", "Holder(Holder(Holder(Holder(['deep']))))"])
def test_what_the_programs_own_objects_hold_is_copied(held):
    assert "deep" in str([store.rows for store in stores_after(f"self.part = {held}").values()])


def test_an_object_that_points_back_at_the_memory_copies_nothing_twice():
    assert list(stores_after("self.part = Holder(self)")) == ["notes", "last"]


def test_a_snapshot_that_fails_raises_and_leaves_the_memory_open():
    with sandbox(reading("self.bad = Leaving()\nreturn 'open'", CLASSES)) as box:
        box.read([{}])
        with pytest.raises(ProgramError, match="could not be copied"):
            box.snapshot()
        assert box.read([{}])[0].text == "open"
