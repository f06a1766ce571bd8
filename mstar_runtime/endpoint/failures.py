"""Reads an endpoint's complaint, and decides whose fault it is."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ..errors import Filtered, ModelError, OverAllowance, RateLimited, Rejected, TooLong, Transient, Unavailable
from ..http_client import may_pass, refuses_one_request, retry_after
from ..text import clean, shorten
from .redaction import redact
from .settings import EndpointSettings

_NO_CREDIT = (
    r"insufficient[_ ](quota|credits|balance|funds)|credit balance|billing_(hard_limit|not_active)|usage limits"
)
_ADD_CREDIT = "add credit or raise the quota with the provider"
_NO_BUDGET = r"budget_exceeded|budget has been exceeded|exceeded ?budget"
_BAD_KEY = (
    r"(invalid|incorrect)[_ ]api[_ ]key|api[_ ]key[_ ](not valid|invalid|expired)|valid api key|authentication_error"
)
_NO_MODEL = (
    r"model_not_found|deploymentnotfound|not a valid model|(invalid|unknown)[_ ]model|no models loaded"
    r"|model\b.{0,100}(not found|does not exist|decommissioned)"
)
_FILTER = r"content[_ ](filter|policy|management)|responsibleaipolicy|flagged|moderation|prohibited_content"
_OVERFLOW = (
    r"context[_ ](length|window|size|limit)|(prompt|input) is too long|string_above_max_length|maximum model length"
    r"|input token count|too many (input )?tokens|reduce the length"
)
_OUTPUT_LIMIT = r"max_(completion_|output_)?tokens"
_CODES = {"rate_limit_exceeded": 429, "rate_limit_error": 429, "invalid_request_error": 400, "invalid_prompt": 400}


@dataclass(frozen=True)
class Complaint:
    """An error as the endpoint gave it, less the key."""

    status: int
    words: str
    labels: str = ""  # its code, type, param and reason
    retry_after: float = 0.0
    begun: bool = False  # it came with status 200, so the model may have run

    def says(self, pattern: str) -> bool:
        return bool(re.search(pattern, f"{self.words} {self.labels}", re.IGNORECASE | re.DOTALL))

    @property
    def invalid_json(self) -> bool:
        """Tell whether the model ran, and the server threw its reply away."""
        return self.says("json_validate_failed")

    @property
    def busy(self) -> bool:
        """Tell whether fewer calls would help. OpenRouter answers 402 while calls in flight hold all the credit."""
        return self.status == 429 or (self.status == 402 and (self.retry_after > 0 or self.says("in.flight")))

    @property
    def over_allowance(self) -> bool:
        """Tell whether the request is too large for the account's tokens a minute, so waiting cannot help."""
        return self.says("request too large") and (self.status == 429 or self.says(r"tokens per|rate_limit"))

    @property
    def about_form(self) -> bool:
        """Tell whether the request was refused unread, for something other than its words or its length."""
        return self.status in (400, 422) and not (self.invalid_json or self.says(f"{_FILTER}|{_OVERFLOW}"))

    @property
    def about_size(self) -> bool:
        """Tell whether a lower output limit might be accepted."""
        return self.over_allowance or (not self.busy and self.says(f"{_OUTPUT_LIMIT}|{_OVERFLOW}"))


def read_complaint(status: int, body: Any, headers: Mapping[str, str], key: str) -> Complaint:
    error = _error_in(body)
    words = " ".join(_words(error).split())
    metadata = _mapping(error.get("metadata"))
    given = [*map(error.get, ("code", "type", "param", "status")), metadata.get("reason")]
    labels = [str(label) for label in given if label]
    relayed = {name.lower(): str(value) for name, value in _mapping(metadata.get("headers")).items()}
    return Complaint(
        status=_status_in(labels) if status == 200 else status,
        words=shorten(redact(clean(words), key), 600),
        labels=" ".join(labels),
        retry_after=retry_after(headers) or _wait_asked_in(words) or retry_after(relayed) or _retry_delay(error),
        begun=status == 200,
    )


