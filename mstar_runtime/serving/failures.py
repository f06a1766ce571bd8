"""What a served memory raises of its own."""


class JournalError(Exception):
    """The store cannot be opened, read or written."""


class BadValue(ValueError):
    """A caller's argument cannot be used. To a server, any other ValueError is a fault of its own."""


class BadType(TypeError):
    """A caller's argument has the wrong type."""


class NotFound(KeyError):
    """There is no episode or recall with the id that a caller gave."""


class NotAScope(BadValue):
    """An episode's id was given for a scope. A server hides this, since it tells of another scope."""


class NotForgotten(JournalError):
    """The text is out of every answer, but may still be in the store's files. The same call, made again, finishes."""


class DuplicateEpisode(BadValue):
    pass


def unknown_episode(scope: str, episode: str) -> NotFound:
    return NotFound(f"The scope {scope!r} has no episode {episode!r}.")
