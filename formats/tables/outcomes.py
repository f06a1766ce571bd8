"""Puts an episode's outcome, in the two words that memories know."""

from collections.abc import Iterable

SUCCESS, FAILURE = "success", "failure"
_WORDS = dict.fromkeys(("failure", "fail", "failed", "false", "no", "unsuccessful", "incorrect"), FAILURE)
_WORDS |= dict.fromkeys(("success", "pass", "passed", "true", "yes", "succeeded", "successful", "correct"), SUCCESS)


def outcome_of(text: str) -> str | None:
    """Translate a word or a reward to success or failure. Anything else, such as "escalated" or 0.5, stays as it is."""
    if (number := _number(text)) is None:
        return _WORDS.get(text.lower(), text or None)
    return FAILURE if number <= 0 else SUCCESS if number == 1 else text


def outcomes_of(texts: Iterable[str]) -> dict[str, str | None]:
    """Map a column's values to what is stored. They stay as written, unless that would hide a failure."""
    written = {text: text or None for text in texts}
    if all(text == FAILURE or outcome_of(text) != FAILURE for text in written):
        return written
    on_a_scale = any((_number(text) or 0) > 1 for text in written)
    return {text: text if on_a_scale and _number(text) == 1 else outcome_of(text) for text in written}


def are_rewards(texts: Iterable[str]) -> bool:
    """Tell whether all values lie between -1 and 1. A column named reward may also hold a prize."""
    return all(-1 <= number <= 1 if (number := _number(text)) is not None else not text for text in texts)


def _number(text: str) -> float | None:
    try:
        return float(text.replace(",", "."))
    except ValueError:
        return None
