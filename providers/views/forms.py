from collections.abc import Mapping
from typing import Any

from django import forms

from mstar_runtime.chat import BUILTIN_INT8, BUILTIN_MULTILINGUAL
from mstar_runtime.endpoint.settings import EFFORTS
from providers.billing.caps import Caps
from providers.choices import Cast, builtin_embedder, builtin_reader
from providers.connections import offered
from providers.environment import configured_among
from providers.models import Connection, ModelChoice
from teams.models import Team
from teams.stale_forms import MergingForm

PRICES = ("input", "cached_input", "output")
OPTIONS = (
    "reasoning_effort",
    "temperature",
    "max_tokens",
    "context_tokens",
    "concurrency",
    "per_minute",
    "dialect",
    "extra_body",
    "embedding",
)


class ConnectionForm(MergingForm, forms.ModelForm[Connection]):
    merged_fields = ("name", "base_url", "azure_api_version")
    key = forms.CharField(
        label="API key",
        required=False,
        widget=forms.PasswordInput({"autocomplete": "off"}, render_value=True),  # a refused form keeps what was typed
        help_text="Encrypted, and never shown again. Leave it empty to keep the one that is saved.",
    )
    keyless = forms.BooleanField(label="This endpoint needs no key", required=False)
    azure_api_version = forms.CharField(
        label="Azure API version", required=False, max_length=40, help_text="Only for Azure's addressing by deployment."
    )

    class Meta:
        model = Connection
        fields = ["name", "base_url", "key", "keyless", "azure_api_version"]
        labels = {"base_url": "Address"}


class PaceForm(forms.Form):
    concurrency = forms.IntegerField(label="Calls at once", required=False, min_value=1, max_value=512)
    per_minute = forms.IntegerField(label="Calls a minute", required=False, min_value=1, max_value=10**6)


class ChangePaceForm(MergingForm, PaceForm):
    merged_fields = ("concurrency", "per_minute")


class PriceForm(forms.Form):
    input = forms.FloatField(
        label="Price of input", required=False, min_value=0, help_text="$ a million tokens. Empty is the list price."
    )
    cached_input = forms.FloatField(label="Price of cached input", required=False, min_value=0)
    output = forms.FloatField(label="Price of output", required=False, min_value=0)


class ChangePriceForm(MergingForm, PriceForm):
    merged_fields = PRICES


class OfferModelForm(PaceForm, PriceForm):
    SHORT = ("name", "reasoning_effort", "embedding")
    field_order = [*SHORT, *PRICES, "temperature", "max_tokens", "context_tokens"]
    name = forms.CharField(
        label="Model", max_length=200, widget=forms.TextInput({"list": "models", "autocomplete": "off"})
    )
    reasoning_effort = forms.ChoiceField(
        required=False, choices=[("", "the model's default"), *((effort, effort) for effort in EFFORTS)]
    )
    temperature = forms.FloatField(required=False, min_value=0, max_value=2)
    max_tokens = forms.IntegerField(
        label="Output limit, in tokens",
        required=False,
        min_value=16,
        max_value=10**6,
        help_text="Empty is 4,096, or 16,384 to write a patch, and more for a model that reasons.",
    )
    context_tokens = forms.IntegerField(
        label="Context, in tokens",
        required=False,
        min_value=1_000,
        max_value=10**8,
        help_text="Prompts are fitted to it. Empty is 128,000.",
    )
    dialect = forms.ChoiceField(
        label="API", required=False, choices=[("", "Chat Completions, unless refused"), ("responses", "Responses")]
    )
    extra_body = forms.JSONField(
        label="Extra body fields, as JSON", required=False, widget=forms.Textarea({"rows": 2}), initial=dict
    )
    embedding = forms.BooleanField(label="It is an embedding model", required=False)

    def clean_extra_body(self) -> Any:
        if not isinstance(extra := self.cleaned_data["extra_body"] or {}, dict):
            raise forms.ValidationError('Give an object, such as {"top_k": 20}.')
        return extra

    def options(self) -> dict[str, Any]:
        given = {name: self.cleaned_data[name] for name in OPTIONS}
        return {name: value for name, value in given.items() if value or (name == "temperature" and value is not None)}


class CapsForm(forms.Form):
    max_cost = forms.FloatField(label="Cap, in US dollars", required=False, min_value=0)
    max_calls = forms.IntegerField(label="Cap, in calls", required=False, min_value=0, max_value=2 * 10**9)

    def caps(self) -> Caps:
        return Caps(self.cleaned_data["max_cost"], self.cleaned_data["max_calls"])


class ChangeCapsForm(MergingForm, CapsForm):
    merged_fields = ("max_cost", "max_calls")

    def merged_caps(self, now: Mapping[str, float | None]) -> Caps:
        values = self.merged(now)
        return Caps(values["max_cost"], values["max_calls"])


class CastForm(forms.Form):
    """A choice of model for each role. It opens on the team's configured models, unless it is given an agent."""

    agent = forms.ChoiceField(required=False, help_text="The model that fills the memory, and answers from it.")
    judge = forms.ChoiceField(required=False, help_text="Says whether an answer is right, where a model scores them.")
    embedder = forms.ChoiceField(label="Embeddings", required=False, help_text="For searching by meaning.")

    def __init__(self, team: Team, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.team = team
        local = [builtin_embedder(team, name) for name in (BUILTIN_INT8, BUILTIN_MULTILINGUAL)]
        self.models = {str(choice.pk): choice for choice in (*local, *offered(team))}
        self.hosted = len(self.models) > len(local)
        usual = {role: str(model.pk) for role, model in configured_among(list(self.models.values())).items()}
        if "agent" in self.initial:
            usual = {"reflector": usual.get("reflector", "")}
        self.initial = usual | dict(self.initial)
        self.offer("agent", [("", "Built-in reader (free)")])
        self.offer("judge", [("", "The agent's model")])
        self.offer("embedder", [("", "Built in, to suit the language (free)")], embedding=True)

    def offer(self, name: str, first: list[tuple[str, str]], *, embedding: bool = False) -> None:
        models = [
            (pk, each.label) for pk, each in self.models.items() if bool(each.options.get("embedding")) == embedding
        ]
        self.set_choices(name, [*first, *models])

    def set_choices(self, name: str, choices: list[tuple[str, str]]) -> None:
        if isinstance(field := self.fields.get(name), forms.ChoiceField):
            field.choices = choices

    def model(self, name: str) -> ModelChoice | None:
        return self.models.get(self.cleaned_data.get(name, ""))

    def cast(self) -> Cast:
        agent = self.model("agent") or builtin_reader(self.team)
        return Cast(agent, self.model("reflector"), self.model("judge"), self.model("embedder"))
