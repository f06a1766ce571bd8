"""Reads what a loaded program declares, and builds its dataclasses from JSON values."""

import dataclasses
import inspect
import types
import typing
from functools import cache
from typing import Any

from ..contract import ASKABLE_LIMITS, INSTRUCTIONS

_SCALARS = {str: "string", int: "integer", float: "number", bool: "boolean"}
_BLANKS: dict[str, Any] = {
    "string": str,
    "integer": int,
    "number": float,
    "boolean": bool,
    "array": list,
    "object": dict,
}


class Breach(Exception):
    """The program does not keep the contract."""


def declare(module: types.ModuleType) -> dict[str, Any]:
    for name in INSTRUCTIONS:
        if not isinstance(getattr(module, name, None), str):
            raise Breach(f"the program must define the string {name}")
    base = getattr(module, "KnowledgeBase", None)
    if not (callable(getattr(base, "write", None)) and callable(getattr(base, "read", None))):
        raise Breach("the program must define the class KnowledgeBase, with `write` and `read`")
    return {
        "item": _fields(_dataclass(module, "KnowledgeItem")),
        "query": _fields(_dataclass(module, "Query")),
        "instructions": [getattr(module, name) for name in INSTRUCTIONS],
        "limits": _limits(getattr(module, "LIMITS", {})),
        "stateful_read": bool(getattr(module, "STATEFUL_READ", False)),
        "verbatim_query": bool(getattr(module, "VERBATIM_QUERY", False)),
        "consolidates": callable(getattr(base, "consolidate", None)),
        "deletes": _deletes(getattr(base, "delete", None)),
    }


def _deletes(method: Any) -> bool:
    """Tell by its parameter's name whether this is the contract's `delete`, and not one for something else."""
    return inspect.isfunction(method) and list(inspect.signature(method).parameters)[1:] == ["episode_id"]


def build(kind: type, values: dict[str, Any] | None) -> Any:
    """Build the dataclass. A field that the model left out gets its default, or a blank of its type."""
    blanks = {field["name"]: _blank(field["type"]) for field in _fields(kind) if field["required"]}
    return kind(**blanks | (values or {}))


def _dataclass(module: types.ModuleType, name: str) -> type:
    kind = getattr(module, name, None)
    if not (isinstance(kind, type) and dataclasses.is_dataclass(kind)):
        raise Breach(f"the program must define the dataclass {name}")
    return kind


@cache
def _fields(kind: type) -> list[dict[str, Any]]:
    hints = typing.get_type_hints(kind)
    return [
        {
            "name": field.name,
            "type": _schema(hints[field.name], f"{kind.__name__}.{field.name}"),
            "description": str(field.metadata.get("description", "")),
            "required": field.default is dataclasses.MISSING and field.default_factory is dataclasses.MISSING,
        }
        for field in dataclasses.fields(kind)
        if field.init
    ]


def _schema(hint: Any, place: str) -> dict[str, Any]:
    origin, arguments = typing.get_origin(hint) or hint, typing.get_args(hint)
    if hint is Any:
        return {}
    if origin in _SCALARS:
        return {"type": _SCALARS[origin]}
    if origin in (list, tuple):
        return {"type": "array", "items": _schema(arguments[0] if arguments else str, place)}
    if origin is dict:
        return {"type": "object", "additionalProperties": _schema(arguments[1] if arguments else Any, place) or True}
    if origin is typing.Literal:
        return {**_schema(type(arguments[0]), place), "enum": list(arguments)}
    if origin in (typing.Union, types.UnionType):
        return _either([{"type": "null"} if each is types.NoneType else _schema(each, place) for each in arguments])
    name = getattr(hint, "__name__", hint)
    raise Breach(f"{place} has the type {name}. Use str, int, float, bool, list, dict or Optional of those")


def _either(schemas: list[dict[str, Any]]) -> dict[str, Any]:
    if not all(schemas):
        return {}
    kinds = list(dict.fromkeys(schema["type"] for schema in schemas))
    merged = {key: value for schema in schemas for key, value in schema.items()} | {"type": kinds}
    return merged | {"enum": [*merged["enum"], None]} if "enum" in merged and "null" in kinds else merged


def _blank(schema: dict[str, Any]) -> Any:
    kinds = schema.get("type", "null")
    return None if "null" in kinds else _BLANKS[kinds if isinstance(kinds, str) else kinds[0]]()


def _limits(asked: Any) -> dict[str, int]:
    if not isinstance(asked, dict):
        raise Breach("LIMITS must be a dict")
    for name, value in asked.items():
        if name not in ASKABLE_LIMITS:
            raise Breach(f"LIMITS has the key {name!r}. It may ask for: {', '.join(ASKABLE_LIMITS)}")
        if type(value) is not int or value < 0:
            raise Breach(f"LIMITS[{name!r}] must be a whole number, not {value!r}")
    return asked
