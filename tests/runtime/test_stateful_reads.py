"""A read that changes the memory is recognised, even where it does not say so."""

import pytest

from mstar_runtime.analysis import read_may_change_the_memory
from programs.catalogue import builtin_sources

PROGRAM = (
    "class KnowledgeBase:\n    def read(self, q):\n        return self.find(q)\n    def find(self, q):\n        {}"
)


@pytest.mark.parametrize(
    "line", ["self.reads += 1", "self.hits[q] = 1", "self.seen.append(q)", "self.db.execute('UPDATE t SET n = 1')"]
)
def test_a_change_is_seen_through_a_helper(line):
    assert read_may_change_the_memory(PROGRAM.format(line))


def test_local_lists_are_no_part_of_the_memory():
    assert not read_may_change_the_memory(builtin_sources()["hybrid-search"])
