"""How much higher the output limit goes after a reply was cut."""

from ..chat import Reply

ROOM_TO_REASON = 16_384
MOST_TOKENS = 128_000
RAISES_FOR_REASONING = 3
RAISES_FOR_TEXT = 1  # a text that overruns twice is likely a loop


def went_to_reasoning(reply: Reply) -> bool:
    """Say whether reasoning took most of a cut reply. Not every server counts it, so an empty reply is a sign too."""
    return 2 * reply.usage.reasoning_tokens > reply.usage.output_tokens or not (reply.text.strip() or reply.tool_calls)


def next_limit(limit: int, raises: int, *, reasoning: bool) -> int | None:
    """Return the next output limit, or None where it has been raised enough."""
    if raises >= (RAISES_FOR_REASONING if reasoning else RAISES_FOR_TEXT) or limit >= MOST_TOKENS:
        return None
    higher = max(2 * limit, ROOM_TO_REASON) if reasoning else 2 * limit
    return min(higher, MOST_TOKENS)
