"""Supplies what Mem0 needs and an episode does not hold: its messages, and stop words for the keyword search."""

import re
from collections import Counter

_ROLE = re.compile(r"(?:(user|assistant|tool)|[^:]{1,80} \((user|assistant|tool)\)):(?: |$)", re.IGNORECASE)
_LABEL = re.compile(r"\w[\w .'-]{0,40}: ")
_STOP_WORDS = """
    a an the this that these those some any each all both few more most other such same own no nor not only
    i me my myself we us our ours ourselves you your yours yourself yourselves he him his himself she her hers herself
    it its itself they them their theirs themselves what which who whom when where why how here there
    am is are was were be been being have has had having do does did doing can will should
    and but or if because as until while so than then too very just now once again further
    of at by for with about against between into through during before after above below to from up down in out on off
    over under s t d m ll re ve don didn doesn isn aren wasn weren hasn haven hadn won wouldn couldn shouldn
"""
STOP_WORDS = set(_STOP_WORDS.split())


def messages_of(text: str, *, labelled: bool) -> list[dict[str, str]]:
    """Split an episode into whole turns, each with its role. Where no roles are written, each line is the user's.

    With `labelled`, a turn keeps its leading `user:` or `assistant:`. A speaker's or a tool's name always stays.
    """
    lines = text.splitlines()
    names = _named_users(lines)
    messages: list[dict[str, str]] = []
    in_turn = False
    for line in lines:
        if marked := _ROLE.match(line):
            # Mem0's extraction drops the role `tool`, so a result goes in as part of what the assistant saw.
            role = "user" if (marked[1] or marked[2]).lower() == "user" else "assistant"
            redundant = not labelled and (marked[1] or "").lower() == role
            messages.append({"role": role, "content": line[marked.end() :] if redundant else line})
            in_turn = True
        elif in_turn and not line.startswith(names):
            messages[-1]["content"] += f"\n{line}"
        else:
            messages.append({"role": "user", "content": line})
    return [each | {"content": each["content"].strip()} for each in messages if each["content"].strip()]


def _named_users(lines: list[str]) -> tuple[str, ...]:
    """Find the labels that stand for the user where no line says `user:`: the first line's, and any that recurs."""
    roles = {(marked[1] or marked[2]).lower() for marked in map(_ROLE.match, lines) if marked}
    if "user" in roles:
        return ()
    turns = sum(bool(_ROLE.match(line)) for line in lines)
    labels = Counter(label[0] for label in map(_LABEL.match, lines) if label)
    return tuple(label for label, count in labels.items() if lines[0].startswith(label) or min(count, turns) > 1)
