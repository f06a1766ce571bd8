class Refused(Exception):
    """A request that cannot be granted. The message names the cause and the remedy, for the person who asked."""


class Conflict(Refused):
    """What the person saw is no longer so: someone else acted first."""
