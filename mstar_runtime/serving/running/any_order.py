"""Knows the programs whose memory depends only on which episodes it has.

Such a program reads the same whatever the order of its writes, keeps nothing of a read, and keeps nothing of what it
deletes. So it takes a late episode with no rebuild, and may be checkpointed after a `delete`. A trial on a few
episodes cannot show this, since a program may keep only its last thousand. So none can claim it: each is known by its
code, and a child with other code is rebuilt.
"""

import ast
import hashlib
from functools import lru_cache

from ...analysis import tree_of
from ...contract import INSTRUCTIONS

# Of `hybrid-search`. tests/runtime/serving/memory/test_any_order.py checks it, and gives the digest after an edit.
KNOWN = frozenset({"f969115c0afc9da59fbe14ae1a36ce6d"})


def takes_any_order(source: str) -> bool:
    return digest_of(source) in KNOWN


@lru_cache(maxsize=16)
def digest_of(source: str) -> str:
    """Return a digest of a program's code, without its docstring, its instructions and the numbers that it names."""
    lines, kept = source.encode().splitlines(), []
    for statement in tree_of(source).body:
        match statement:
            case ast.Expr(ast.Constant()):
                continue
            case ast.Assign([ast.Name(name)], ast.Constant(str())) if name in INSTRUCTIONS:
                kept.append(name.encode())
            case ast.Assign([ast.Name(name)], value) if _is_numbers(value):
                kept.append(name.encode())
            case _:
                first = min(each.lineno for each in [statement, *getattr(statement, "decorator_list", ())])
                kept += lines[first - 1 : statement.end_lineno]
    return hashlib.sha256(b"\n".join(kept)).hexdigest()[:32]


def _is_numbers(value: ast.expr) -> bool:
    """Tell whether this is a number, or a dict of weights."""
    match value:
        case ast.Constant(int() | float()) | ast.UnaryOp(ast.USub(), ast.Constant(int() | float())):
            return True
        case ast.Dict(keys, values):
            return all(isinstance(key, ast.Constant) for key in keys) and all(map(_is_numbers, values))
    return False
