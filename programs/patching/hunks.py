"""Finds the one place in a source where each hunk belongs."""

import difflib
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from teams.errors import Refused


class PatchError(Refused):
    pass


@dataclass(frozen=True)
class Hunk:
    old: tuple[str, ...]
    new: tuple[str, ...]
    line: int | None = None  # where a diff says that it starts, from 0: it settles a choice between equal matches
    anchors: tuple[str, ...] = ()  # lines that come before it
    in_order: bool = False  # it follows the hunk before it
    at_end: bool = False


def apply_hunks(source: str, hunks: Sequence[Hunk]) -> str:
    lines, position, growth = source.removesuffix("\n").split("\n"), 0, 0
    for number, hunk in enumerate(hunks, 1):
        try:
            start, new = _locate(lines, hunk, position, growth)
        except PatchError as error:
            raise PatchError(f"Hunk {number} of {len(hunks)} {error}\nNothing was applied.") from None
        lines[start : start + len(hunk.old)] = new
        position, growth = start + len(new), growth + len(new) - len(hunk.old)
    return "\n".join(lines) + "\n"


def _locate(lines: list[str], hunk: Hunk, position: int, growth: int) -> tuple[int, list[str]]:
    floor = _after_anchors(lines, hunk.anchors, position)
    stated = None if hunk.line is None else hunk.line + growth
    if not hunk.old:
        return _insertion_point(lines, hunk, floor, stated), list(hunk.new)
    for loosen in (str, str.rstrip, str.strip):
        if starts := [start for start in _matches(lines, hunk.old, loosen) if start >= floor]:
            start = _choose(starts, hunk, position, stated)
            return start, _reindented(hunk, lines[start : start + len(hunk.old)])
    return _within_lines(lines, hunk)


def _after_anchors(lines: list[str], anchors: Sequence[str], position: int) -> int:
    """Return the line to search from. An anchor only narrows the search, so a missing one is passed over."""
    floor = 0
    for anchor in anchors:
        found = [index for index in range(floor, len(lines)) if lines[index].strip().startswith(anchor.strip())]
        floor = next((index for index in found if index >= position), found[0] if found else floor)
    return floor


def _insertion_point(lines: list[str], hunk: Hunk, floor: int, stated: int | None) -> int:
    if stated is not None and 0 <= stated <= len(lines):
        return stated
    if hunk.anchors and lines[floor].strip().startswith(hunk.anchors[-1].strip()):
        return floor + 1
    if hunk.at_end:
        return len(lines)
    raise PatchError("quotes no lines of the program, so it has no place. Include a few lines around the change.")


def _matches(lines: list[str], old: Sequence[str], loosen: Callable[[str], str]) -> list[int]:
    have, want = [loosen(line) for line in lines], [loosen(line) for line in old]
    return [start for start, line in enumerate(have) if line == want[0] and have[start : start + len(want)] == want]


def _choose(starts: list[int], hunk: Hunk, position: int, stated: int | None) -> int:
    if stated in starts:
        return stated
    if hunk.anchors or hunk.at_end:
        return starts[-1 if hunk.at_end else 0]
    later = [start for start in starts if start >= position] if hunk.in_order else []
    if len(candidates := later or starts) == 1:
        return candidates[0]
    places = ", ".join(str(start + 1) for start in starts[:10])
    raise PatchError(f"matches in {len(starts)} places (lines {places}). Quote more lines, so that it matches in one.")


def _reindented(hunk: Hunk, found: list[str]) -> list[str]:
    """Return the hunk's new lines, shifted to fit if it is indented too much or too little throughout."""
    shifts = {_indent(have) - _indent(want) for have, want in zip(found, hunk.old, strict=True) if have.strip()}
    if len(shifts) > 1:
        raise PatchError("matches only if indentation is ignored. Copy the lines with their exact indentation.")
    shift = shifts.pop() if shifts else 0
    if not shift:
        return list(hunk.new)
    return [" " * max(0, _indent(line) + shift) + line.lstrip() if line.strip() else "" for line in hunk.new]


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def _within_lines(lines: list[str], hunk: Hunk) -> tuple[int, list[str]]:
    """Place a search block that begins or ends in the middle of a line, though not in the middle of a word."""
    text, old = "\n".join(lines), "\n".join(hunk.old)
    if not hunk.in_order and old.strip() and text.count(old) > 1:
        raise PatchError(f"matches part of a line in {text.count(old)} places. Quote whole lines.")
    if hunk.in_order or not old.strip() or text.count(old) != 1:
        raise PatchError(_no_match(lines, hunk.old))
    before, _, after = text.partition(old)
    if any((a + b).replace("_", "a").isalnum() for a, b in ((before[-1:] or " ", old[0]), (old[-1], after[:1] or " "))):
        raise PatchError(_no_match(lines, hunk.old))
    replaced = before.rpartition("\n")[2] + "\n".join(hunk.new) + after.partition("\n")[0]
    return before.count("\n"), replaced.split("\n")


def _no_match(lines: list[str], old: Sequence[str]) -> str:
    known = {line.strip() for line in lines}
    stranger = next((line.strip() for line in old if line.strip() not in known), None)
    if stranger is None:
        return f"does not match: its lines are in the program, but not together in this order. It starts: {old[0]}"
    close = difflib.get_close_matches(stranger[:300], sorted(known), n=1, cutoff=0.6)
    number = next((n for n, line in enumerate(lines, 1) if close and line.strip() == close[0]), None)
    nearest = f"\nThe nearest is line {number}: {close[0]}" if close else ""
    return f"does not match. The program has no such line: {stranger[:300]}{nearest}"
