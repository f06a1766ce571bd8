"""Where a door keeps its replies and accounts."""

from typing import Protocol

from ..chat import Reply, Request, Usage


class Superseded(Exception):
    """From `CallStore.reserve`: another process has stored the reply since it was looked for."""


class CallStore(Protocol):
    """Keeps replies and accounts. `request` is always the caller's own, also when a correction is being sent."""

    @property
    def namespace(self) -> str:
        """The team. Part of every key."""

    def find(self, key: str, request: Request) -> Reply | None: ...

    def reserve(self, key: str, request: Request, worst: Usage) -> int:
        """Before every attempt: return a ticket, or raise Unavailable. `worst` bounds the attempt's tokens."""

    def settle(
        self,
        ticket: int,
        key: str,
        request: Request,
        reply: Reply | None,
        *,
        keep: bool,
        error: str = "",
        maybe_billed: bool = False,
    ) -> Reply | None:
        """After every attempt. Return the reply priced, or the one that another process stored first."""


class NoStore:
    """Keeps nothing, so every request is sent."""

    namespace = ""

    def find(self, key: str, request: Request) -> Reply | None:
        return None

    def reserve(self, key: str, request: Request, worst: Usage) -> int:
        return 0

    def settle(self, ticket: int, key: str, request: Request, reply: Reply | None, **details: object) -> Reply | None:
        return reply
