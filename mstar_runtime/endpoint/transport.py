"""Sends one request to a model's endpoint, and returns its JSON or its complaint."""

import re
import threading
from functools import lru_cache
from typing import TYPE_CHECKING, Any
from urllib.parse import parse_qsl, quote

from .. import http_client
from ..errors import ModelError, Transient, Unavailable, Unreachable
from .failures import Complaint, read_complaint
from .redaction import redact
from .settings import EndpointSettings

if TYPE_CHECKING:
    import httpx2

MAX_REPLY_BYTES = 256_000_000  # a full batch of wide embeddings fits
_creating = threading.Lock()


def exchange(settings: EndpointSettings, path: str, body: dict[str, Any] | None = None) -> dict[str, Any] | Complaint:
    """POST the body, or GET without one. Return the reply's JSON, or the endpoint's complaint."""
    _check(settings)
    response = _send(settings, path, body)
    if isinstance(response, http_client.Failure):
        raise _no_reply(settings, response)
    data = response.json_or_text()
    if not response.ok:
        return read_complaint(response.status, data, response.headers, settings.api_key)
    if isinstance(data, list):
        data = {"data": data}
    if not isinstance(data, dict):
        raise _garbled(settings, data)
    if error := _error_within(data):
        return read_complaint(200, error, response.headers, settings.api_key)
    return data


def _check(settings: EndpointSettings) -> None:
    if not re.match(r"https?://[^/\s]+(/\S*)?$", settings.address, re.IGNORECASE):
        raise Unavailable("The base URL must start with http:// or https://, and hold no spaces.")
    if not re.fullmatch(r"[ -~]*", settings.api_key.strip()):
        raise Unavailable("The API key holds a character that cannot be sent. Paste it again.")


def _send(
    settings: EndpointSettings, path: str, body: dict[str, Any] | None
) -> http_client.Response | http_client.Failure:
    """Send the request. Follow no redirect, which would carry Azure's key header to another host."""
    with _creating:
        client = _client(_root(settings), settings.api_key)
    return http_client.request(
        "GET" if body is None else "POST",
        _root(settings) + _path(settings, path),
        http_client.Bounds(settings.timeout, MAX_REPLY_BYTES, compressed=True),
        client=client,
        headers=_headers(settings),
        query=_query(settings),
        body=body,
    )


@lru_cache(maxsize=64)
def _client(root: str, key: str) -> "httpx2.Client":
    """Keep one client for each endpoint and key, so that accounts share no cookies."""
    return http_client.open_client()


def _root(settings: EndpointSettings) -> str:
    root = settings.base_url.strip().partition("?")[0].rstrip("/")
    if settings.azure_api_version:
        return re.sub(r"(?<!/)(/openai(/.*)?|/v1)$", "", root) + "/openai"
    return root.removesuffix("/chat/completions").removesuffix("/responses")


def _path(settings: EndpointSettings, path: str) -> str:
    if settings.azure_api_version and path in ("/chat/completions", "/embeddings"):
        return f"/deployments/{quote(settings.model, safe='')}{path}"
    return path


def _query(settings: EndpointSettings) -> dict[str, str]:
    query = dict(parse_qsl(settings.base_url.strip().partition("?")[2]))
    return query | {"api-version": settings.azure_api_version} if settings.azure_api_version else query


def _headers(settings: EndpointSettings) -> dict[str, str]:
    headers = {"Content-Type": "application/json"}
    key = settings.api_key.strip()
    if not key:
        return headers
    if settings.azure_api_version:
        return headers | {"api-key": key}
    if settings.host == "api.anthropic.com":  # its list of models belongs to its native API
        headers["anthropic-version"] = "2023-06-01"
    return headers | {"Authorization": f"Bearer {key}"}


def _no_reply(settings: EndpointSettings, failure: http_client.Failure) -> ModelError:
    detail = redact(failure.detail, settings.api_key)
    match failure.kind:
        case "invalid address":
            return Unavailable(f"The base URL {settings.address} is not valid.")
        case "no connection":
            return Unreachable(f"Could not connect to {settings.address}: {detail} (check the base URL and the server)")
        case "timed out":
            return Transient(f"{settings.host} did not answer within {settings.timeout:g} s.", maybe_billed=True)
        case "broken off":
            return Transient(f"The connection to {settings.host} broke: {detail}", maybe_billed=True)
        case "too large":
            return Transient(f"The reply of {settings.host} is over {MAX_REPLY_BYTES:,} bytes.", maybe_billed=True)


def _garbled(settings: EndpointSettings, reply: object) -> Transient:
    if str(reply).lstrip().startswith("<"):
        return Unreachable(f"{settings.address} answered with a web page (check the base URL: it usually ends in /v1)")
    return Transient(f"{settings.host} answered with something that is not JSON.", maybe_billed=True)


def _error_within(data: dict[str, Any]) -> Any:
    choices = data.get("choices")
    if not (isinstance(choices, list) and choices and isinstance(choices[0], dict)):
        return data.get("error") or (data if data.get("object") == "error" else None)
    failed = choices[0].get("finish_reason") == "error"
    return choices[0].get("error") or (failed and (data.get("error") or "The model failed part-way through its reply."))
