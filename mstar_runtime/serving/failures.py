"""What a served memory raises of its own."""


class JournalError(Exception):
    """The store cannot be opened, read or written."""


class NotAScope(ValueError):
    """An episode's id was given for a scope. A server hides this, since it tells of another scope."""


class NotForgotten(JournalError):
    """The text is out of every answer, but may still be in the store's files. The same call, made again, finishes."""


class DuplicateEpisode(ValueError):
    pass


def unknown_episode(scope: str, episode: str) -> KeyError:
    return KeyError(f"The scope {scope!r} has no episode {episode!r}.")
