"""Applies a patch in any of the forms that models write. Every hunk applies, or none does."""

import difflib

from programs.patching.forms import read_patch
from programs.patching.hunks import PatchError, apply_hunks

__all__ = ["PatchError", "apply_patch", "unified_diff"]


def apply_patch(source: str, patch: str) -> str:
    change = read_patch(patch.replace("\r\n", "\n").removeprefix("\ufeff"))
    patched = change if isinstance(change, str) else apply_hunks(source, change)
    if patched.strip() == source.strip():
        raise PatchError("The patch changes nothing.")
    return patched.rstrip("\n") + "\n"


def unified_diff(before: str, after: str) -> str:
    old, new = (text.rstrip("\n").split("\n") for text in (before, after))
    return "\n".join(difflib.unified_diff(old, new, "before.py", "after.py", lineterm=""))
