"""Makes ids and orders that depend on content alone, so that they survive re-saving and reordering a file."""

import hashlib
from collections import Counter


def fingerprint(*parts: str) -> str:
    return hashlib.sha256("\0".join(parts).encode(errors="replace")).hexdigest()


class CaseIds:
    """Gives ids to cases that have none. The same question asked twice in a scope gets a number."""

    def __init__(self) -> None:
        self._seen = Counter[tuple[str, str]]()

    def of(self, scope: str, question: str) -> str:
        self._seen[scope, question] += 1
        count = self._seen[scope, question]
        return f"q{fingerprint(question)[:10]}" + (f"-{count}" if count > 1 else "")
