"""Compiles a program and its regular expressions once for all its guests. That is most of a guest's start.

The first guest packs the result before it has seen any episode or question, so nothing of one memory reaches another.
The host keeps the pack without reading it, and gives it only to guests of the same source.
"""

import ast
import base64
import importlib
import marshal
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from types import CodeType, SimpleNamespace
from typing import Any

from .checkpoints import FILE_NAME

_compiler: Any = importlib.import_module("re._compiler")  # a pattern's pickle holds only its text
_compile, _engine = _compiler.compile, _compiler._sre
Patterns = dict[tuple[Any, int], tuple[Any, ...]]  # the engine's arguments, by text and flags


def run_and_pack(source: str, names: dict[str, Any]) -> tuple[CodeType, str]:
    """Run the source in `names`. Return its code, and a pack for `run_packed`."""
    dumped = marshal.dumps(compile(source, FILE_NAME, "exec", dont_inherit=True))
    code = marshal.loads(dumped)  # as every later guest does, since it may reorder a constant set
    with _recording() as patterns:
        for text in _literal_patterns(source):
            with suppress(Exception):  # the program meets the error itself, if it comes to that line
                _compiler.compile(text, 0)
        exec(code, names)
    return code, base64.b64encode(marshal.dumps((dumped, patterns))).decode()


def run_packed(pack: str, names: dict[str, Any]) -> CodeType:
    dumped, patterns = marshal.loads(base64.b64decode(pack))  # a guest has nothing to lose by it
    code: CodeType = marshal.loads(dumped)

    def compile_known(text: Any, flags: int = 0) -> Any:
        return _engine.compile(*known) if (known := patterns.get((text, flags))) else _compile(text, flags)

    _compiler.compile = compile_known
    exec(code, names)
    return code


@contextmanager
def _recording() -> Iterator[Patterns]:
    patterns: Patterns = {}
    last: list[Any] = []

    def build(text: Any, flags: int, steps: list[int], *groups: Any) -> Any:
        last[:] = text, int(flags), list(map(int, steps)), *groups
        return _engine.compile(*last)

    def compile_and_note(text: Any, flags: int = 0) -> Any:
        pattern = _compile(text, flags)
        if type(text) in (str, bytes):
            patterns[text, int(flags)] = patterns[text, pattern.flags] = tuple(last)  # a checkpoint has the latter
        return pattern

    re.purge()  # or one that the fork server has compiled would go unnoted
    _compiler.compile, _compiler._sre = compile_and_note, SimpleNamespace(**vars(_engine) | {"compile": build})
    try:
        yield patterns
    finally:
        _compiler.compile, _compiler._sre = _compile, _engine


def _literal_patterns(source: str) -> Iterator[str]:
    """Yield the texts in calls such as `re.split("...", text)`, which would be compiled in each guest's first read."""
    for node in ast.walk(ast.parse(source)):
        match node:
            case ast.Call(func=ast.Attribute(value=ast.Name(id="re")), args=[ast.Constant(value=str(text)), _, *_]):
                yield text
