"""`toolkit.logger`. It takes the calls of a standard logger, keeps lines of every level, and never raises over one."""

import sys
from collections.abc import Mapping
from typing import Any, Protocol, Self


class Trace(Protocol):
    def log(self, text: str) -> None: ...


class Logger:
    name = "program"
    level = 10  # logging.DEBUG

    def __init__(self, host: Trace) -> None:
        self._host = host

    def debug(self, text: object = "", *values: object, exc_info: object = None, **options: Any) -> None:
        self._host.log(_formatted(options.get("msg", text), values) + _exception(exc_info))

    info = warning = warn = error = critical = fatal = debug

    def exception(self, *arguments: object, exc_info: object = True, **options: Any) -> None:
        self.debug(*arguments, exc_info=exc_info, **options)

    def log(self, *arguments: object, **options: Any) -> None:
        """Log a line, given as `log(text)` or `log(level, text)`."""
        has_level = len(arguments) >= (1 if "msg" in options else 2) and isinstance(arguments[0], int)
        self.debug(*arguments[has_level:], **options)

    def isEnabledFor(self, level: int) -> bool:  # noqa: N802
        return True

    def getEffectiveLevel(self) -> int:  # noqa: N802
        return self.level

    def setLevel(self, level: int | str) -> None:  # noqa: N802
        """Do nothing, since the trace keeps every level."""

    def getChild(self, suffix: str) -> Self:  # noqa: N802
        return self


def _formatted(text: object, values: tuple[object, ...]) -> str:
    by_name = len(values) == 1 and isinstance(values[0], Mapping) and values[0]
    try:
        return str(text) % (by_name or values) if values else str(text)
    except Exception:  # noqa: BLE001 - a value's own `__str__` may raise anything
        return " ".join(map(_shown, (text, *values)))


def _shown(value: object) -> str:
    try:
        return str(value)
    except Exception:  # noqa: BLE001
        return f"<{type(value).__name__}>"


def _exception(given: object) -> str:
    """Describe the exception with no traceback, whose paths would make the same brief differ between machines."""
    error = given[1] if isinstance(given, tuple) and len(given) == 3 else given
    if given and not isinstance(error, BaseException):
        error = sys.exception()
    return f"\n{type(error).__name__}: {_shown(error)}" if isinstance(error, BaseException) else ""
