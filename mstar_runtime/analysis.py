"""Reads a program's source to find what it uses, so that no model is paid to supply the rest."""

import ast
import gc
import re
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

_REFLECTION = {"locals", "vars", "eval", "exec", "setattr", "super"}
_MUTATORS = {"add", "append", "clear", "delete", "extend", "insert", "pop", "remove", "setdefault", "update", "upsert"}
_parser = threading.Lock()


def uses_item(source: str) -> bool:
    return _uses_first_argument(source, "write")


def uses_query(source: str) -> bool:
    return _uses_first_argument(source, "read")


def writes_queries(source: str) -> bool:
    """Tell whether a model must fill the program's Query."""
    return uses_query(source) and not re.search(r"^VERBATIM_QUERY\s*(:[^=\n]*)?=\s*True\b", source, re.MULTILINE)


def uses_vectors(source: str) -> bool:
    return bool(vector_stores(source) or re.search(r"\.(embed|rerank)\b|kit\.match\b", source))


@lru_cache(maxsize=256)
def vector_stores(source: str) -> tuple[str, ...]:
    """Return those of the toolkit's "index" and "chroma" that the program may use."""
    used = {"index": "index" in source and _names_the_index(source), "chroma": "chroma" in source}
    return tuple(store for store in used if used[store])


def _names_the_index(source: str) -> bool:
    """Tell `toolkit.index`, whatever the toolkit is called, from a list's `index()` and the program's `self.index`."""
    nodes = list(ast.walk(tree_of(source)))
    called = {node.func for node in nodes if isinstance(node, ast.Call)}
    for node in nodes:
        match node:
            case ast.Attribute(attr="index", value=owner) if node not in called and getattr(owner, "id", "") != "self":
                return True
            case ast.Call(func=ast.Name(id="getattr"), args=[_, ast.Constant(value="index"), *_]):
                return True
    return False


def uses_metadata(source: str) -> bool:
    return bool(re.search(r"""[.'"]metadata\b""", source))


def sources_asked(source: str) -> frozenset[str]:
    """Return the source names that the code gives `toolkit.lookup`. "" stands for a name that it computes."""
    return frozenset(name for _, name in lookups_in(source))


def may_ask(source: str, name: str) -> bool:
    """Tell whether the code shows a lookup in this source. It is given no other, so a review sees every lookup."""
    return bool(sources_asked(source) & {name, ""})


@lru_cache(maxsize=256)
def lookups_in(source: str) -> frozenset[tuple[str, str]]:
    """Return an (object, source name) pair for each `lookup` in the code that may be the toolkit's."""
    nodes = list(ast.walk(tree_of(source))) if "lookup" in source else []
    calls = {node.func: node for node in nodes if isinstance(node, ast.Call)}
    found = (
        (ast.unparse(node.value), _source_of(calls[node]) if node in calls else "")
        for node in nodes
        if isinstance(node, ast.Attribute) and node.attr == "lookup" and isinstance(node.ctx, ast.Load)
    )
    return frozenset((owner, name) for owner, name in found if owner != "self" and name is not None)


def _source_of(call: ast.Call) -> str | None:
    """Return the source's name, "" if it is computed, or None if `toolkit.lookup` could not take these arguments."""
    if any(isinstance(each, ast.Starred) for each in call.args) or any(not each.arg for each in call.keywords):
        return ""
    match [*call.args, *(each.value for each in sorted(call.keywords, key=lambda each: each.arg != "source"))]:
        case [ast.Constant(value=str(name)), _]:
            return name
        case [_, _]:
            return ""
    return None


def is_delete(function: ast.FunctionDef) -> bool:
    """Tell whether a function is the contract's `delete`, and not a helper of that name."""
    parameters = [each.arg for each in (*function.args.posonlyargs, *function.args.args)]
    return function.name == "delete" and parameters[1:] == ["episode_id"]


def needs_vectors_at_each_write(source: str) -> bool:
    """Tell whether `write` does more with vectors than add them, so that embedding cannot wait for the next write."""
    return "write" in _leading_to({"query", "similar", "upsert", "embed", "rerank"}, _functions(source))


