"""Keeps a key out of what a provider says. Providers echo it whole, cut short, or with stars in the middle."""

import re

HIDDEN = "[key]"
_WORD = re.compile(r"[\w*…+-]+(?:\.+[\w*…+-]+)*")
_RUN = 8  # so many characters in common with the key are no coincidence
_END = 4


def redact(text: str, key: str) -> str:
    key = key.strip()
    if not key:
        return text
    if len(key) >= _RUN:
        text = text.replace(key, HIDDEN)
    return _WORD.sub(lambda word: HIDDEN if _echoes(word[0], key) else word[0], text)


def _echoes(word: str, key: str) -> bool:
    if len(key) < _RUN:
        return word == key
    if "***" in word or any(word[start : start + _RUN] in key for start in range(len(word) - _RUN + 1)):
        return True
    return any(
        len(piece) >= _END and (key.startswith(piece) or key.endswith(piece)) for piece in re.split(r"[*.…]+", word)
    )
