"""Keeps a form that lay open from undoing what a teammate changed meanwhile."""

from collections.abc import Mapping
from typing import Any

from django import forms
from django.http import HttpRequest
from django.utils.crypto import salted_hmac

from teams.errors import Conflict


class MergingForm(forms.BaseForm):
    """A form that sends back what its page showed in `merged_fields`, beside what was typed there."""

    merged_fields: tuple[str, ...] = ()

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        for name in self.merged_fields:
            self.fields[name].show_hidden_initial = True

    def suggest(self, name: str, value: str) -> None:
        """Fill in a field of an unsent form, as if the person had typed it."""
        self.data = {self[name].html_initial_name: self.initial[name]}
        self.initial = {**self.initial, name: value}

    def outdated(self, name: str, now: object) -> bool:
        shown = self[name].html_initial_name
        return shown in self.data and self.fields[name].has_changed(now, self.data[shown])

    def merged(self, now: Mapping[str, Any]) -> dict[str, Any]:
        """Return the values to save: a field left alone keeps its present value, and one that both changed conflicts.

        Read `now` under a lock that lasts until the result is saved.
        """
        outdated = [name for name in self.merged_fields if self.outdated(name, now[name])]
        values = {name: self.cleaned_data[name] for name in self.merged_fields}
        values |= {name: now[name] for name in outdated if name not in self.changed_data}
        if clashes := [name for name in outdated if values[name] != now[name]]:
            raise self.conflict({name: now[name] for name in clashes})
        return values

    def conflict(self, now: Mapping[str, Any]) -> Conflict:
        """Return an error that names the present values, and mark them as seen, so that sending again replaces them."""
        data = self.data.copy()  # type: ignore[attr-defined]
        for name, value in now.items():
            text = "" if value is None else str(value)
            if name not in self.changed_data:
                data[self[name].html_name] = text
            data[self[name].html_initial_name] = text
        self.data = data
        changes = " ".join(
            f"“{self[name].label}” is now {'empty' if value in (None, '') else str(value).rstrip('.')}."
            for name, value in now.items()
        )
        return Conflict(f"Someone changed this while your page was open. {changes} Check it, and save again.")


def stamp(state: object) -> str:
    """Hash a state for the hidden field `shown`, where a page cannot hold the state itself."""
    return salted_hmac("shown", repr(state), algorithm="sha256").hexdigest()[:20]


def require_unchanged(request: HttpRequest, state: object, problem: str) -> None:
    if request.POST.get("shown", stamp(state)) != stamp(state):
        raise Conflict(problem)
