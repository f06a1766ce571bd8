"""A user's own system prompt, in place of ours."""

from .contract import Declaration

PLACE = "{memory}"


def filled(system_prompt: str, declaration: Declaration, context: str) -> str:
    """The place takes all that the program gives the agent. Any other braces are text."""
    parts = (declaration.always_on, context, declaration.response_instruction)
    return system_prompt.replace(PLACE, "\n\n".join(part.strip() for part in parts if part.strip()))
