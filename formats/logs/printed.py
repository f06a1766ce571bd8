"""Parses messages that a tracer printed, as Python objects or as a transcript, where it should have written JSON."""

import ast
import re
from typing import Any

_STARTS = (
    r"""(role|content)=['"<\[]""",  # str() of a pydantic model
    r"\w*Message(Chunk)?\(\w+=",
    r"\{'(role|messages|contents?|parts|type)':",
)
_PRINTED = re.compile(rf"\[*({'|'.join(_STARTS)})")
_STRING = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_TOKENS = re.compile(rf"(?P<string>{_STRING})|<[\w.]+: (?P<enum>{_STRING})>|(?P<object><[^<>]*>)|(?<!,) (?=\w+=)")
_FIRST_SPEAKER = re.compile(r"(system|developer|user|human): ", re.IGNORECASE)
_NEXT_SPEAKER = re.compile(r"\n(user|human|assistant|ai|tool): ", re.IGNORECASE)


def is_printed(text: str) -> bool:
    return bool(_PRINTED.match(text))


def parse_printed(text: str) -> Any:
    """Return printed Python objects as lists and dicts, or raise ValueError. Nothing is run."""
    source = _TOKENS.sub(_as_source, text.strip())
    if source.startswith(("role=", "content=")):
        source = f"fields({source})"
    try:
        return _value(ast.parse(source, mode="eval").body)
    except (SyntaxError, RecursionError, MemoryError) as error:
        raise ValueError("this is no printed Python object") from error


def parse_transcript(text: str) -> list[dict[str, str]]:
    """Return the messages of a prompt that is written as "role: text" lines, or none if it is not."""
    if not (first := _FIRST_SPEAKER.match(text)):
        return []
    cells = [first[1], *_NEXT_SPEAKER.split(text[first.end() :])]
    if len(cells) == 2 and first[1] != "user":  # more likely a label, as in "System: Windows 11"
        return []
    said = zip(cells[::2], cells[1::2], strict=True)
    return [{"role": role, "content": content} for role, content in said if content != "None"]


def _as_source(token: re.Match[str]) -> str:
    """Keep a string, and rewrite what Python prints and cannot parse: enums, objects, and fields with no comma."""
    if token["object"]:
        return "None"
    return token["string"] or token["enum"] or ", "


def _value(node: ast.expr) -> Any:
    match node:
        case ast.Constant(value=str() | int() | float() as value):
            return value
        case ast.UnaryOp(op=ast.USub(), operand=ast.Constant(value=int() | float() as number)):
            return -number
        case ast.List(elts=items) | ast.Tuple(elts=items):
            return [_value(item) for item in items]
        case ast.Dict(keys=keys, values=values):
            return {str(_value(key)): _value(each) for key, each in zip(keys, values, strict=True) if key}
        case ast.Call(func=ast.Name(id=name), keywords=fields):
            return {"type": name} | {field.arg: _value(field.value) for field in fields if field.arg}
    return None
