"""What can go wrong, sorted by whose fault it is: that decides whether a score may suffer."""


class ModelError(Exception):
    """A model call gave no usable reply. The message is for a person, and never holds a key."""


class Unavailable(ModelError):
    """No call can succeed until something changes: an outage, a refused key, a cap, a missing model."""


class RequestFault(ModelError):
    """This one request cannot be answered, though others can."""


class Filtered(RequestFault):
    """The provider's content filter refused the request or its reply."""


class TooLong(RequestFault):
    """The prompt does not fit the model's context."""


class Unreadable(RequestFault):
    """The model kept answering with something empty, cut off or of the wrong shape."""


class SandboxUnavailable(Unavailable):
    """The system cannot confine a program, or the sandbox failed for a reason that is not the program's."""


class ProgramError(Exception):
    """A memory program is at fault. `line` is in its source, where that is known."""

    def __init__(self, message: str, line: int | None = None) -> None:
        super().__init__(f"line {line}: {message}" if line else message)
        self.message = message
        self.line = line


class LimitExceeded(ProgramError):
    """The program overran its time or memory, or its process died. It is invalid at once."""
