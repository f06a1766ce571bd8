"""Tells which of a log's scores are a person's thumb, up or down."""

import re
from typing import Any

_NAMES = {"thumb", "thumbs", "feedback", "helpful", "like", "liked", "vote", "upvote", "satisfied"}
_OPPOSITES = {"down", "dislike", "disliked", "downvote", "unhelpful", "negative"}
_SIGNS = {"thumbsup": True, "thumbup": True, "👍": True, "thumbsdown": False, "thumbdown": False, "👎": False}
_VALUES = dict.fromkeys(("1", "true", "yes", "up", "good", "positive", "like", "helpful"), True) | dict.fromkeys(
    ("0", "-1", "false", "no", "down", "bad", "negative", "dislike", "unhelpful", "nothelpful"), False
)


def is_liked(name: str, value: Any) -> bool | None:
    """Read a score as a thumb up or down. Return None for any other, since a high one may be bad, as for toxicity."""
    said = re.sub(r"[\s_]|(?<=[a-z])-|\.0+$", "", str(value).lower())
    if said in _SIGNS:
        return _SIGNS[said]
    words = set(re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()))
    if words & _OPPOSITES and "up" not in words and words & (_NAMES | _OPPOSITES - {"down", "negative"}):
        return False if said in ("1", "true", "yes") else None
    return _VALUES.get(said) if words & _NAMES else None


def is_on_a_scale(value: Any) -> bool:
    """Tell whether a score is a number other than -1, 0 or 1. One star of five is no thumbs-up."""
    return bool(re.fullmatch(r"-?\d+(\.\d+)?", str(value))) and float(value) not in (-1, 0, 1)
