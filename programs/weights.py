"""Reads and rewrites the dicts of weights in a program's source."""

import ast
import json
import math
from collections.abc import Mapping

from mstar_runtime.analysis import tree_of
from programs.stages import touched_stages

Weights = Mapping[str, Mapping[str, float]]  # by the dict's name, and then by the signal's


def weights_of(source: str) -> dict[str, dict[str, float]]:
    """Return each module-level dict of plain numbers, or nothing if the program never calls `rank`."""
    if not any(isinstance(node, ast.Attribute) and node.attr == "rank" for node in ast.walk(tree_of(source))):
        return {}
    return {name: ast.literal_eval(node) for name, node in _dicts(source).items()}


def with_weights(source: str, weights: Weights) -> str:
    """Return the source with these weights set, and new signals added. Comments and layout stay as they are."""
    data, edits = source.encode(), []
    starts = [0]
    for line in data.splitlines(keepends=True):
        starts.append(starts[-1] + len(line))
    for name, node in _dicts(source).items():
        new = dict(weights.get(name, {}))
        written = {ast.literal_eval(key): value for key, value in zip(node.keys, node.values, strict=True) if key}
        for signal, value in written.items():
            if signal in new and (weight := new.pop(signal)) != ast.literal_eval(value):
                end = starts[(value.end_lineno or 0) - 1] + (value.end_col_offset or 0)
                edits.append((starts[value.lineno - 1] + value.col_offset, end, repr(weight)))
        if new:
            opening = starts[node.lineno - 1] + node.col_offset + 1
            edits.append((opening, opening, _entries(new, node)))
    for start, end, text in sorted(edits, reverse=True):
        data = data[:start] + text.encode() + data[end:]
    return data.decode()


def may_change_signals(parent: str, child: str) -> bool:
    """Tell whether the child ranks, and differs in more than its weights and its instructions for answering."""
    return bool(weights_of(child) and set(touched_stages(_unweighted(parent), _unweighted(child))) - {"answer"})


def _unweighted(source: str) -> str:
    return with_weights(source, {name: dict.fromkeys(each, 0) for name, each in weights_of(source).items()})


def _entries(new: Mapping[str, float], node: ast.Dict) -> str:
    """Write entries to follow the opening brace, where a trailing comma or a comment cannot be in the way."""
    entries = [f"{json.dumps(signal, ensure_ascii=False)}: {weight!r}" for signal, weight in new.items()]
    if not node.values:
        return ", ".join(entries)
    if node.values[0].lineno > node.lineno:
        return "".join(f"\n    {entry}," for entry in entries)
    return "".join(f"{entry}, " for entry in entries)


def _dicts(source: str) -> dict[str, ast.Dict]:
    found = {}
    for node in tree_of(source).body:
        if isinstance(node, ast.Assign | ast.AnnAssign) and isinstance(node.value, ast.Dict) and _is_plain(node.value):
            found[ast.unparse(node.targets[0] if isinstance(node, ast.Assign) else node.target)] = node.value
    return found


def _is_plain(node: ast.Dict) -> bool:
    try:
        entries = ast.literal_eval(node).items()
        return all(type(key) is str and type(value) in (int, float) and math.isfinite(value) for key, value in entries)
    except (OverflowError, TypeError, ValueError):
        return False
