"""Reads search/replace blocks, `*** Begin Patch` blocks, unified diffs and whole programs."""

import re
from dataclasses import replace

from programs.patching.hunks import Hunk, PatchError

_SEARCH = re.compile(r"\s*<{5,9} ?(SEARCH|ORIGINAL)>?\s*")
_DIVIDER = re.compile(r"\s*={5,9}\s*")
_REPLACE = re.compile(r"\s*>{5,9} ?(REPLACE|UPDATED)\s*")
_RANGE = re.compile(r"@@ -(\d+)(?:,(\d+))? \+\d+(?:,\d+)? @@")
_FENCED = re.compile(r"^(`{3,}|~{3,})[^\n`]*\n(.*?)^\1[ \t]*$", re.DOTALL | re.MULTILINE)
_PROGRAM = re.compile(r"^class KnowledgeBase\b", re.MULTILINE)
_BEGIN, _END = "*** Begin Patch", "*** End Patch"


def read_patch(text: str) -> list[Hunk] | str:
    """Return the patch's hunks, or the source if it gives a whole program."""
    lines = text.removesuffix("\n").split("\n")
    if any(_SEARCH.fullmatch(line) for line in lines):
        return _search_blocks(lines)
    if any(line.strip() == _BEGIN for line in lines):
        return _envelopes(lines)
    if any(line.startswith("@@") for line in lines):
        return _diff(lines)
    return _whole_program(text)


def _search_blocks(lines: list[str]) -> list[Hunk]:
    hunks: list[Hunk] = []
    parts: list[list[str]] = []
    for line in lines:
        if _SEARCH.fullmatch(line) and not parts:
            parts = [[]]
        elif _DIVIDER.fullmatch(line) and len(parts) == 1:
            parts.append([])
        elif _REPLACE.fullmatch(line) and len(parts) == 2:
            hunks.append(Hunk(tuple(parts[0]), tuple(parts[1])))
            parts = []
        elif _SEARCH.fullmatch(line) or _REPLACE.fullmatch(line):
            raise PatchError(
                f"Block {len(hunks) + 1} lacks one of its <<<<<<< SEARCH, ======= and >>>>>>> REPLACE lines."
            )
        elif parts:
            parts[-1].append(line)
    if parts:
        raise PatchError(f"Block {len(hunks) + 1} has no >>>>>>> REPLACE line: the patch may have been cut off.")
    return hunks


def _envelopes(lines: list[str]) -> list[Hunk] | str:
    body, inside = [], False
    for line in lines:
        if line.strip() in (_BEGIN, _END):
            inside = line.strip() == _BEGIN
        elif inside:
            body.append(line)
    if inside:
        raise PatchError(f"The patch has no {_END} line: it may have been cut off.")
    if any(line.startswith("*** Add File") for line in body):
        return _whole_program("\n".join(line[1:] for line in body if line.startswith("+")))
    marked = ["@@" if line.startswith("*** Update File") else line for line in body]
    return _some([hunk for header, part in _sections(["@@", *marked]) for hunk in _hunk(header, part)])


def _diff(lines: list[str]) -> list[Hunk]:
    return _some([hunk for header, part in _sections(lines) for hunk in _hunk(header, _without_prose(part))])


def _sections(lines: list[str]) -> list[tuple[list[str], list[str]]]:
    """Return each run of @@ lines, with the lines after it."""
    sections: list[tuple[list[str], list[str]]] = []
    for line in lines:
        if line.startswith("@@"):
            if not sections or sections[-1][1]:
                sections.append(([], []))
            sections[-1][0].append(line)
        elif sections:
            sections[-1][1].append(line)
    return sections


def _without_prose(lines: list[str]) -> list[str]:
    """Cut a diff's hunk at its fence, at the next file's header, or where only prose follows."""
    for index, line in enumerate(lines):
        header = line.startswith("--- ") and "".join(lines[index + 1 : index + 2]).startswith("+++ ")
        prose = line[:1] not in " +-\\" and not any(later[:1] in ("+", "-") for later in lines[index:])
        if header or prose or line.startswith(("```", "~~~", "diff --git")):
            return lines[:index]
    return lines


def _hunk(headers: list[str], lines: list[str]) -> list[Hunk]:
    body = [line for line in lines if not line.startswith(("\\", "*** "))]
    while body and not body[-1]:
        body.pop()
    if not any(line[:1] in ("+", "-") for line in body):
        return []
    marked = [line if line[:1] in (" ", "+", "-") else f" {line}" for line in body]
    old, new = (tuple(line[1:] for line in marked if line[0] in kept) for kept in (" -", " +"))
    hunk = Hunk(old, new, in_order=True, at_end="*** End of File" in lines)
    if stated := _RANGE.match(headers[-1]):
        return [replace(hunk, line=int(stated[1][:9]) - (stated[2] != "0"))]
    return [replace(hunk, anchors=tuple(filter(None, (header.strip("@ ") for header in headers))))]


def _some(hunks: list[Hunk]) -> list[Hunk]:
    if not hunks:
        raise PatchError("The patch has no line that starts with + or -.")
    return hunks


def _whole_program(text: str) -> str:
    if programs := [block for _, block in _FENCED.findall(text) if _PROGRAM.search(block)]:
        return str(programs[-1])
    if not _PROGRAM.search(text):
        raise PatchError(
            "No patch was found. "
            "Give search/replace blocks, a unified diff, a *** Begin Patch block, or the whole program."
        )
    if len(re.findall(r"^```", text, re.MULTILINE)) % 2:
        raise PatchError("The program's code fence is never closed: it may have been cut off.")
    return text
