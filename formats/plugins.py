"""Finds formats, scorers, environments and outside memories by name: ours, and those that installed packages offer."""

from functools import cache
from importlib.metadata import EntryPoint, entry_points
from typing import Any, Generic, TypeVar

from teams.errors import Refused

Plugin = TypeVar("Plugin")


class Registry(Generic[Plugin]):
    """The plugins of one kind. Each entry point names a class that takes no arguments."""

    def __init__(self, kind: str, builtin: dict[str, str], group: str = "") -> None:
        self.kind = kind
        group = group or f"mstar.{kind}s"
        self._builtin = {name: EntryPoint(name, value, group) for name, value in builtin.items()}
        self._installed = cache(lambda: {entry.name: entry for entry in entry_points(group=group)})

    def names(self) -> list[str]:
        return [*sorted(self._installed().keys() - self._builtin.keys()), *self._builtin]

    def __getitem__(self, name: str) -> Plugin:
        entry = self._builtin.get(name) or self._installed().get(name)
        if entry is None:
            raise Refused(f"There is no {self.kind} {name!r}. Choose one of: {', '.join(self.names())}.")
        try:
            kind: Any = entry.load()
        except (ImportError, AttributeError) as error:
            raise Refused(f"The {self.kind} {name} could not be loaded from {entry.value}: {error}.") from error
        plugin: Plugin = kind()
        return plugin
