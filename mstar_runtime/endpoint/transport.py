"""One HTTP exchange through the SDK. Its exceptions stop here, because they hold the request and so the key."""

import json
import re
import threading
from contextlib import suppress
from functools import lru_cache
from typing import TYPE_CHECKING, Any
from urllib.parse import parse_qsl, quote

from ..errors import ModelError, Transient, Unavailable, Unreachable
from .failures import Complaint, read_complaint
from .redaction import redact
from .settings import EndpointSettings

if TYPE_CHECKING:
    import httpx2
    import openai

CONNECT_TIMEOUT = 5.0
_creating = threading.Lock()


def exchange(settings: EndpointSettings, path: str, body: dict[str, Any] | None = None) -> dict[str, Any] | Complaint:
    """POST the body, or GET without one."""
    _check(settings)
    response = _send(settings, path, body)
    if isinstance(response, ModelError):
        raise response
    data = _decoded(response)
    if not response.is_success:
        return read_complaint(response.status_code, data, response.headers, settings.api_key)
    if isinstance(data, list):
        data = {"data": data}
    if not isinstance(data, dict):
        raise _garbled(settings, response)
    if error := _error_within(data):
        return read_complaint(200, error, response.headers, settings.api_key)
    return data


def _check(settings: EndpointSettings) -> None:
    if not re.match(r"https?://[^/\s]+(/\S*)?$", settings.address, re.IGNORECASE):
        raise Unavailable("The base URL must start with http:// or https://, and hold no spaces.")
    if not re.fullmatch(r"[ -~]*", settings.api_key.strip()):
        raise Unavailable("The API key holds a character that cannot be sent. Paste it again.")


def _send(settings: EndpointSettings, path: str, body: dict[str, Any] | None) -> "httpx2.Response | ModelError":
    import httpx2
    import openai

    # The SDK looks for httpx in sys.modules, and fails on it while another thread, such as Mem0's, is importing it.
    with suppress(ModuleNotFoundError):
        import httpx  # noqa: F401

    try:
        with _creating:
            client = _client(_root(settings), settings.api_key)
        options: openai.RequestOptions = {
            # The SDK fills its default headers from OPENAI_ORG_ID, OPENAI_CUSTOM_HEADERS and the like.
            "headers": dict.fromkeys([*client.default_headers, "Authorization"], openai.omit) | _headers(settings),
            "params": _query(settings),
            "timeout": httpx2.Timeout(settings.timeout, connect=min(CONNECT_TIMEOUT, settings.timeout)),
            "follow_redirects": False,  # a redirect would carry Azure's key header to another host
        }
        if body is None:
            return client.get(_path(settings, path), cast_to=httpx2.Response, options=options)
        return client.post(_path(settings, path), cast_to=httpx2.Response, body=body, options=options)
    except openai.APIStatusError as error:
        return error.response
    except openai.APIConnectionError as error:
        return _broken(settings, error.__cause__ or error)
    except httpx2.InvalidURL:
        return Unavailable(f"The base URL {settings.address} is not valid.")


@lru_cache(maxsize=64)
def _client(root: str, key: str) -> "openai.OpenAI":
    """One for each key as well, so that accounts share no cookies. The key itself travels with each request."""
    import openai

    return openai.OpenAI(base_url=root, api_key="unused", admin_api_key="", max_retries=0)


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


def _headers(settings: EndpointSettings) -> dict[str, Any]:
    headers = {"Accept": "application/json", "Content-Type": "application/json", "User-Agent": "mstar"}
    key = settings.api_key.strip()
    if not key:
        return headers
    if settings.azure_api_version:
        return headers | {"api-key": key}
    if settings.host == "api.anthropic.com":  # its list of models belongs to its native API
        headers["anthropic-version"] = "2023-06-01"
    return headers | {"Authorization": f"Bearer {key}"}


def _broken(settings: EndpointSettings, cause: BaseException) -> ModelError:
    import httpx2

    detail = redact(str(cause), settings.api_key) or type(cause).__name__
    if isinstance(cause, httpx2.ConnectError | httpx2.ConnectTimeout | httpx2.ProxyError):
        return Unreachable(f"Could not connect to {settings.address}: {detail} (check the base URL and the server)")
    if isinstance(cause, httpx2.TimeoutException):
        return Transient(f"{settings.host} did not answer within {settings.timeout:g} s.", maybe_billed=True)
    return Transient(f"The connection to {settings.host} broke: {detail}", maybe_billed=True)


def _decoded(response: "httpx2.Response") -> Any:
    try:
        return json.loads(response.text, strict=False)
    except (ValueError, RecursionError):
        return response.text


def _garbled(settings: EndpointSettings, response: "httpx2.Response") -> Transient:
    if response.text.lstrip().startswith("<"):
        return Unreachable(f"{settings.address} answered with a web page (check the base URL: it usually ends in /v1)")
    return Transient(f"{settings.host} answered with something that is not JSON.", maybe_billed=True)


def _error_within(data: dict[str, Any]) -> Any:
    choices = data.get("choices")
    if not (isinstance(choices, list) and choices and isinstance(choices[0], dict)):
        return data.get("error") or (data if data.get("object") == "error" else None)
    failed = choices[0].get("finish_reason") == "error"
    return choices[0].get("error") or (failed and (data.get("error") or "The model failed part-way through its reply."))
