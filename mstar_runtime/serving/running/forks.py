"""Makes `fork()` safe. A child lacks its parent's threads, but has their locks, calls in flight and connections."""

import os
import threading
import weakref

from ... import door
from ...endpoint import transport
from .follower import Follower

WAIT_SECONDS = 30.0

_followers: weakref.WeakSet[Follower] = weakref.WeakSet()


def wait_for(follower: Follower) -> None:
    """Make every fork wait for this follower, whose threads may be half way through an import, or hold a lock."""
    _followers.add(follower)


def _before() -> None:
    for follower in list(_followers):
        follower.wait(WAIT_SECONDS)


def _in_child() -> None:
    _followers.clear()
    door._in_flight.clear()
    transport._creating = threading.Lock()
    transport._client.cache_clear()  # on a shared connection, one process would get the other's replies


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before, after_in_child=_in_child)
