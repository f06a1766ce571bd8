"""Builds the system prompt for an answer: ours or the user's own, with the memory in its place."""

import re
from pathlib import Path

from .contract import Declaration
from .templates import escape_tags, template_in
from .text import paragraphs

PLACE = "{memory}"
SHORT_ANSWER = "Give a short answer to the question."
# Stored programs have these from the built-in ones that they were made from. Neither was their own choice.
_INHERITED = (SHORT_ANSWER, "Answer the question directly, and as briefly as it allows.")
_PROMPTS = Path(__file__).parent / "prompts"


def filled(system_prompt: str, declaration: Declaration, context: str) -> str:
    """Return the user's prompt, or ours if it is empty, with all that the program gives the agent.

    The recalled text can close neither our block nor one that the user's prompt puts around it.
    """
    text = escape_tags(context, "memory", *re.findall(r"</([\w-]+)\s*>", system_prompt))
    recalled = template_in(_PROMPTS, "recalled").substitute(text=text)
    memory = paragraphs(declaration.always_on, recalled, answer_instruction(system_prompt, declaration))
    if system_prompt:
        return system_prompt.replace(PLACE, memory)
    return template_in(_PROMPTS, "answer").substitute(memory=memory).strip()


def answer_instruction(system_prompt: str, declaration: Declaration) -> str:
    """Return how the agent is told to answer. Ours asks for a short answer, and a user's prompt sets its own style."""
    instruction = declaration.response_instruction.strip()
    if not system_prompt:
        return instruction or SHORT_ANSWER
    for sentence in _INHERITED:
        instruction = instruction.replace(sentence, "")
    return instruction.strip()
