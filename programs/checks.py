"""Static checks. They give early, clear errors; the sandbox gives safety."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass

from mstar_runtime.analysis import is_delete, parse_quietly
from mstar_runtime.contract import ALLOWED_IMPORTS, INSTRUCTIONS, MAX_SOURCE_BYTES

_FORBIDDEN = {"open", "eval", "exec", "compile", "__import__", "input", "breakpoint", "globals", "exit", "quit"}
_INTERNALS = {"__subclasses__", "__globals__", "__builtins__", "__code__", "__bases__", "__mro__", "__loader__"}
_METHODS = {"__init__": "self, toolkit", "write": "self, item, raw_text", "read": "self, query"}


@dataclass(frozen=True)
class Finding:
    message: str
    line: int | None = None
    severity: str = "error"  # or warning

    def __str__(self) -> str:
        return f"line {self.line}: {self.message}" if self.line else self.message


def check(source: str) -> list[Finding]:
    if (size := len(source.encode(errors="replace"))) > MAX_SOURCE_BYTES:
        return [Finding(f"The source has {size // 1000:,} KB, and may have {MAX_SOURCE_BYTES // 1000} KB.")]
    if not source.strip():
        return [Finding("The program is empty.")]
    if "\0" in source:
        return [Finding("The source holds a NUL character.", source[: source.index("\0")].count("\n") + 1)]
    try:
        tree = parse_quietly(source)
    except SyntaxError as error:
        return [Finding(f"{type(error).__name__}: {error.msg}", error.lineno)]
    except (ValueError, RecursionError, MemoryError) as error:
        return [Finding(f"Python cannot parse the source ({type(error).__name__}): it may be nested too deeply.")]
    findings = [*_missing_parts(tree), *_imports(tree), *_forbidden_names(tree), *_wall_clock(tree)]
    return sorted(set(findings), key=lambda finding: (finding.line or 0, finding.message))


def _bound_names(tree: ast.AST) -> set[str]:
    names = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            names.add(node.id)
        elif isinstance(node, ast.FunctionDef | ast.ClassDef):
            names.add(node.name)
        elif isinstance(node, ast.arg):
            names.add(node.arg)
    return names


def _missing_parts(tree: ast.Module) -> Iterator[Finding]:
    bound = _bound_names(tree)
    kinds = {"KnowledgeItem": "dataclass", "Query": "dataclass", "KnowledgeBase": "class"}
    for name, kind in (kinds | dict.fromkeys(INSTRUCTIONS, "string")).items():
        if name not in bound:
            yield Finding(f"The program must define the {kind} {name}.")
    for node in tree.body:
        if isinstance(node, ast.ClassDef) and node.name == "KnowledgeBase" and not (node.bases or node.decorator_list):
            yield from _missing_methods(node)


def _missing_methods(base: ast.ClassDef) -> Iterator[Finding]:
    bound = _bound_names(base)
    for name, parameters in _METHODS.items():
        if name not in bound:
            yield Finding(f"KnowledgeBase must have the method {name}({parameters}).", base.lineno)
    for node in base.body:
        if isinstance(node, ast.FunctionDef) and node.name in _METHODS and not _takes(node, _METHODS[node.name]):
            yield Finding(f"KnowledgeBase.{node.name} must take ({_METHODS[node.name]}).", node.lineno)
        elif isinstance(node, ast.FunctionDef) and node.name == "delete" and not is_delete(node):
            words = "KnowledgeBase.delete is used for forgetting only if it takes (self, episode_id)."
            yield Finding(words, node.lineno, "warning")


def _takes(function: ast.FunctionDef, parameters: str) -> bool:
    most, wanted = len(function.args.posonlyargs + function.args.args), parameters.count(",") + 1
    fits = most - len(function.args.defaults) <= wanted and (wanted <= most or function.args.vararg is not None)
    return fits or bool(function.decorator_list)


def _imports(tree: ast.Module) -> Iterator[Finding]:
    for node in ast.walk(tree):
        if not isinstance(node, ast.Import | ast.ImportFrom):
            continue
        if isinstance(node, ast.Import):
            names = [alias.name for alias in node.names]
        else:
            names = ["." * node.level + (node.module or "")]
        for name in names:
            if name.partition(".")[0] not in ALLOWED_IMPORTS:
                yield Finding(f"{name} cannot be imported. Allowed: {', '.join(sorted(ALLOWED_IMPORTS))}.", node.lineno)


def _forbidden_names(tree: ast.Module) -> Iterator[Finding]:
    forbidden = _FORBIDDEN - _bound_names(tree)
    for node in ast.walk(tree):
        if isinstance(node, ast.Name) and node.id in forbidden | _INTERNALS:
            yield Finding(f"A memory program may not use `{node.id}`.", node.lineno)
        elif isinstance(node, ast.Attribute) and node.attr in _INTERNALS:
            yield Finding(f"A memory program may not use `{node.attr}`.", node.lineno)


def _wall_clock(tree: ast.Module) -> Iterator[Finding]:
    advice = "reads the wall clock, so its runs will not repeat. `toolkit.now` is the data's own clock."
    for node in ast.walk(tree):
        called = ast.unparse(node.func) if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) else ""
        text = node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else ""
        if called.endswith((".now", ".utcnow", ".today")) and not called.startswith("self."):
            yield Finding(f"`{called}()` {advice}", getattr(node, "lineno", None), "warning")
        elif "CURRENT_TIMESTAMP" in text.upper() or "('now'" in text:
            yield Finding(f"This SQL {advice}", getattr(node, "lineno", None), "warning")
