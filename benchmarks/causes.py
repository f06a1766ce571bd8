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

    @property
    def explanation(self) -> str:
        return _EXPLANATIONS[self]


_LABELS = {
    Cause.PROGRAM_ERROR: "program error",
    Cause.NOT_STORED: "not stored",
    Cause.NOT_RETRIEVED: "stored but not retrieved",
    Cause.CUT: "retrieved but cut",
    Cause.WRONG_ANSWER: "in context but answered wrongly",
    Cause.UNKNOWN: "unknown",
}
_EXPLANATIONS = {
    Cause.PROGRAM_ERROR: "The memory's own code raised an error.",
    Cause.NOT_STORED: "The memory was given the passage that holds the answer, but did not keep it.",
    Cause.NOT_RETRIEVED: "The memory kept the passage that holds the answer, but did not find it for this question.",
    Cause.CUT: "The memory found the passage with the answer, but returned so much that it was cut off.",
    Cause.WRONG_ANSWER: "The memory showed the agent the passage that holds the answer, and the agent still missed it.",
    Cause.UNKNOWN: "Mstar cannot tell whether the memory or the agent is at fault, as it could not trace the answer.",
}
