class Refused(Exception):
    """A request that cannot be granted. The message names the cause and the remedy, for the person who asked."""


class Conflict(Refused):
    """Someone else acted first, so what the person saw is out of date."""