def methods_that_call_a_model(source: str) -> list[str]:
    """Return those of `write`, `read` and `consolidate` that call a model, as far as following names can tell."""
    callers = _leading_to({"llm_completion"}, _functions(source))
    return [method for method in ("write", "read", "consolidate") if method in callers]


@lru_cache(maxsize=256)
def read_may_change_the_memory(source: str) -> bool:
    """Tell, by following names, whether `read` changes state, whether or not the program declares STATEFUL_READ."""
    functions = _functions(source)
    changers = {function.name for function in functions if any(map(_changes_state, ast.walk(function)))}
    return "read" in _leading_to(changers, functions)


def _changes_state(node: ast.AST) -> bool:
    match node:
        case ast.Attribute(ctx=ast.Store()) | ast.Global():
            return True
        case ast.Subscript(ctx=ast.Store() | ast.Del(), value=held):
            return ast.unparse(held).startswith("self.")
        case ast.Attribute(attr=method, value=held) if method in _MUTATORS:
            return ast.unparse(held).startswith("self.")
        case ast.Constant(value=str(text)):
            return bool(re.match(r"(?i)\s*(insert|update|delete|replace)\s", text))
    return False


def _functions(source: str) -> list[ast.FunctionDef]:
    return [node for node in ast.walk(tree_of(source)) if isinstance(node, ast.FunctionDef)]


def _leading_to(names: set[str], functions: list[ast.FunctionDef]) -> set[str]:
    """Return the names, and those of the functions that mention one, directly or through others."""
    mentions: dict[str, set[str]] = {}
    for function in functions:
        named = (getattr(node, "attr", None) or getattr(node, "id", "") for node in ast.walk(function))
        mentions.setdefault(function.name, set()).update(named)
    found = set(names)
    while more := {name for name, named in mentions.items() if named & found} - found:
        found |= more
    return found


def parse(source: str) -> ast.Module | None:
    try:
        return parse_quietly(source)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def parse_quietly(source: str) -> ast.Module:
    with _parsing():
        return ast.parse(source)


def parse_literal(text: str) -> Any:
    with _parsing():
        return ast.literal_eval(text)


@contextmanager
def _parsing() -> Iterator[None]:
    """Keep other parses out of this one, and silence warnings such as that of an unknown escape.

    Before 3.11.8, Python counts a tree's depth in a variable that all threads share, and raises SystemError if it
    moves. A garbage collection lets other threads in, and they may parse without our lock, as `traceback` does.
    """
    with _parser, warnings.catch_warnings(action="ignore"):
        collecting = gc.isenabled()
        gc.disable()
        try:
            yield
        finally:
            if collecting:
                gc.enable()


def tree_of(source: str) -> ast.Module:
    """Return the source's syntax tree, or an empty one where it does not parse."""
    return parse(source) or ast.Module([], [])


@lru_cache(maxsize=256)
def _uses_first_argument(source: str, method: str) -> bool:
    """Tell whether a method of KnowledgeBase uses its first argument after `self`. In doubt, say that it does."""
    function = _plain_method(tree_of(source), method)
    if function is None or len(parameters := [*function.args.posonlyargs, *function.args.args]) < 2:
        return True
    names = {node.id for node in ast.walk(function) if isinstance(node, ast.Name)}
    return bool(names & {parameters[1].arg, *_REFLECTION})


def _plain_method(tree: ast.Module, name: str) -> ast.FunctionDef | None:
    """Return a method of KnowledgeBase, if it is defined once, with no decorator, and never replaced."""
    classes = [node for node in ast.walk(tree) if isinstance(node, ast.ClassDef) and node.name == "KnowledgeBase"]
    if len(classes) != 1 or classes[0].decorator_list or any(_rebinds(node, name) for node in ast.walk(tree)):
        return None
    methods = [node for node in classes[0].body if isinstance(node, ast.FunctionDef) and node.name == name]
    return methods[0] if len(methods) == 1 and not methods[0].decorator_list else None


def _rebinds(node: ast.AST, method: str) -> bool:
    if isinstance(node, ast.Attribute | ast.Name) and isinstance(node.ctx, ast.Store):
        return (node.attr if isinstance(node, ast.Attribute) else node.id) in (method, "KnowledgeBase")
    return False
