"""What a program is, in plain words, read from its source without running it."""

import ast
from dataclasses import dataclass
from functools import lru_cache

from mstar_runtime.analysis import methods_that_call_a_model, tree_of, uses_item, uses_query, writes_queries
from mstar_runtime.contract import ASKABLE_LIMITS, Limits
from programs.needs import NEEDS_CHAT_MODEL
from programs.stages import asked_limits, constant


@dataclass(frozen=True)
class Facts:
    about: list[str]  # the docstring's paragraphs
    lines: list[tuple[str, str]]


@lru_cache(maxsize=128)
def facts_of(source: str) -> Facts:
    tree = tree_of(source)
    limits = asked_limits(source)
    raised = [f"{name} = {limits[name]:,}" for name in ASKABLE_LIMITS if limits[name] > getattr(Limits(), name)]
    lines = [
        ("Extracts", _fields(tree, "KnowledgeItem") if uses_item(source) else "nothing: it works from the raw text"),
        ("Searches by", _fields(tree, "Query") if uses_query(source) else "nothing: every question gets the same text"),
        ("Stores in", _storage(source)),
        ("Calls for a write", _calls(source, "write", uses_item(source), limits)),
        ("Calls for a read", _calls(source, "read", writes_queries(source), limits) + ", and the answer"),
        (
            "Calls after writes",
            f"up to {limits['consolidate_calls']}, to consolidate"
            if "consolidate" in methods_that_call_a_model(source)
            else "",
        ),
        ("Raised limits", ", ".join(raised)),
        ("Needs", "a chat model" if constant(source, NEEDS_CHAT_MODEL) else ""),
    ]
    paragraphs = (ast.get_docstring(tree) or "").split("\n\n")[1:]
    return Facts(
        [text if text.lstrip().startswith("- ") or "\n- " in text else " ".join(text.split()) for text in paragraphs],
        [line for line in lines if line[1]],
    )


def _fields(tree: ast.Module, name: str) -> str:
    bodies = (node.body for node in tree.body if isinstance(node, ast.ClassDef) and node.name == name)
    fields = (
        f"{ast.unparse(n.target)} ({ast.unparse(n.annotation)})"
        for body in bodies
        for n in body
        if isinstance(n, ast.AnnAssign)
    )
    return ", ".join(fields) or "no fields"


def _storage(source: str) -> str:
    kinds = {
        "Chroma (embeddings)": "chroma" in source,
        "SQLite": ".db" in source or "sqlite3" in source,
        "a full-text index": "fts5" in source.lower(),
    }
    return ", ".join(kind for kind, used in kinds.items() if used) or "plain Python values"


def _calls(source: str, method: str, agent: bool, limits: dict[str, int]) -> str:
    own = limits[f"{method}_calls"] if method in methods_that_call_a_model(source) else 0
    parts = ["1 by the agent"] * agent + [f"up to {own} of its own"] * bool(own)
    return " and ".join(parts) or "none"
