"""A form of settings changes only what its sender changed, so that a stale page undoes no teammate's work."""

from collections.abc import Mapping
from typing import Any

from django import forms

from teams.errors import Conflict


class SettingsForm(forms.Form):
    """Its `initial` must be the settings as they are now. It carries those that its page showed."""

    shown = forms.JSONField(widget=forms.HiddenInput, required=False)

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fields["shown"].initial = lambda: {name: self.initial.get(name) for name in self.fields if name != "shown"}

    def edits(self, current: Mapping[str, Any]) -> dict[str, Any]:
        """Where a teammate changed the same setting, it is refused once, and the form then overwrites theirs."""
        wanted = {name: value for name, value in self.cleaned_data.items() if name != "shown"}
        if not isinstance(shown := self.cleaned_data["shown"], dict):
            return wanted
        edits = {name: value for name, value in wanted.items() if not _same(value, shown.get(name))}
        clashes = {
            name: current[name]
            for name, value in edits.items()
            if not _same(current[name], shown.get(name)) and not _same(current[name], value)
        }
        if clashes:
            self.data = {name: self.data[name] for name in self.data} | {
                "shown": self.fields["shown"].prepare_value(shown | clashes)
            }
            now = " ".join(f"“{self[name].label}” is now {_in_words(value)}." for name, value in clashes.items())
            raise Conflict(
                f"Nothing was saved, because this changed after your page loaded. {now} Save again to replace that."
            )
        return edits


def _same(one: object, other: object) -> bool:
    one, other = (
        each.replace("\r\n", "\n").strip() or None if isinstance(each, str) else each for each in (one, other)
    )
    return one == other


def _in_words(value: object) -> str:
    return "empty" if value in (None, "") else ("no", "yes")[value] if isinstance(value, bool) else f"“{value}”"
