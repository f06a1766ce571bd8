"""Why a case failed, in the order in which evidence can be lost."""

from enum import StrEnum

PASS_MARK = 0.5  # a case that scores less is a failure


class Cause(StrEnum):
    PROGRAM_ERROR = "program_error"
    NOT_STORED = "not_stored"
    NOT_RETRIEVED = "not_retrieved"
    CUT = "cut"
    WRONG_ANSWER = "wrong_answer"
    UNKNOWN = "unknown"

    @property
    def label(self) -> str:
        return _LABELS[self]


_LABELS = {
    Cause.PROGRAM_ERROR: "program error",
    Cause.NOT_STORED: "not stored",
    Cause.NOT_RETRIEVED: "stored but not retrieved",
    Cause.CUT: "retrieved but cut",
    Cause.WRONG_ANSWER: "in context but answered wrongly",
    Cause.UNKNOWN: "unknown",
}
