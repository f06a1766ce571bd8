"""What can go wrong, sorted by where it arose and by what can still succeed."""

from .chat import Reply


class ModelError(Exception):
    """A model call gave no usable reply. The message is for a person, and never holds a key."""


class Unavailable(ModelError):
    """No call can succeed until something changes: an outage, a refused key, a cap, a missing model."""


class Transient(Unavailable):
    """One attempt failed in a way that may pass. The door waits and tries again."""

    def __init__(self, message: str, *, retry_after: float = 0.0, maybe_billed: bool = False) -> None:
        super().__init__(message)
        self.retry_after = retry_after
        self.maybe_billed = maybe_billed


class RateLimited(Transient):
    """The endpoint works, but wants fewer calls."""


class Unreachable(Transient):
    """Nothing that speaks the protocol answered. If nothing ever has, the address is likely wrong."""


class Adapted(Unavailable):
    """The endpoint refused the form of a request, and the next attempt will take another. The door makes it at once."""


class NoRoom(Unavailable):
    """The endpoint refused an output limit that Mstar had raised. The door goes back to `limit`."""

    def __init__(self, message: str, limit: int) -> None:
        super().__init__(message)
        self.limit = limit


class TextRefused(Unavailable):
    """A served memory's embedder refuses one text, though it takes others."""


class RequestFault(ModelError):
    """This one request cannot be answered, though others can."""

    kind = "rejected"


class Filtered(RequestFault):
    """The provider's content filter refused the request or its reply."""

    kind = "filtered"


class Withheld(Filtered):
    """The filter stopped a reply that was already paid for."""

    def __init__(self, message: str, reply: Reply | None = None) -> None:
        super().__init__(message)
        self.reply = reply


class Rejected(RequestFault):
    """The endpoint called this request invalid, for a reason that we cannot work around."""


class OverAllowance(Rejected):
    """The request alone is more than the account may send in a minute. That is never a program's fault."""


class TooLong(RequestFault):
    """The prompt does not fit the model's context."""

    kind = "too_long"


class Unreadable(RequestFault):
    """The model kept answering with something empty, cut off or of the wrong shape."""

    kind = "unreadable"


class Cut(Unreadable):
    """The reply stopped at the output limit."""

    kind = "cut"


class CutWhileReasoning(Cut):
    """The output limit went to reasoning."""


class PromptCut(Unreadable):
    """The server dropped part of the prompt, and the reply to the rest is of no use."""

    def __init__(self, reply: Reply) -> None:
        super().__init__(" ".join(["The model's reply could not be read.", *reply.warnings]))
        self.reply = reply


class SandboxUnavailable(Unavailable):
    """The system cannot confine a program, or the sandbox failed for a reason that is not the program's."""


class Unapproved(SandboxUnavailable):
    """The system has no sandbox, and no one has approved this program. None of its code has run."""


class ProgramError(Exception):
    """A memory program is at fault. `line` is in its source, where that is known."""

    def __init__(self, message: str, line: int | None = None) -> None:
        super().__init__(f"line {line}: {message}" if line else message)
        self.message = message
        self.line = line


class LimitExceeded(ProgramError):
    """The program overran its time or memory, or its process died. It is invalid at once."""
