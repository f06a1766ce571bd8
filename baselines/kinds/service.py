"""Uses as a memory any service that speaks three routes of the memory protocol."""

from collections.abc import Sequence
from contextlib import closing
from datetime import datetime
from http import HTTPStatus
from typing import Any

from django.conf import settings

from baselines.kinds.base import MemoryKind, Place
from baselines.kinds.service_client import Client, Declined
from mstar_runtime.chat import Message
from mstar_runtime.contract import Episode, Outcome, with_zone
from mstar_runtime.endpoint.bodies import chat_message
from mstar_runtime.errors import Unavailable
from mstar_runtime.memory import Earlier, MemorySystem, Models, Recall, Written

LONGEST_TIMEOUT = 600  # that the protocol allows
HURRIED_TIMEOUT, HURRIED_PATIENCE = 30, 2


class Service(MemoryKind):
    title = "A memory service"
    variants = ()

    def open(self, place: Place, models: Models) -> MemorySystem:
        return ServiceMemory(place.scope, _client(place, hurried=place.hurried))

    def delete(self, place: Place) -> None:
        gone = [HTTPStatus.NOT_FOUND]
        fine = [] if place.exists else gone
        with closing(_client(place, hurried=True)) as client:
            try:
                client.send("DELETE", "/v1/scopes", query={"scope": place.scope}, fine=fine, fine_again=gone)
            except Declined as refusal:
                raise Unavailable(str(refusal)) from None


class ServiceMemory:
    def __init__(self, scope: str, client: Client) -> None:
        self._scope, self._client = scope, client

    def write(self, episodes: Sequence[Episode]) -> list[Written]:
        return [Written(episode, None, self._write(episode)) for episode in episodes]

    def recall(self, questions: Sequence[str], now: datetime | None = None, earlier: Earlier = ()) -> list[Recall]:
        pairs = zip(questions, earlier or [()] * len(questions), strict=True)
        return [Recall(None, self._recall(question, now, turns)) for question, turns in pairs]

    def close(self) -> None:
        self._client.close()

    def _write(self, episode: Episode) -> Outcome:
        """Send one episode. A conflict on a repeat means that an attempt whose reply was lost had arrived."""
        time = with_zone(episode.time, episode.utc_offset)
        body = self._body(id=episode.id, time=time and time.isoformat(), outcome=episode.outcome)
        body["text"] = episode.text
        try:
            self._client.send("POST", "/v1/episodes", body, fine_again=[HTTPStatus.CONFLICT])
        except Declined as refusal:
            return Outcome(error=str(refusal))
        return Outcome(seconds=self._client.seconds)

    def _recall(self, question: str, now: datetime | None, earlier: Sequence[Message]) -> Outcome:
        messages = [chat_message(each) for each in (*earlier, Message("user", question))] if earlier else None
        timeout = min(0.9 * self._client.timeout, LONGEST_TIMEOUT)
        body = self._body(messages=messages, now=now and now.isoformat(), timeout=timeout) | {"question": question}
        try:
            reply = self._client.send("POST", "/v1/recall", body)
        except Declined as refusal:
            return Outcome(error=str(refusal))
        if not (isinstance(reply, dict) and isinstance(reply.get("text"), str)):
            raise Unavailable(
                "The memory service's reply to POST /v1/recall is not a JSON object with a string `text`."
            )
        if reply.get("degraded"):
            cause = self._client.quote(reply["degraded"])
            return Outcome(error=f"The memory service called its recall degraded: {cause}")
        return Outcome(reply["text"], seconds=self._client.seconds)

    def _body(self, **fields: Any) -> dict[str, Any]:
        return {"scope": self._scope} | {name: value for name, value in fields.items() if value}


def _client(place: Place, *, hurried: bool) -> Client:
    timeout, patience = settings.MSTAR_TIMEOUT, settings.MSTAR_PATIENCE
    if hurried:
        timeout, patience = min(timeout, HURRIED_TIMEOUT), min(patience, HURRIED_PATIENCE)
    return Client(place.address, place.token, timeout, patience)
