"""A model behind an OpenAI-compatible address."""

import json
import re
import threading
import time
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Any

from ..calls.room import went_to_reasoning
from ..calls.structured import parse_object
from ..chat import FLEX, Reply, Request
from ..errors import Adapted, ModelError, NoRoom, Rejected, Transient, Unavailable, Withheld
from .bodies import spells_out_schema, write_body
from .failures import Complaint, failure_of
from .flex import Flex
from .prompt_cache import CHARGES_FOR_WRITES, PromptCache
from .quirks import (
    IGNORES_JSON_SCHEMA,
    NO_CACHE_OPTIONS,
    NO_FLEX,
    NO_MAX_COMPLETION_TOKENS,
    NO_MAX_TOKENS,
    NO_ORIGINALS,
    NO_TOOLS,
    ONE_SCHEMA,
    REASONS,
    quirk_in,
    schema_quirk,
)
from .replies import read_reply
from .settings import EndpointSettings
from .transport import exchange

MISSES_THAT_PROVE_IGNORING = 3
REASONING_LIMITS = {4_096: 16_384, 16_384: 32_768}  # what each default limit becomes for a model that reasons
# Open models are left out: their servers often have little context, and a cut reply shows which of them reason.
_REASONERS = re.compile(r"(^|/)(gpt-[5-9]|o[134]\b|gemini-(2\.5|[3-9])|grok-[4-9]|deepseek-reasoner)", re.IGNORECASE)
_OVER_THE_RATE = re.compile("rate limit reached", re.IGNORECASE)


