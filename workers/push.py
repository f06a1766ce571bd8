"""Tells open pages that a lane has changed. A hint carries no content, and losing one harms nothing."""

import asyncio
import logging
import threading
import time
from collections import defaultdict

from channels.layers import get_channel_layer
from django.conf import settings
from django.db import transaction
from django.dispatch import receiver

from teams.membership import access_changed
from workers.models import Lane

logger = logging.getLogger(__name__)
COALESCE_SECONDS = 0.005
SPACING_SECONDS = 0.15  # between two batches, however busy the runs are
ACCESS = 0  # in place of a lane: someone has lost access, so every socket must check its own
INBOX = -1  # likewise: the count of waiting patches, which every page shows, may have changed

_loop: asyncio.AbstractEventLoop | None = None
_pending: defaultdict[int, set[int]] = defaultdict(set)
_lock = threading.Lock()
_flushed_at = 0.0


def group_of(team_id: int, lane_id: int | None = None) -> str:
    """Name the group of sockets that follow one lane, or else all of a team's lanes."""
    return f"team.{team_id}" if lane_id is None else f"team.{team_id}.{lane_id}"


def send_from(loop: asyncio.AbstractEventLoop) -> None:
    """Send hints on the loop that holds the server's sockets, as the in-memory channel layer is not thread-safe."""
    global _loop
    _loop = loop


def hint(lane: Lane) -> None:
    team_id, lane_id = lane.team_id, lane.pk
    transaction.on_commit(lambda: _enqueue(team_id, lane_id))


def hint_inbox(team_id: int) -> None:
    transaction.on_commit(lambda: _enqueue(team_id, INBOX))


@receiver(access_changed)
def _recheck_access(team_id: int, **details: object) -> None:
    transaction.on_commit(lambda: _enqueue(team_id, ACCESS))


def relay_commands() -> None:
    """Send hints for the lanes that commands hold. Without Redis, their own hints cannot leave their process."""
    if _loop and not settings.REDIS_URL:
        for lane in Lane.objects.exclude(held_by=None):
            hint(lane)
            hint_inbox(lane.team_id)


def _enqueue(team_id: int, lane_id: int) -> None:
    global _loop
    with _lock:
        if _loop is None and settings.REDIS_URL:
            _loop = asyncio.new_event_loop()
            threading.Thread(target=_loop.run_forever, name="push", daemon=True).start()
        if _loop is None or _loop.is_closed():
            return
        if not _pending:
            asyncio.run_coroutine_threadsafe(_flush(), _loop)
        _pending[team_id].add(lane_id)


async def _flush() -> None:
    global _flushed_at
    await asyncio.sleep(max(COALESCE_SECONDS, _flushed_at + SPACING_SECONDS - time.monotonic()))
    _flushed_at = time.monotonic()
    with _lock:
        batch = dict(_pending)
        _pending.clear()
    for team_id, lanes in batch.items():
        hints = {group_of(team_id): sorted(lanes)} | {group_of(team_id, lane): [lane] for lane in lanes}
        try:
            for group, changed in hints.items():
                await get_channel_layer().group_send(group, {"type": "changed", "lanes": changed})
        except Exception as error:  # noqa: BLE001 - whatever the layer's fault, pages catch up by polling
            logger.warning("A live update was not sent: %s", error)
