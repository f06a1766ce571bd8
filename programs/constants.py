"""The constants that a program's `TUNE` lets the tuner vary."""

import ast
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from mstar_runtime.analysis import tree_of
from programs.stages import constant
from teams.errors import Refused


@dataclass(frozen=True)
class Range:
    value: float
    low: float
    high: float

    @property
    def whole(self) -> bool:
        return all(isinstance(each, int) for each in (self.value, self.low, self.high))


def tunable(source: str) -> dict[str, Range]:
    named = constant(source, "TUNE")
    return {name: _range(source, name, bounds) for name, bounds in named.items()} if isinstance(named, dict) else {}


def with_values(source: str, values: Mapping[str, float]) -> str:
    """Return the source with these constants set. Comments and layout stay as they are."""
    lines = source.encode().split(b"\n")
    for node in reversed(tree_of(source).body):
        if isinstance(node, ast.Assign | ast.AnnAssign) and (old := node.value):
            name = ast.unparse(node.targets[0] if isinstance(node, ast.Assign) else node.target)
            if name in values and ast.literal_eval(old) != values[name]:
                first, last = old.lineno - 1, (old.end_lineno or old.lineno) - 1
                before, after = lines[first][: old.col_offset], lines[last][old.end_col_offset :]
                lines[first : last + 1] = [before + repr(values[name]).encode() + after]
    return b"\n".join(lines).decode()


def _range(source: str, name: Any, bounds: Any) -> Range:
    value: Any = constant(source, str(name))
    if not _is_number(value):
        raise Refused(f"TUNE names {name}, which is not a number that the module sets once, as in {name} = 5.")
    pair = isinstance(bounds, list | tuple) and len(bounds) == 2 and all(map(_is_number, bounds))
    if not pair or bounds[0] > bounds[1]:
        raise Refused(f"TUNE must give {name} its lowest and highest value, as in [1, 10], not {bounds!r}.")
    return Range(value, *bounds)


def _is_number(value: Any) -> bool:
    return type(value) in (int, float) and math.isfinite(value)
