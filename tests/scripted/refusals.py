"""Providers' refusals, and what Mstar must make of each. The bodies are cut down to what tells them apart."""

from dataclasses import dataclass, replace

from mstar_runtime.errors import Filtered, OverAllowance, TooLong, Unavailable
from tests.scripted import server
from tests.scripted.server import Fault, error

DELAY = 0.25


@dataclass(frozen=True)
class Refusal:
    reply: Fault
    raises: type[Exception] | None = None  # None where the door gets an answer after all
    words: str = ""
    wait: float = 0  # that it asks for


def _gemini(*details: dict) -> Fault:
    said = {"code": 429, "message": "You exceeded your current quota", "status": "RESOURCE_EXHAUSTED"}
    return Fault(429, [{"error": said | {"details": list(details)}}])


def _litellm(status: int) -> Fault:
    said = {"message": "Budget has been exceeded! Current cost: 5.1, Max budget: 5.0", "type": "budget_exceeded"}
    return Fault(status, {"error": said | {"code": str(status)}})


def _openrouter(message: str, **metadata: object) -> Fault:
    return Fault(402, {"error": {"code": 402, "message": message, "metadata": metadata}})


_TOO_LARGE = "Request too large for model `m` on tokens per minute (TPM): Limit 6000, Requested 6294"
_IN_FLIGHT = {"message": "Retry later, or add credits.", "reason": "in_flight_budget_exhausted"}
_RETRY_INFO = {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": f"{DELAY}s"}

REFUSALS = {
    "xAI: wrong key": Refusal(Fault(400, {"error": "Incorrect API key provided"}), Unavailable, "check the API key"),
    "Gemini: wrong key": Refusal(error(400, "API key not valid."), Unavailable, "check the API key"),
    "OpenAI: no credit": Refusal(server.QUOTA, Unavailable, "add credit"),
    "OpenAI: no such model": Refusal(server.NO_MODEL, Unavailable, "check the model's name"),
    **{f"LiteLLM: budget, {s}": Refusal(_litellm(s), Unavailable, "raise the key's budget") for s in (400, 422, 429)},
    "OpenRouter: no credit": Refusal(_openrouter("Insufficient credits"), Unavailable, "add credit"),
    "Gemini: quota spent": Refusal(_gemini(), Unavailable, "add credit"),
    "OpenRouter: in flight": Refusal(
        replace(_openrouter(**_IN_FLIGHT), headers={"Retry-After": str(DELAY)}), wait=DELAY
    ),
    "OpenRouter: in flight, header in the body": Refusal(
        _openrouter(**_IN_FLIGHT, headers={"Retry-After": str(DELAY)}), wait=DELAY
    ),
    "OpenRouter: in flight, no header": Refusal(_openrouter(**_IN_FLIGHT)),
    "Gemini: quota of a minute": Refusal(_gemini({"@type": "Help"}, _RETRY_INFO), wait=DELAY),
    "Groq: invalid JSON": Refusal(error(400, "Failed to generate JSON.", "json_validate_failed")),
    "Groq: JSON off the schema": Refusal(error(400, "jsonschema: missing properties", "json_validate_failed")),
    "Anthropic: loose schema": Refusal(error(400, "response_format.json_schema.strict: Input should be True")),
    "Groq: tokens a minute": Refusal(error(413, _TOO_LARGE, "rate_limit_exceeded"), OverAllowance, "account's limit"),
    "OpenAI: tokens a minute": Refusal(error(429, _TOO_LARGE, "rate_limit_exceeded"), OverAllowance, "account's limit"),
    "a proxy: body too large": Refusal(error(413, "Request Entity Too Large"), TooLong),
    "OpenAI: context": Refusal(server.TOO_LONG, TooLong),
    "Azure: filter": Refusal(server.FILTERED, Filtered),
}
UNKNOWN = error(400, "Tenant 4711 is on hold.")
