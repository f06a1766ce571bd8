"""Tells a team that a run waits, pauses or finishes. A message carries a link, and no text from any dataset."""

import logging
from urllib.parse import urlsplit

from django.db import transaction

from mstar_runtime import http_client
from mstar_runtime.errors import Unavailable
from providers import keys
from providers.models import Notice
from teams import audit
from teams.errors import Refused
from teams.models import Team, User
from workers import jobs
from workers.lease import Lease
from workers.models import Lane

logger = logging.getLogger(__name__)
BOUNDS = http_client.Bounds(seconds=10, max_bytes=0, silent_seconds=5)
LANE = "webhook"


def set_address(team: Team, url: str, by: User | None) -> None:
    url = url.strip()
    try:
        valid = urlsplit(url).scheme in ("http", "https") and urlsplit(url).hostname and url.isascii()
    except ValueError:
        valid = False
    if url and not valid:
        raise Refused("A webhook's address must start with https:// or http://.")
    team.encrypted_webhook = keys.encrypt(url)
    team.save(update_fields=["encrypted_webhook", "address"])
    audit.record(team, by, "set the webhook" if url else "removed the webhook")


@transaction.atomic
def announce(team: Team, text: str, path: str, event: str) -> None:
    """Queue a notice in a lane of its own, so that it is sent while the run is paused, and harms no run."""
    if team.encrypted_webhook:
        link = team.link_to(path)
        notice = Notice.objects.create(team=team, body={"text": f"{text} {link}", "event": event, "url": link})
        lane = Lane.objects.filter(team=team, label=LANE).first()
        if lane is None:
            lane = Lane.objects.create(team=team, label=LANE, urgent=True)
        jobs.request(lane, deliver, notice.pk)


def deliver(notice_id: int, lease: Lease) -> None:
    for notice in Notice.objects.filter(pk=notice_id, result=""):
        send(notice)


def send(notice: Notice) -> None:
    if not Notice.objects.filter(pk=notice.pk, result="").update(result="sending"):
        return
    result = "delivered"
    if problem := _post(notice):
        result = f"failed ({problem})"
        logger.warning("The webhook of %s %s", notice.team, result)
    Notice.objects.filter(pk=notice.pk).update(result=result)


def _post(notice: Notice) -> str:
    """Post the notice, and return what went wrong or nothing. The words never hold the address, which is a secret."""
    try:
        address = keys.decrypt(notice.team.encrypted_webhook, "The webhook's address")
    except Unavailable:
        return "unreadable address"
    response = http_client.request("POST", address, BOUNDS, body=notice.body)
    if isinstance(response, http_client.Failure):
        return response.kind
    return "" if response.ok else str(response.status)


def flush(team: Team) -> None:
    """Send the waiting notices now, for a command that is about to exit and may be the only worker."""
    for notice in Notice.objects.filter(team=team, result=""):
        send(notice)
