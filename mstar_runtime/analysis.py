"""What a program's source shows that it never uses, so that no model is paid to supply it."""

import ast
from functools import lru_cache

_REFLECTION = {"locals", "vars", "eval", "exec", "setattr", "super"}


def uses_item(source: str) -> bool:
    return _uses_first_argument(source, "write")


def uses_query(source: str) -> bool:
    return _uses_first_argument(source, "read")


def uses_model(source: str) -> bool:
    return "llm_completion" in source


@lru_cache(maxsize=256)
def _uses_first_argument(source: str, method: str) -> bool:
    """True wherever there is doubt."""
    try:
        tree = ast.parse(source)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return True
    function = _plain_method(tree, method)
    if function is None or len(parameters := [*function.args.posonlyargs, *function.args.args]) < 2:
        return True
    names = {node.id for node in ast.walk(function) if isinstance(node, ast.Name)}
    return bool(names & {parameters[1].arg, *_REFLECTION})


def _plain_method(tree: ast.Module, name: str) -> ast.FunctionDef | None:
    """The method, if it is defined once, with no decorator, and never replaced."""
    classes = [node for node in ast.walk(tree) if isinstance(node, ast.ClassDef) and node.name == "KnowledgeBase"]
    if len(classes) != 1 or classes[0].decorator_list or any(_rebinds(node, name) for node in ast.walk(tree)):
        return None
    methods = [node for node in classes[0].body if isinstance(node, ast.FunctionDef) and node.name == name]
    return methods[0] if len(methods) == 1 and not methods[0].decorator_list else None


def _rebinds(node: ast.AST, method: str) -> bool:
    if isinstance(node, ast.Attribute | ast.Name) and isinstance(node.ctx, ast.Store):
        return (node.attr if isinstance(node, ast.Attribute) else node.id) in (method, "KnowledgeBase")
    return False
