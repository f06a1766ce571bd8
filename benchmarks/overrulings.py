"""The team's word on an answer, which replaces the scorer's.

An overruling is part of its case, so it belongs to a version of the dataset, and scores on earlier versions stand.
Only a hash of the answer is kept, since an answer may quote something that is later forgotten.
"""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import replace

from formats.records import CaseRecord

OVERRULED = "overruled"  # the key in a case's `extra`. It maps an answer's key to whether that answer is right.


def answer_key(case: CaseRecord, answer: str) -> str:
    """Return a hash of the answer and of what it is judged against. Correcting the case changes it."""
    asked = [case.scope, str(case.time), [message.to_json() for message in case.conversation], case.answers]
    return hashlib.sha256(json.dumps([asked, answer.split()], sort_keys=True).encode()).hexdigest()


def ruling_on(case: CaseRecord, answer: str) -> bool | None:
    """Return whether the team ruled this answer right, or None. A sealed case is never overruled."""
    rulings = _rulings(case)
    return rulings.get(answer_key(case, answer)) if rulings and not case.sealed else None


def with_ruling(case: CaseRecord, answer: str, *, right: bool) -> CaseRecord:
    return replace(case, extra={**case.extra, OVERRULED: {**_rulings(case), answer_key(case, answer): right}})


def without_rulings(case: CaseRecord) -> CaseRecord:
    return replace(case, extra={key: value for key, value in case.extra.items() if key != OVERRULED})


def _rulings(case: CaseRecord) -> Mapping[str, bool]:
    found = case.extra.get(OVERRULED)
    return found if isinstance(found, Mapping) else {}  # a plugin may keep something else under that key
