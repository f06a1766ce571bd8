"""A model behind an OpenAI-compatible address."""

import json
import threading
import time
from collections.abc import Callable, Iterable
from typing import Any

from ..calls.structured import parse_object
from ..chat import Reply, Request
from ..errors import Adapted, ModelError, Rejected, Unavailable
from .bodies import spells_out_schema, write_body
from .failures import Complaint, failure_of
from .quirks import IGNORES_JSON_SCHEMA, NO_MAX_COMPLETION_TOKENS, NO_MAX_TOKENS, NO_TOOLS, ONE_SCHEMA, quirk_in
from .replies import read_reply
from .settings import EndpointSettings
from .transport import exchange

MISSES_THAT_PROVE_IGNORING = 3


class Endpoint:
    """Makes one attempt for each `send`, so call it through a Door. `remember` is told each quirk that it learns."""

    def __init__(
        self,
        settings: EndpointSettings,
        quirks: Iterable[str] = (),
        remember: Callable[[str], None] = lambda quirk: None,
    ) -> None:
        self.settings = settings
        self.quirks = frozenset(quirks)
        self._remember = remember
        self._lock = threading.Lock()
        self._schema_misses = 0
        self._schema_heeded = False

    @property
    def identity(self) -> str:
        settings = self.settings
        temperature = None if settings.temperature is None else float(settings.temperature)
        options = [settings.dialect, temperature, settings.reasoning_effort, settings.max_tokens, settings.extra_body]
        return f"{settings.address} {settings.model} {json.dumps(options, sort_keys=True)}"

    @property
    def max_tokens(self) -> int:
        return self.settings.max_tokens

    def send(self, request: Request) -> Reply:
        known = self.quirks
        if request.tools and NO_TOOLS in known:
            raise Rejected(f"{self.settings.model} at {self.settings.host} takes no tools.")
        path, body = write_body(self.settings, request, known)
        started = time.monotonic()
        answer = exchange(self.settings, path, body)
        if isinstance(answer, Complaint):
            raise self._failure(answer, request, body, known)
        reply = read_reply(answer, body, time.monotonic() - started)
        self._watch_schema(request, reply)
        return reply

    def _failure(
        self, complaint: Complaint, request: Request, body: dict[str, Any], sent: frozenset[str]
    ) -> ModelError:
        """`sent` is what was known when the body was written: a parallel call may have learnt the quirk since."""
        quirk = quirk_in(complaint, body, request.schema)
        if not quirk or quirk in sent:
            return failure_of(complaint, self.settings, request.max_tokens or self.max_tokens)
        if {NO_MAX_TOKENS, NO_MAX_COMPLETION_TOKENS} <= sent | {quirk}:
            return Unavailable(f"{self.settings.host} accepts no output limit: {complaint.words}")
        self._learn(quirk)
        return Adapted(f"{self.settings.host} {quirk}: {complaint.words}")

    def _learn(self, quirk: str) -> None:
        with self._lock:
            new = quirk not in self.quirks
            self.quirks |= {quirk}
        if new and not quirk.startswith(ONE_SCHEMA):
            self._remember(quirk)

    def _watch_schema(self, request: Request, reply: Reply) -> None:
        """An endpoint that ignores the format says nothing of it. One bad reply proves nothing."""
        if not request.schema or self._schema_heeded or reply.cut or not reply.text or spells_out_schema(request):
            return
        with self._lock:
            self._schema_heeded |= _fits(reply.text, request.schema)
            self._schema_misses += 1
        if not self._schema_heeded and self._schema_misses >= MISSES_THAT_PROVE_IGNORING:
            self._learn(IGNORES_JSON_SCHEMA)


def _fits(text: str, schema: dict[str, Any]) -> bool:
    try:
        return parse_object(text).keys() >= set(schema.get("required", ()))
    except ValueError:
        return False


def list_models(settings: EndpointSettings) -> list[str]:
    """One attempt, since a person is waiting. Azure lists its base models here, and not the deployments."""
    answer = exchange(settings, "/models")
    if isinstance(answer, Complaint):
        raise Unavailable(str(failure_of(answer, settings)))
    models = answer.get("data")
    listed = models if isinstance(models, list) else []
    return sorted({str(model["id"]) for model in listed if isinstance(model, dict) and model.get("id")})
