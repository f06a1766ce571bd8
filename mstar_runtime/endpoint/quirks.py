"""Works out from an endpoint's error which part of a request it cannot take. Such a finding is a quirk.

The quirks' strings are stored with the connection: do not reword them.
"""

import hashlib
import json
from typing import Any

from ..chat import FLEX
from .failures import Complaint

NO_MAX_TOKENS = "refuses max_tokens"
NO_MAX_COMPLETION_TOKENS = "refuses max_completion_tokens"
NO_TEMPERATURE = "refuses temperature"
NO_REASONING_EFFORT = "refuses reasoning_effort"
NO_SYSTEM_ROLE = "refuses system messages"
NO_JSON_SCHEMA = "refuses json_schema"
IGNORES_JSON_SCHEMA = "ignores json_schema"
NO_TOOLS = "refuses tools"
NO_FLEX = "refuses the flex tier"
NO_CACHE_OPTIONS = "refuses prompt_cache_options"
ONLY_RESPONSES = "only offers Responses"
REASONS = "spends its output limit on reasoning"
WANTS_REASONING = "wants reasoning with each earlier reply"
WANTS_SIGNATURES = "wants a signature on each earlier tool call"
NO_ORIGINALS = "refuses its own reply back"
ONE_SCHEMA = "refuses the schema "

_REFUSAL = (
    r"unsupported|not support|n't support|unrecognized|unknown|unexpected|not (permitted|allowed|enabled)"
    r"|extra_forbidden|deprecated|only (the default|1\b)"
)
_TOOLS = r"\b(tools?|tool.(use|calling|choice)|function.calling)\b"
_NO_TOOLS = rf"({_REFUSAL}|that support).{{0,40}}{_TOOLS}|{_TOOLS}.{{0,40}}({_REFUSAL}|requires --)"
_OF_A_TURN = r"\b(messages|input)\W{1,3}\d|input messages|\bitem\b|encrypted.content|signature"
_OUR_FIELDS = {
    "role",
    "content",
    "tool_calls",
    "tool_call_id",
    "type",
    "id",
    "function",
    "call_id",
    "name",
    "arguments",
    "output",
}
_USE_RESPONSES = r"v1/responses|responses (api|endpoint)|chatcompletion operation does not work|not a chat model"
_FORMAT = r"response.?format|json.schema|text\.format|response.?schema|structured.output|json mode|grammar"
_THIS_SCHEMA = (
    r"invalid (json )?schema|schema.{0,40}(features|too (many|complex))|properties"
    r"|json_schema\.(strict|schema)|strict: input should be"
)


def schema_quirk(schema: dict[str, Any]) -> str:
    return ONE_SCHEMA + hashlib.sha256(json.dumps(schema).encode()).hexdigest()[:12]


def quirk_in(complaint: Complaint, body: dict[str, Any], schema: dict[str, Any] | None) -> str:
    """Return the quirk that explains why this body was refused, or ""."""
    if complaint.status in (401, 402, 403, 413, 429) or complaint.invalid_json:
        return ""
    about_tier = complaint.says(r"service.?tier|\bflex\b") and not complaint.says("capacity|try again|resource")
    if about_tier and complaint.about_form and body.get("service_tier") == FLEX:
        return NO_FLEX
    if "messages" in body and complaint.says(_USE_RESPONSES):
        return ONLY_RESPONSES
    if quirk := _refused_turn(complaint, body):
        return quirk
    if "tools" in body and complaint.says(_NO_TOOLS):
        return NO_TOOLS
    if complaint.says(_REFUSAL) and (quirk := _refused_part(complaint, body)):
        return quirk
    if schema and ("response_format" in body or "text" in body):
        return _refused_format(complaint, schema)
    return ""


def _refused_turn(complaint: Complaint, body: dict[str, Any]) -> str:
    """Return the quirk for an earlier turn of the model's that has too little in it, or too much."""
    if complaint.says(r"reasoning_content.{0,60}(passed back|is missing)|missing.{0,3}reasoning_content"):
        return WANTS_REASONING
    if complaint.says(r"missing.{0,4}thought.signature"):
        return WANTS_SIGNATURES
    turns = body.get("messages") or body.get("input") or ()
    returned = any(part.keys() - _OUR_FIELDS for turn in turns for part in (turn, *turn.get("tool_calls", ())))
    about_a_turn = complaint.status < 500 and complaint.says(_OF_A_TURN) and not complaint.about_size
    return NO_ORIGINALS if returned and about_a_turn else ""


def _refused_part(complaint: Complaint, body: dict[str, Any]) -> str:
    sent = {*body, *(message["role"] for message in body.get("messages", ()))}
    if complaint.says(r"too large|at most|context length"):
        return ""
    suspects = (
        ("max_tokens", "max_tokens", NO_MAX_TOKENS),
        ("max_completion_tokens", "max_completion_tokens", NO_MAX_COMPLETION_TOKENS),
        ("temperature", "temperature", NO_TEMPERATURE),
        ("system", r"system.{0,3}(role|message|with this model)|developer instruction", NO_SYSTEM_ROLE),
    )
    for name, pattern, quirk in suspects:
        if name in sent and complaint.says(pattern):
            return quirk
    # Where only the level of reasoning effort is refused, a person should choose another.
    effort = complaint.says("reasoning.effort|support thinking") and not complaint.says("value")
    return NO_REASONING_EFFORT if effort and sent & {"reasoning_effort", "reasoning"} else ""


def _refused_format(complaint: Complaint, schema: dict[str, Any]) -> str:
    if complaint.says(_THIS_SCHEMA):
        return schema_quirk(schema)
    if not complaint.says(_FORMAT):
        return ""
    refused = complaint.says(rf"{_REFUSAL}|unavailable|must be|should be|supported (values|only)|enabled only")
    return NO_JSON_SCHEMA if refused else schema_quirk(schema)
