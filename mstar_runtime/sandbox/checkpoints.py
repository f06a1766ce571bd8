"""Saves all that a program holds as one pickle. It is made and read only in a guest, which has nothing to lose by it.

What running the source makes is the same in every guest, so its classes and functions are saved by their number, with
whatever they have come to hold. Anything that could not be restored exactly raises.
"""

import ast
import io
import pickle
import re
import sqlite3
import sys
from collections.abc import Iterator
from functools import cached_property, partial
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any

from . import databases
from .databases import Unsavable
from .toolkit import Toolkit
from .wire import MAX_MESSAGE_BYTES

FILE_NAME = "<program>"
MAX_BYTES = MAX_MESSAGE_BYTES * 2 // 3  # it travels as base64
# The toolkit's, and not the memory's.
_OF_THE_GUEST = ("_host", "logger", "own_call", "postponed", "chroma", "index", "now", "sources")
_OF_A_FUNCTION = ("__defaults__", "__kwdefaults__", "__dict__")
_WRAPPED = ("__wrapped__", "__func__", "func", "fget", "fset")
_SQLITE_UNSEEN = re.compile(r"\b(register_adapter|register_converter|total_changes)\b")


class Checkpoints:
    """Saves and loads a program's state. Create it once the source has run, and before its KnowledgeBase exists."""

    def __init__(self, source: str, code: CodeType, module: ModuleType, toolkit: Toolkit) -> None:
        self._source, self._module, self._toolkit = source, module, toolkit
        made = _made_by(module)
        self._owners = [module, *filter(_is_the_programs, made)]
        self._caches = [each for each in made if hasattr(type(each), "cache_info")]
        self._sets = {id(each): list(each) for each in made if isinstance(each, set)}
        self._fixed = [toolkit, toolkit.logger, module, *_codes(code), *made]

    def save(self, value: Any, *, scrub: bool) -> bytes:
        """Return the value and the program's state as bytes. With `scrub`, nothing that was deleted is left in them."""
        if any(cache.cache_info().currsize for cache in self._caches) or _SQLITE_UNSEEN.search(self._source):
            raise Unsavable("it has state that cannot be read")
        kept = {name: each for name, each in vars(self._toolkit).items() if name not in _OF_THE_GUEST}
        index = vars(self._toolkit).get("index")
        fixed = [*self._fixed, *self._chroma(), *([] if index is None else [index])]
        numbers = {id(each): number for number, each in enumerate(fixed) if not self._changed(each)}
        file = io.BytesIO()
        pickle.dump((self._saved_chroma(), index is not None), file, pickle.HIGHEST_PROTOCOL)
        pickler = _Pickler(file, numbers, self._module, may_roll_back=lambda: self._may_roll_back, scrub=scrub)
        indexed = None if index is None else index.saved()  # in one pickle, a text that the program keeps is saved once
        pickler.dump((value, kept, [_held_by(owner) for owner in self._owners], indexed))
        if file.tell() > MAX_BYTES:
            raise Unsavable("it is too large")
        return file.getvalue()

    def load(self, data: bytes) -> Any:
        file = io.BytesIO(data)
        collections, has_index = pickle.load(file)
        if collections is not None:
            self._toolkit.chroma.restore(collections)
        fixed = [*self._fixed, *self._chroma(), *([self._toolkit.index] if has_index else [])]
        value, kept, held, indexed = _Unpickler(file, fixed).load()
        if has_index:
            self._toolkit.index.restore(indexed)
        for name in vars(self._toolkit).keys() - _OF_THE_GUEST:
            delattr(self._toolkit, name)
        vars(self._toolkit).update(kept)
        for owner, values in zip(self._owners, held, strict=True):
            _give(owner, values)
        return value

    @cached_property
    def _may_roll_back(self) -> bool:
        blocks = any(isinstance(node, ast.With) for node in ast.walk(ast.parse(self._source)))
        return blocks or bool(re.search(r"(?i)rollback|savepoint", self._source))

    def _changed(self, value: Any) -> bool:
        return id(value) in self._sets and list(value) != self._sets[id(value)]

    def _chroma(self) -> list[Any]:
        return [client, client._server] if (client := vars(self._toolkit).get("chroma")) else []

    def _saved_chroma(self) -> Any:
        if self._chroma():
            return self._toolkit.chroma.saved()
        if (shared := sys.modules.get("chromadb.api.shared_system_client")) and (
            shared.SharedSystemClient._identifier_to_system
        ):
            raise Unsavable("it has a Chroma client of its own")
        return None


