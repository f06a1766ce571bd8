"""Checks a user's own system prompt."""

from mstar_runtime.system_prompt import PLACE
from mstar_runtime.text import clean_lines
from teams.errors import Refused

MAX_CHARS = 100_000


def checked(text: str) -> str:
    """Check and tidy a prompt, so that the same text from a file, a form or the API shares its scores."""
    if len(text) > MAX_CHARS:
        raise Refused(f"A system prompt may have {MAX_CHARS:,} characters. Shorten it.")
    prompt = clean_lines(text).removeprefix("\ufeff").strip()
    if PLACE not in prompt:
        raise Refused(
            f"The system prompt has no {PLACE}, so the agent would never see the memory. "
            f"Write {PLACE} where the recalled text belongs."
        )
    if prompt.count(PLACE) > 1:
        raise Refused(f"The system prompt has {PLACE} more than once, which would repeat the memory. Keep one.")
    return prompt
