"""What a program is, in plain words, read from its source without running it."""

import ast
import re
from dataclasses import dataclass
from functools import lru_cache

from mstar_runtime.analysis import (
    is_delete,
    methods_that_call_a_model,
    sources_asked,
    tree_of,
    uses_item,
    uses_query,
    vector_stores,
    writes_queries,
)
from mstar_runtime.contract import ASKABLE_LIMITS, Limits
from programs.needs import NEEDS_CHAT_MODEL
from programs.stages import asked_limits, constant


@dataclass(frozen=True)
class Facts:
    about: list[str]  # the docstring's paragraphs
    lines: list[tuple[str, str]]


@dataclass(frozen=True)
class Species:
    """What kind of memory a program is. Programs with one name are of one species."""

    stores: tuple[str, ...]
    fields: tuple[str, ...]  # of its item, as its writer named them; none where it works from the raw text
    retrieval: tuple[str, ...]
    rewrites: bool  # it calls a model of its own to decide what is kept

    def __str__(self) -> str:
        """Describe the species in our own words, quoting nothing of the source."""
        if not self.stores:
            return "No memory"
        content = "Extracted fields" if self.fields else "A model's notes" if self.rewrites else "Raw text"
        return f"{content} in {_listed(self.stores)}, {_found(self.retrieval)}"


_STORES = {"vectors": "embeddings", "tables": "SQLite", "a text index": "a full-text index"}


@lru_cache(maxsize=1_024)
def species_of(source: str) -> Species:
    """Classify a program by its code alone: a comment or a docstring that names a store does not count."""
    tree = tree_of(source)
    docstrings = {node.value for node in ast.walk(tree) if isinstance(node, ast.Expr)}
    nodes = [node for node in ast.walk(tree) if node not in docstrings]
    names = {getattr(node, "attr", None) or getattr(node, "id", "") for node in nodes}
    texts = "\n".join(node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str))
    sql = bool(names & {"db", "sqlite3"})
    created = re.findall(r"(?i)\bcreate\s+(virtual\s+)?table\b", texts)
    vectors = bool(names & {"chroma", "chromadb", "embed"}) or "index" in vector_stores(source)
    index = sql and "fts5" in texts.lower()
    stores = {"vectors": vectors, "tables": sql and (not index or not all(created)), "a text index": index}
    asked, callers = uses_query(source) or "messages" in names, set(methods_that_call_a_model(source))
    ways = {
        "meaning": "embed" in names or (vectors and bool(names & {"query", "similar"})),
        "keywords": index
        or "toolkit.match(" in ast.unparse(tree)
        or (sql and bool(re.search(r"(?is)\b(where|or|and)\s+\S+\s+(like|glob)\s", texts))),
        "SQL": stores["tables"] and bool(re.search(r"(?is)\bselect\b.+\bwhere\b", texts)),
        "reranking": "rerank" in names,
        "a model": "read" in callers,
        "lookups": bool(sources_asked(source)),
    }
    if not any(stores.values()):
        stores["Python values"] = _writes(tree)
    return Species(
        _chosen(stores),
        tuple(ast.unparse(field.target) for field in _declared(tree, "KnowledgeItem")) if uses_item(source) else (),
        _chosen(ways) or ("its own rules",) if asked else (),
        bool(callers - {"read"}),
    )


def _chosen(kinds: dict[str, bool]) -> tuple[str, ...]:
    return tuple(kind for kind, used in kinds.items() if used)


def _listed(words: tuple[str, ...]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), words[-1]]))


def _found(retrieval: tuple[str, ...]) -> str:
    return f"found by {_listed(retrieval)}" if retrieval else "not searched"


def _writes(tree: ast.Module) -> bool:
    writes = [node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef) and node.name == "write"]
    return not writes or any(isinstance(node, ast.Call | ast.Attribute) for each in writes for node in ast.walk(each))


@lru_cache(maxsize=128)
def facts_of(source: str) -> Facts:
    tree, species = tree_of(source), species_of(source)
    limits = asked_limits(source)
    deletes = any(isinstance(node, ast.FunctionDef) and is_delete(node) for node in ast.walk(tree))
    raised = [f"{name} = {limits[name]:,}" for name in ASKABLE_LIMITS if limits[name] > getattr(Limits(), name)]
    lines = [
        ("Extracts", _fields(tree, "KnowledgeItem") if uses_item(source) else "nothing: it works from the raw text"),
        ("Searches by", _fields(tree, "Query") if uses_query(source) else "nothing: every question gets the same text"),
        ("Stores in", ", ".join(_STORES.get(store, f"plain {store}") for store in species.stores) or "nothing"),
        ("Retrieves by", ", ".join(species.retrieval)),
        ("Calls for a write", _calls(source, "write", uses_item(source), limits)),
        ("Calls for a read", _calls(source, "read", writes_queries(source), limits) + ", and the answer"),
        (
            "Calls after writes",
            f"up to {limits['consolidate_calls']}, to consolidate"
            if "consolidate" in methods_that_call_a_model(source)
            else "",
        ),
        ("Forgets an episode", "with its own delete, and no rebuild" if deletes else ""),
        ("Raised limits", ", ".join(raised)),
        ("Needs", "a chat model" if constant(source, NEEDS_CHAT_MODEL) else ""),
    ]
    paragraphs = (ast.get_docstring(tree) or "").split("\n\n")[1:]
    return Facts(
        [text if text.lstrip().startswith("- ") or "\n- " in text else " ".join(text.split()) for text in paragraphs],
        [line for line in lines if line[1]],
    )


def _declared(tree: ast.Module, name: str) -> list[ast.AnnAssign]:
    bodies = (node.body for node in tree.body if isinstance(node, ast.ClassDef) and node.name == name)
    return [node for body in bodies for node in body if isinstance(node, ast.AnnAssign)]


def _fields(tree: ast.Module, name: str) -> str:
    fields = (f"{ast.unparse(field.target)} ({ast.unparse(field.annotation)})" for field in _declared(tree, name))
    return ", ".join(fields) or "no fields"


def _calls(source: str, method: str, agent: bool, limits: dict[str, int]) -> str:
    own = limits[f"{method}_calls"] if method in methods_that_call_a_model(source) else 0
    parts = ["1 by the agent"] if agent else []
    if own:
        parts.append(f"up to {own} of its own")
    return " and ".join(parts) or "none"
