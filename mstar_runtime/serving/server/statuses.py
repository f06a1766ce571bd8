"""What a client is told when a memory raises."""

from http import HTTPStatus

from ...errors import Filtered, ModelError, ProgramError, TooLong, Unavailable
from ..failures import BadType, BadValue, DuplicateEpisode, JournalError, NotFound
from .lanes import Busy

STATUSES: dict[type[Exception], HTTPStatus] = {  # the first that fits
    DuplicateEpisode: HTTPStatus.CONFLICT,
    NotFound: HTTPStatus.NOT_FOUND,
    BadValue: HTTPStatus.BAD_REQUEST,
    BadType: HTTPStatus.BAD_REQUEST,
    Filtered: HTTPStatus.BAD_REQUEST,
    TooLong: HTTPStatus.BAD_REQUEST,
    Busy: HTTPStatus.SERVICE_UNAVAILABLE,
    JournalError: HTTPStatus.SERVICE_UNAVAILABLE,
    Unavailable: HTTPStatus.SERVICE_UNAVAILABLE,
    ModelError: HTTPStatus.BAD_GATEWAY,
    ProgramError: HTTPStatus.INTERNAL_SERVER_ERROR,
}
EXPECTED = tuple(STATUSES)


def status_of(error: Exception) -> HTTPStatus:
    return next(status for kind, status in STATUSES.items() if isinstance(error, kind))


def words_of(error: Exception) -> str:
    if isinstance(error, ProgramError):
        return f"The memory program failed: {error}"
    return str(error.args[0] if isinstance(error, NotFound) else error)
