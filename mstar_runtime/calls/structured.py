"""Asks a model for an object, and reads one out of whatever it sends."""

import json
import math
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any

from ..contract import Field
from ..text import clean

_TAG = "think|thinking|thought|reasoning"
# Only at the start: further on, such a tag is content, as in a program that mentions it.
_THINKING = re.compile(rf"\A(?:\s*<({_TAG})>.*?(?:</\1>|\Z))+\s*", re.DOTALL | re.IGNORECASE)
_THINKING_OPENED_BY_TEMPLATE = re.compile(r"\A(?:(?!<think>).)*?</think>[ \t]*\n\s*", re.DOTALL)
_FENCED_OBJECT = re.compile(r"^[ \t]*```\w*\s*(\{.*?)```[ \t]*$", re.DOTALL | re.MULTILINE)
_OBJECT_START = re.compile(r"""\{\s*(?:["'}]|//|\w+\s*:)""")
_NUMBER = re.compile(r"-?\d+(?:\.\d+)?(?:[eE][-+]?\d+)?")
_BOOLEANS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


def schema_of(title: str, fields: Sequence[Field]) -> dict[str, Any]:
    """Return the JSON Schema. Every field is required: strict mode demands it, and small models skip the others."""
    return {
        "title": title,
        "type": "object",
        "properties": {field.name: _described(field) for field in fields},
        "required": [field.name for field in fields],
        "additionalProperties": False,
    }


def _described(field: Field) -> dict[str, Any]:
    return {**field.type, "description": field.description} if field.description else dict(field.type)


def schema_instruction(schema: dict[str, Any]) -> str:
    """Return the schema in words, for an endpoint that refuses or ignores `response_format`."""
    return f"Reply with one JSON object, and nothing else, that fits this JSON Schema:\n{json.dumps(schema)}"


def strip_thinking(text: str) -> str:
    return _THINKING_OPENED_BY_TEMPLATE.sub("", _THINKING.sub("", text))


def parse_object(text: str) -> dict[str, Any]:
    """Return the reply's JSON object, repaired if need be. Of several, a fenced one wins, and then the first."""
    for found in _objects(text):
        return found
    raise ValueError("the reply holds no JSON object")


def _objects(text: str) -> Iterator[dict[str, Any]]:
    text = strip_thinking(text)
    for part in [*_FENCED_OBJECT.findall(text), text]:
        position = 0
        while start := _OBJECT_START.search(part, position):
            found, position = _object_at(part, start.start())
            if found is not None:
                yield found


def _object_at(text: str, start: int) -> tuple[dict[str, Any] | None, int]:
    try:
        with suppress(json.JSONDecodeError):
            found, end = json.JSONDecoder(strict=False).raw_decode(text, start)
            return _storable(found), end
        return _storable(_repaired(text[start:])), len(text)
    except (RecursionError, ValueError):
        return None, len(text)


def _repaired(text: str) -> dict[str, Any] | None:
    import json_repair

    found = json_repair.loads(text)
    candidates = found if isinstance(found, list) else [found]
    return next((each for each in candidates if each and isinstance(each, dict)), None)


def _storable(value: Any) -> Any:
    """Clean a value's texts again, since JSON escapes can undo `clean`, and replace NaN, which JSON cannot hold."""
    if isinstance(value, dict):
        return {clean(str(key)): _storable(each) for key, each in value.items()}
    if isinstance(value, list):
        return [_storable(each) for each in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return clean(value) if isinstance(value, str) else value


def parse_fields(text: str, fields: Sequence[Field]) -> dict[str, Any]:
    """Return the fields that the reply gives, each in its own type. One that cannot fit counts as missing."""
    first = parse_object(text)
    for found in _objects(text):
        for candidate in (found, *_wrapped(found)):
            if (values := _values(candidate, fields)) or not fields:
                return values
    names = ", ".join(field.name for field in fields)
    given = ", ".join(list(first)[:10]) or "none"
    raise ValueError(f"the reply gives no usable value for any of the fields {names} (its keys: {given})")


def _wrapped(found: dict[str, Any]) -> list[dict[str, Any]]:
    """Return the objects under a lone key, since models like to put the answer under the schema's title."""
    if len(found) != 1:
        return []
    (inner,) = found.values()
    return [each for each in (inner if isinstance(inner, list) else [inner]) if isinstance(each, dict)]


def _values(found: dict[str, Any], fields: Sequence[Field]) -> dict[str, Any]:
    loosely = {_loose(key): value for key, value in found.items() if key not in {field.name for field in fields}}
    values = {}
    for field in fields:
        with suppress(KeyError, ValueError):
            value = found[field.name] if field.name in found else loosely[_loose(field.name)]
            values[field.name] = _coerce(value, field.type)
    return values


def _loose(name: str) -> str:
    return re.sub(r"[\W_]", "", name).lower()


def _coerce(value: Any, schema: Any) -> Any:
    declared = schema.get("type") if isinstance(schema, dict) else None
    if not declared:
        return value
    kinds = [declared] if isinstance(declared, str) else list(declared)
    if value is None and "null" in kinds:
        return None
    for kind in sorted(kinds, key=lambda kind: kind != _KINDS.get(type(value))):
        with suppress(KeyError, ValueError, OverflowError):
            return _CONVERTERS[kind](value, schema)
    if "null" in kinds:
        return None
    raise ValueError(f"not of type {declared}")


def _to_string(value: Any, schema: dict[str, Any]) -> str:
    if value is None:
        return ""
    if isinstance(value, list):
        return ", ".join(_to_string(each, schema) for each in value)
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _to_number(value: Any, schema: dict[str, Any]) -> float:
    if isinstance(value, str) and (found := _NUMBER.search(re.sub(r"(?<=\d),(?=\d{3})", "", value))):
        value = float(found[0])
    if isinstance(value, int | float) and math.isfinite(value):
        return float(value)
    raise ValueError("not a number")


def _to_integer(value: Any, schema: dict[str, Any]) -> int:
    return int(value) if isinstance(value, int) else round(_to_number(value, schema))


def _to_boolean(value: Any, schema: dict[str, Any]) -> bool:
    return _BOOLEANS[str(value).strip().lower()]


def _to_array(value: Any, schema: dict[str, Any]) -> list[Any]:
    if isinstance(value, str) and value.lstrip().startswith("["):
        with suppress(ValueError):
            value = _storable(json.loads(value))
    if not isinstance(value, list):
        value = [] if value in (None, "") else [value]
    items = []
    for each in value:
        with suppress(ValueError):
            items.append(_coerce(each, schema.get("items")))
    return items


def _to_object(value: Any, schema: dict[str, Any]) -> dict[str, Any]:
    if value in (None, "", []):
        return {}
    if isinstance(value, str):
        value = parse_object(value)
    if not isinstance(value, dict):
        raise ValueError("not an object")
    entries = {}
    for key, each in value.items():
        with suppress(ValueError):
            entries[key] = _coerce(each, schema.get("properties", {}).get(key, schema.get("additionalProperties")))
    return entries


_KINDS = {str: "string", float: "number", int: "integer", bool: "boolean", list: "array", dict: "object"}
_CONVERTERS: dict[str, Callable[[Any, dict[str, Any]], Any]] = {
    "string": _to_string,
    "number": _to_number,
    "integer": _to_integer,
    "boolean": _to_boolean,
    "array": _to_array,
    "object": _to_object,
}