class _Pickler(pickle.Pickler):
    def __init__(self, file: io.BytesIO, numbers: dict[int, int], module: ModuleType, **of_databases: Any) -> None:
        super().__init__(file, pickle.HIGHEST_PROTOCOL)
        self._numbers, self._module, self._of_databases = numbers, module, of_databases

    def persistent_id(self, value: Any) -> int | None:
        number = self._numbers.get(id(value))
        if number is None and isinstance(value, set | frozenset) and not _keeps_its_order(value):
            raise Unsavable("a set would come back in another order")
        return number

    def reducer_override(self, value: Any) -> Any:
        if type(value) is databases.Connection:
            return databases.reduced(value, **self._of_databases)
        if type(value) is sqlite3.Cursor:
            return _cursor, (value.connection, value.row_factory, value.arraysize)
        if type(value).__module__ == "chromadb.types" and type(value).__name__ == "Collection":  # pydantic adds a set
            return partial(type(value).model_construct, **vars(value)), ()
        if type(value) is CellType:
            return _cell, (), (value.cell_contents,), None, None, _fill
        if type(value) is FunctionType and _is_the_programs(value):
            held = {name: getattr(value, name) for name in _OF_A_FUNCTION}
            return _function, (value.__code__, self._module, value.__closure__), held, None, None, _give
        return NotImplemented


class _Unpickler(pickle.Unpickler):
    def __init__(self, file: io.BytesIO, fixed: list[Any]) -> None:
        super().__init__(file)
        self._fixed = fixed

    def persistent_load(self, number: Any) -> Any:
        return self._fixed[number]


def _keeps_its_order(members: set[Any] | frozenset[Any]) -> bool:
    """Tell whether a copy of the set has the same order. That depends on its history, and a program may show it."""
    listed = list(members)
    return list(copy := set(listed)) == listed and copy.__sizeof__() == members.__sizeof__()


def _codes(code: CodeType) -> Iterator[CodeType]:
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from (constant, *_codes(constant))


def _is_the_programs(value: Any) -> bool:
    if type(value) is FunctionType:
        return value.__code__.co_filename == FILE_NAME
    return type(value) is CellType or (isinstance(value, type) and value.__module__ == "program")


def _made_by(module: ModuleType) -> list[Any]:
    """List what the module leads to that is not plain data, and its sets, in an order that every guest finds."""
    made, seen, pending = [], {}, list(_held_by(module).values())
    while pending:
        if id(value := pending.pop()) in seen:
            continue
        seen[id(value)] = value
        if _is_the_programs(value):
            made.append(value)
            pending += _held_by(value).values()
            pending += (value.__closure__ or ()) if type(value) is FunctionType else ()
        elif type(value) in (dict, list, tuple):
            pending += value.values() if type(value) is dict else value
        elif type(value) in (object, set, frozenset) or isinstance(value, ModuleType | type):
            made.append(value)
        elif hasattr(type(value), "__get__") and type(value).__module__ != "program":
            made.append(value)
            pending += [getattr(value, name) for name in _WRAPPED if hasattr(value, name)]
    return made


def _held_by(owner: Any) -> dict[str, Any]:
    """Return the attributes of a module, a class, a function or a closure's cell."""
    if type(owner) is FunctionType:
        return {name: getattr(owner, name) for name in _OF_A_FUNCTION}
    if type(owner) is CellType:
        return {"cell_contents": owner.cell_contents} if owner != CellType() else {}
    return {
        name: value
        for name, value in vars(owner).items()
        if name != "_abc_impl" and (not (name.startswith("__") and name.endswith("__")) or _is_the_programs(value))
    }


def _give(owner: Any, values: dict[str, Any]) -> None:
    held = _held_by(owner)
    for name in held.keys() - values.keys():
        delattr(owner, name)
    for name, value in values.items():
        if name not in held or held[name] is not value:
            setattr(owner, name, value)


def _function(code: CodeType, module: ModuleType, closure: Any) -> FunctionType:
    return FunctionType(code, vars(module), closure=closure)


def _cell() -> CellType:
    return CellType()


def _fill(cell: CellType, contents: tuple[Any]) -> None:
    [cell.cell_contents] = contents


def _cursor(db: sqlite3.Connection, row_factory: Any, arraysize: int) -> sqlite3.Cursor:
    cursor = db.cursor()
    cursor.row_factory, cursor.arraysize = row_factory, arraysize
    return cursor
