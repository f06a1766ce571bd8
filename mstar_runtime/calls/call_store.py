"""Where a door keeps its replies and accounts."""

from typing import Protocol

from ..chat import Reply, Request, Usage


class Superseded(Exception):
    """Another process has stored the reply since it was looked for. `CallStore.reserve` raises this."""


class CallStore(Protocol):
    """Keeps replies and accounts. `request` is always the caller's own, also when a correction is being sent."""

    @property
    def namespace(self) -> str:
        """Name the owner of the replies, such as a team. It is part of every key."""

    def find(self, key: str, request: Request) -> Reply | None: ...

    def reserve(self, key: str, request: Request, worst: Usage) -> int:
        """Return a ticket for one attempt, or raise Unavailable or Superseded. `worst` bounds its tokens."""

    def settle(
        self, ticket: int, key: str, request: Request, reply: Reply | None, *, keep: bool, maybe_billed: bool = False
    ) -> Reply | None:
        """End the ticket's attempt, and store its reply if `keep`. `maybe_billed` is for one that gave no reply.

        Return the reply with its price, or the one that another process stored first.
        """


class NoStore:
    """Keeps nothing, so every request is sent."""

    namespace = ""

    def find(self, key: str, request: Request) -> Reply | None:
        return None

    def reserve(self, key: str, request: Request, worst: Usage) -> int:
        return 0

    def settle(self, ticket: int, key: str, request: Request, reply: Reply | None, **details: object) -> Reply | None:
        return reply