def _mapping(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _error_in(body: Any) -> dict[str, Any]:
    if isinstance(body, list) and body:  # Gemini wraps its error in a list
        body = body[0]
    if isinstance(body, dict) and body.get("error"):
        body = body["error"]
    return body if isinstance(body, dict) else {"message": body}


def _words(error: dict[str, Any]) -> str:
    said = error.get("message") or error.get("detail") or (error if any(error.values()) else "no explanation")
    upstream = _mapping(error.get("metadata")).get("raw", "")  # OpenRouter relays the provider's here
    text = said if isinstance(said, str) else json.dumps(said)
    if text.lstrip().startswith("<"):
        text = re.sub(r"<[^>]*>", " ", text)
    return f"{text} {upstream}"


def _status_in(labels: list[str]) -> int:
    statuses = (int(label) if re.fullmatch(r"[45]\d\d", label) else _CODES.get(label) for label in labels)
    return next(filter(None, statuses), 200)


def _wait_asked_in(words: str) -> float:
    found = re.search(r"(?:retry|try again) (?:in|after) (\d+(?:\.\d+)?) ?(ms|s)", words, re.IGNORECASE)
    return float(found[1]) / (1000 if found[2] == "ms" else 1) if found else 0.0


def _retry_delay(error: dict[str, Any]) -> float:
    """Return the seconds to wait, as Google's errors give them."""
    details = error.get("details")
    delays = (str(_mapping(each).get("retryDelay")) for each in (details if isinstance(details, list) else ()))
    # It rounds down, so "0s" also means that waiting helps.
    return next((max(float(delay[:-1]), 0.1) for delay in delays if re.fullmatch(r"\d+(\.\d+)?s", delay)), 0.0)


def failure_of(complaint: Complaint, settings: EndpointSettings, limit: int = 0) -> ModelError:
    """Return the error to raise for a complaint. `limit` is the output limit that was sent."""
    said = f"{settings.host} answered {complaint.status}: {complaint.words}"
    if complaint.invalid_json:
        return Transient(said, maybe_billed=True)
    if complaint.over_allowance:  # with no output limit it is a batch to embed, which can be split
        remedy = "this is the account's limit: raise it with the provider, or lower the output limit"
        return OverAllowance(f"{said} ({remedy})") if limit else TooLong(said)
    if remedy := _remedy(complaint, settings, limit):
        return Unavailable(f"{said} ({remedy})")
    if complaint.busy:
        wait = f" (it asks to wait {complaint.retry_after:,.0f} s)" if complaint.retry_after >= 1 else ""
        return RateLimited(said + wait, retry_after=complaint.retry_after)
    if complaint.says(_FILTER) and complaint.status < 500:
        return Filtered(said)
    if complaint.status == 413 or complaint.says(_OVERFLOW):
        return TooLong(said)
    if may_pass(complaint.status) or complaint.status in (200, 409):
        maybe_billed = complaint.begun or complaint.status in (408, 504, 524)
        return Transient(said, retry_after=complaint.retry_after, maybe_billed=maybe_billed)
    return Rejected(said) if refuses_one_request(complaint.status) else Unavailable(said)


def _remedy(complaint: Complaint, settings: EndpointSettings, limit: int) -> str:
    """Say what a person must do, where no call can succeed until they do."""
    if complaint.says(_NO_BUDGET):
        return "raise the key's budget at the gateway"
    if complaint.status == 402:
        return "" if complaint.busy else _ADD_CREDIT
    # Gemini words its limit per minute just as OpenAI words an empty account, but says when to come back.
    if complaint.says(f"exceeded your current quota|{_NO_CREDIT}") and not complaint.retry_after:
        return _ADD_CREDIT
    if complaint.status == 429 or complaint.status >= 500:
        return ""
    if complaint.status == 401 or complaint.says(_BAD_KEY):
        return "check the API key"
    if complaint.says(_NO_MODEL):
        return "check the model's name"
    if complaint.status in (404, 405) or 300 <= complaint.status < 400:
        return "check the model's name and the base URL, which usually ends in /v1"
    return _setting_remedy(complaint, settings, limit)


def _setting_remedy(complaint: Complaint, settings: EndpointSettings, limit: int) -> str:
    context = re.search(r"maximum context length is (\d+)", complaint.words)
    if context and int(context[1]) <= limit:
        return "lower the output limit, which leaves no room for a prompt"
    if complaint.says(_OVERFLOW) or complaint.says(_FILTER):
        return ""
    if limit == settings.limit and complaint.says(_OUTPUT_LIMIT):
        return "check the output limit"
    if settings.reasoning_effort and complaint.says("reasoning.effort"):
        return "check the reasoning effort"
    named = [name for name in settings.extra_body if complaint.says(rf"\b{re.escape(name)}\b")]
    return f"check {named[0]} in the extra body" if named else ""