class Endpoint:
    """Makes one attempt for each `send`, so call it through a Door. `remember` is told each quirk that it learns."""

    def __init__(
        self,
        settings: EndpointSettings,
        quirks: Iterable[str] = (),
        remember: Callable[[str], None] = lambda quirk: None,
        *,
        flex: bool = False,
    ) -> None:
        self.settings = settings
        self.quirks = frozenset(quirks)
        self._remember = remember
        self._may_flex = flex
        self._flex, self._cache = _shared(settings.address, settings.model, settings.api_key)
        self._lock = threading.Lock()
        self._schema_misses = 0
        self._schema_heeded = False
        self._room_refused = False
        self._invalid_once: set[int] = set()

    @property
    def identity(self) -> str:
        settings = self.settings
        temperature = None if settings.temperature is None else float(settings.temperature)
        options = [settings.dialect, temperature, settings.reasoning_effort, settings.max_tokens, settings.extra_body]
        return f"{settings.address} {settings.model} {json.dumps(options, sort_keys=True)}"

    @property
    def max_tokens(self) -> int:
        return self.settings.max_tokens

    @property
    def first_limit(self) -> int:
        """Return the output limit of a request's first attempt."""
        settings = self.settings
        effort = settings.reasoning_effort
        reasons = REASONS in self.quirks or (effort != "none" if effort else _REASONERS.search(settings.model))
        roomy = reasons and not (settings.output_limit or self._room_refused)
        return REASONING_LIMITS.get(settings.limit, settings.limit) if roomy else settings.limit

    def send(self, request: Request) -> Reply:
        known = self.quirks
        if request.tools and NO_TOOLS in known:
            raise Rejected(f"{self.settings.model} at {self.settings.host} takes no tools.")
        path, body = write_body(self.settings, request, known)
        if self._may_flex and NO_FLEX not in known and self._flex.takes(request):
            reply = self._post_to_flex(request, path, body, known)
        else:
            reply = self._post(request, path, body, known)
            self._flex.forget(request)
        self._watch_schema(request, reply)
        if reply.cut and went_to_reasoning(reply):
            self._learn(REASONS)
        return reply

    def _post(self, request: Request, path: str, body: dict[str, Any], known: frozenset[str]) -> Reply:
        sent = body
        if CHARGES_FOR_WRITES.search(self.settings.model) and NO_CACHE_OPTIONS not in known:
            sent = self._cache.mark(body, continues=request.stage == "reflect" and bool(request.tools))
        started = time.monotonic()
        answer = exchange(self.settings, path, sent)
        if sent is not body and isinstance(answer, Complaint) and answer.about_form:
            # Gateways word this refusal in many ways. It was free, so try whether the marks caused it.
            answer = exchange(self.settings, path, body)
            if not isinstance(answer, Complaint):
                self._learn(NO_CACHE_OPTIONS)
        if isinstance(answer, Complaint):
            raise self._failure(answer, request, body, known)
        return read_reply(answer, body, time.monotonic() - started)

    def _post_to_flex(self, request: Request, path: str, body: dict[str, Any], known: frozenset[str]) -> Reply:
        """Try the flex tier. If it fails, the next attempt goes to the standard one, whose failures alone count."""
        started = time.monotonic()
        try:
            reply = self._post(request, path, body | {"service_tier": FLEX}, known)
        except (Adapted, NoRoom, Withheld):
            raise
        except ModelError as failure:
            if isinstance(failure, Transient) and _OVER_THE_RATE.search(str(failure)):  # the same at any tier
                raise
            self._flex.failed(request, time.monotonic() - started)
            if isinstance(failure, Transient) and failure.maybe_billed:  # the ledger must keep its reservation
                raise
            raise Adapted(str(failure)) from None
        self._flex.answered(reply.usage.seconds, reply.usage.output_tokens)
        return reply

    def _failure(
        self, complaint: Complaint, request: Request, body: dict[str, Any], sent: frozenset[str]
    ) -> ModelError:
        """Return the error for a complaint, and learn any quirk. `sent` holds the quirks that shaped the body."""
        quirk = quirk_in(complaint, body, request.schema)
        if not quirk or quirk in sent:  # not `self.quirks`: a parallel call may have just learnt it
            return self._refusal(complaint, request)
        if {NO_MAX_TOKENS, NO_MAX_COMPLETION_TOKENS} <= sent | {quirk}:
            return Unavailable(f"{self.settings.host} accepts no output limit: {complaint.words}")
        self._learn(quirk)
        return Adapted(f"{self.settings.host} {quirk}: {complaint.words}")

    def _refusal(self, complaint: Complaint, request: Request) -> ModelError:
        limit = request.max_tokens or self.settings.limit
        failure = failure_of(complaint, self.settings, limit)
        if complaint.invalid_json and request.schema:
            self._note_invalid(request, request.schema)
        elif limit > self.settings.limit and complaint.about_size:
            self._room_refused |= limit == self.first_limit
            return NoRoom(str(failure), self.settings.limit)
        return failure

    def _note_invalid(self, request: Request, schema: dict[str, Any]) -> None:
        """Stop sending a format whose reply the server has twice thrown away. We can mend the reply ourselves."""
        if (asked := hash(request.messages)) in self._invalid_once:
            self._learn(schema_quirk(schema))
        self._invalid_once.add(asked)

    def _learn(self, quirk: str) -> None:
        with self._lock:
            new = quirk not in self.quirks
            self.quirks |= {quirk}
        if new and not quirk.startswith((ONE_SCHEMA, NO_ORIGINALS)):  # these may hold for one request alone
            self._remember(quirk)

    def _watch_schema(self, request: Request, reply: Reply) -> None:
        """Learn whether the endpoint silently ignores the format. One bad reply proves nothing."""
        if not request.schema or self._schema_heeded or reply.cut or not reply.text or spells_out_schema(request):
            return
        with self._lock:
            self._schema_heeded |= _fits(reply.text, request.schema)
            self._schema_misses += 1
        if not self._schema_heeded and self._schema_misses >= MISSES_THAT_PROVE_IGNORING:
            self._learn(IGNORES_JSON_SCHEMA)


@lru_cache(maxsize=64)
def _shared(address: str, model: str, key: str) -> tuple[Flex, PromptCache]:
    """Keep what outlasts one piece of work, for each account's model."""
    return Flex(), PromptCache()


def _fits(text: str, schema: dict[str, Any]) -> bool:
    try:
        return parse_object(text).keys() >= set(schema.get("required", ()))
    except ValueError:
        return False


def list_models(settings: EndpointSettings) -> list[str]:
    """List the models in one attempt, since a person is waiting. Azure lists base models, and not deployments."""
    answer = exchange(settings, "/models")
    if isinstance(answer, Complaint):
        raise Unavailable(str(failure_of(answer, settings)))
    models = answer.get("data")
    listed = models if isinstance(models, list) else []
    return sorted({str(model["id"]) for model in listed if isinstance(model, dict) and model.get("id")})
