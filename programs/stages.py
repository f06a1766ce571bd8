"""What a patch changed, worked out from the code."""

import ast
from collections import defaultdict
from collections.abc import Set

from mstar_runtime.analysis import tree_of
from mstar_runtime.contract import ASKABLE_LIMITS, INSTRUCTIONS, Limits

STAGES = ("extract", "logic", "query", "answer")
STRATEGY = "STRATEGY_NOTE"
FREEZES = {
    "code": ("The code is frozen, so only the four instruction strings may change", set(INSTRUCTIONS)),
    "all-but-knowledge": ("Only ALWAYS_ON_KNOWLEDGE may change", {"ALWAYS_ON_KNOWLEDGE"}),
    "all-but-strategy": (f"Only {STRATEGY} may change", {STRATEGY}),
}
STRATEGY_CHARS = 4_500
_ROOTS = {
    "extract": {"KnowledgeItem", "INSTRUCTION_KNOWLEDGE_ITEM"},
    "query": {"Query", "INSTRUCTION_QUERY", "VERBATIM_QUERY"},
    "answer": {"INSTRUCTION_RESPONSE", "ALWAYS_ON_KNOWLEDGE"},
}
_UNNAMED = ""


def touched_stages(before: str, after: str) -> list[str]:
    old, new = _Module(before), _Module(after)
    changed = old.changes(new)
    reached = {stage: old.reach(roots) | new.reach(roots) for stage, roots in _ROOTS.items()}
    prompts = set().union(*reached.values())
    logic = {"KnowledgeBase", "LIMITS", "STATEFUL_READ", _UNNAMED}
    records = {"KnowledgeItem", "Query"}  # the logic only names them
    reached["logic"] = (old.reach(logic, records) | new.reach(logic, records)) | (changed - prompts)
    return [stage for stage in STAGES if changed & reached[stage]]


def frozen_violation(before: str, after: str, frozen: str) -> str:
    """Say why the change is not allowed, or return "" if it is."""
    old, new = _Module(before), _Module(after)
    changed = old.changes(new)
    if frozen == "instructions":
        offenders = changed & (old.reach(set(INSTRUCTIONS)) | new.reach(set(INSTRUCTIONS)))
        return _complaint("The instructions are frozen", offenders)
    if frozen not in FREEZES:
        return ""
    rule, free = FREEZES[frozen]
    if computed := sorted(name for name in changed & free if not isinstance(new.literal(name), str)):
        return f"{rule}, and {computed[0]} must stay a plain string."
    if len(str(new.literal(STRATEGY))) > STRATEGY_CHARS and STRATEGY in changed:
        return f"{STRATEGY} may have {STRATEGY_CHARS:,} characters at most."
    return _complaint(rule, changed - free)


def normalized(source: str) -> str:
    """Return the code without its comments, docstrings and layout."""
    return ast.unparse(_Module(source).tree)


def constant(source: str, name: str) -> object:
    """Return the value of a module-level literal, or None. The program is not run."""
    return _Module(source).literal(name)


def asked_limits(source: str) -> dict[str, int]:
    """Return the limits that the program asks for, with the default for each of the others."""
    asked = constant(source, "LIMITS")
    given = asked if isinstance(asked, dict) else {}
    return {name: given[name] if type(given.get(name)) is int else getattr(Limits(), name) for name in ASKABLE_LIMITS}


def _complaint(rule: str, names: set[str]) -> str:
    listed = ", ".join(sorted(name or "top-level code" for name in names))
    return f"{rule}, but the patch changes {listed}." if names else ""


class _Module:
    def __init__(self, source: str) -> None:
        self.tree = _without_docstrings(tree_of(source))
        self.definitions: defaultdict[str, list[ast.stmt]] = defaultdict(list)
        for statement in self.tree.body:
            for name in _defined_by(statement):
                self.definitions[name].append(statement)

    def changes(self, other: "_Module") -> set[str]:
        return {name for name in {*self.definitions, *other.definitions} if self._dump(name) != other._dump(name)}

    def reach(self, roots: set[str], without: Set[str] = frozenset()) -> set[str]:
        """Return the names that the roots depend on. A path through a name in `without` does not count."""
        found, queue = set(roots), list(roots)
        while queue:
            nodes = (node for statement in self.definitions.get(queue.pop(), []) for node in ast.walk(statement))
            used = {node.id for node in nodes if isinstance(node, ast.Name) and node.id in self.definitions}
            fresh = used - found - without
            found |= fresh
            queue += fresh
        return found

    def literal(self, name: str) -> object:
        statements = self.definitions.get(name, [])
        if len(statements) != 1 or not isinstance(statements[0], ast.Assign | ast.AnnAssign):
            return None
        try:
            return ast.literal_eval(statements[0].value or "None")
        except (ValueError, TypeError, RecursionError):
            return None

    def _dump(self, name: str) -> list[str]:
        return [ast.dump(statement) for statement in self.definitions.get(name, [])]


def _defined_by(statement: ast.stmt) -> set[str]:
    if isinstance(statement, ast.FunctionDef | ast.ClassDef):
        return {statement.name}
    if isinstance(statement, ast.Import | ast.ImportFrom):
        return {alias.asname or alias.name for alias in statement.names}
    stored = {n.id for n in ast.walk(statement) if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}
    plain = isinstance(statement, ast.Assign | ast.AnnAssign | ast.AugAssign)
    return stored if plain and stored else stored | {_UNNAMED}


def _without_docstrings(tree: ast.Module) -> ast.Module:
    for node in ast.walk(tree):
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef) and ast.get_docstring(node) is not None:
            node.body = node.body[1:] or [ast.Pass()]
    return tree
