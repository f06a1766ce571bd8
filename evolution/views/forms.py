import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any

from django import forms
from django.forms.boundfield import BoundWidget
from django.http import HttpRequest

from baselines import references
from benchmarks.data import datasets
from benchmarks.evaluation import system_prompts
from evolution.control import comparisons, runs
from evolution.library import inheriting
from evolution.settings import LIVE, MAX_TEXT, OPTIONS, PRESETS, TYPES, Settings
from formats import SAMPLE
from mstar_runtime.text import clean_lines, counted
from programs import catalogue
from programs.facts import facts_of
from programs.models import Program
from providers import sources
from providers.choices import Cast
from providers.models import ModelChoice
from providers.views.forms import CapsForm, CastForm
from teams import access
from teams.errors import Refused
from teams.models import Role, Team
from teams.pages import number, numbers
from teams.stale_forms import MergingForm

ROLES = ("agent", "reflector", "judge", "embedder", "answerer")
MAX_UNPUBLISHED = 500  # programs in the playground's lists
EVOLVED, KNOWN = "Evolved by a model, each for one task", "Known designs"
GROUPS = {
    "Length and numbers of cases": ("generations", "patience", "static", "rotating", "confirm", "test", "max_calls"),
    "Scoring, and your own agent": ("scorer", "judge", "embedder", "answerer", "attempts", "system_prompt", "sources"),
    "Name, review and guidance": ("name", "review_minutes", "review_default", "frozen", "guidance"),
    "Limits on a memory": ("read_chars", "model_calls", "budget"),
}


def team_and_programs(request: HttpRequest, parameter: str) -> tuple[Team, list[Program]]:
    """Return the team, and the programs that a link names. Refuse any that cannot be used."""
    wanted = dict.fromkeys(numbers(request.GET.getlist(parameter)))
    programs = [access.find(request, Program.objects.filter(kind=""), Role.MEMBER, pk=pk) for pk in list(wanted)[:100]]
    if len({program.team_id for program in programs}) > 1:
        raise Refused("These programs are of different teams. Move one over as a bundle.")
    return access.current_team(request, Role.MEMBER), programs


def flag_withdrawn(form: CastForm) -> None:
    """Keep a chosen model that is no longer offered in its field, so that no other takes its place unseen."""
    for role in ROLES:
        field, pk = form.fields.get(role), number(str(form.initial.get(role)))
        model = ModelChoice.objects.filter(team=form.team, pk=pk).first()
        if not isinstance(field, forms.ChoiceField) or not model or field.valid_value(str(pk)):
            continue
        if model.builtin:
            if role == "embedder":
                form.models[str(pk)], field.choices = model, [*field.choices, (str(pk), model.label)]  # type: ignore[misc]
            continue
        field.choices = [*field.choices, (str(pk), f"{model.name} (no longer offered)")]  # type: ignore[misc]
        field.validators.append(partial(_refuse_withdrawn, model))


def _refuse_withdrawn(model: ModelChoice, chosen: str) -> None:
    if chosen == str(model.pk):
        raise forms.ValidationError(f"{model.name} is no longer offered. Choose another, or add it on the Models page.")


class TextField(forms.CharField):
    """A text field that drops a browser's CR LF, which would make an untouched text look changed."""

    def to_python(self, value: Any) -> str:
        return clean_lines(super().to_python(value) or "")


def varies(name: str) -> bool:
    """Say whether the presets differ in a setting."""
    return len({getattr(preset, name) for preset in PRESETS.values()}) > 1


def _in_words(name: str, value: Any) -> str:
    if choices := OPTIONS[name].choices:
        return f"{choices[value]} (preset)"
    return f"{'yes' if value else 'no'} (preset)" if isinstance(value, bool) else str(value)


def _size_of(preset: Settings) -> str:
    size = f"{preset.generations} generations, up to {preset.static} open and {preset.test} unseen cases"
    return f"{preset.preset.capitalize()}: {size}{', by the method of the M* paper' if preset.paper else ''}"


def _needs_showing(field: forms.BoundField) -> bool:
    usual: tuple[object, ...] = (None, "", [], getattr(Settings, field.name, None))
    return bool(field.errors) or (field.name != "embedder" and field.initial not in usual)


def field_for(name: str) -> forms.Field:
    """Return the form field for a setting. Left empty, it follows the preset."""
    option = OPTIONS[name]
    about: dict[str, Any] = {"label": option.label, "help_text": option.help, "required": False}
    first = [("", "as the preset does")] if varies(name) else []
    if option.choices:
        return forms.ChoiceField(choices=[*first, *option.choices.items()], **about)
    if option.range:
        hint = forms.NumberInput({"placeholder": "as the preset does" if varies(name) else getattr(Settings, name)})
        return forms.IntegerField(min_value=option.range[0], max_value=option.range[1], widget=hint, **about)
    if TYPES[name] is bool:
        return forms.NullBooleanField(widget=forms.Select(choices=[*first, ("True", "yes"), ("False", "no")]), **about)
    return TextField(max_length=MAX_TEXT, widget=None if option.listed else forms.Textarea({"rows": 3}), **about)


def dataset_choices(team: Team, *also: str) -> list[tuple[str, str]]:
    """Return the team's datasets as choices. Each names its version, so a form never slips to a newer one."""
    stored = sorted(datasets.latest(team), key=lambda dataset: (not dataset.case_count, -dataset.pk))
    choices = {f"{d.name}@{d.version}": f"{d} ({counted(d.case_count, 'case')})" for d in stored}
    if not any(dataset.name == SAMPLE for dataset in stored):
        choices[SAMPLE] = "sample (model-written)"
    return list((choices | {name: name for name in also if name and name not in choices}).items())


def program_choices(team: Team, also: Sequence[Program] = ()) -> list[tuple[str, str]]:
    return _as_choices(catalogue.shelf(team, also))


def _as_choices(shelf: Mapping[Program, str]) -> list[tuple[str, str]]:
    return [(str(program.pk), _titled(program, label)) for program, label in shelf.items()]


def _titled(program: Program, label: str) -> str:
    return label if program.title in label else f"{program.title} · {label}"


def memory_choices(team: Team) -> list[tuple[str, str]]:
    return [(str(program.pk), f"{program} (outside)") for program in references.shelf(team)]


class SteeringForm(forms.Form):
    """What can also change during a run."""

    OFFERED: Collection[str] = LIVE

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fields |= {name: field_for(name) for name in self.OFFERED}


class ChangeSteeringForm(MergingForm, SteeringForm):
    merged_fields = LIVE


class OwnAgentForm(CastForm):
    answerer = forms.ChoiceField(
        label="Answers by",
        required=False,
        help_text="Your own agent's endpoint. It gets the answers, and no other call.",
    )
    system_prompt = TextField(
        required=False,
        widget=forms.Textarea({"rows": 3}),
        help_text="Your agent's own, with {memory} where the memory goes. Empty means Mstar's, "
        "but a run that starts from a published memory, or tests against one, takes that one's.",
    )
    sources = forms.MultipleChoiceField(
        label="Outside sources", required=False, widget=forms.CheckboxSelectMultiple, help_text=sources.WARNING
    )

    def __init__(self, team: Team, *args: Any, **kwargs: Any) -> None:
        super().__init__(team, *args, **kwargs)
        self.offer("answerer", [("", "The agent's model")])
        self._sources = {str(source.pk): source for source in sources.offered(team)}
        self.set_choices("sources", [(pk, source.label) for pk, source in self._sources.items()])
        if not self._sources and "sources" not in self.data:
            del self.fields["sources"]

    def clean_system_prompt(self) -> str:
        try:
            return (text := self.cleaned_data["system_prompt"]) and system_prompts.checked(text)
        except Refused as error:
            raise forms.ValidationError(str(error)) from None

    def cast(self) -> Cast:
        granted = tuple(self._sources[pk] for pk in dict.fromkeys(self.cleaned_data.get("sources", ())))
        return replace(
            super().cast(),
            answerer=self.model("answerer"),
            system_prompt=self.cleaned_data["system_prompt"],
            sources=granted,
        )


class RunForm(OwnAgentForm, CapsForm, SteeringForm):
    OFFERED = OPTIONS
    SHORT = ("dataset", "agent", "reflector", "baseline", "review", "max_cost", "preset")

    dataset = forms.ChoiceField()
    preset = forms.ChoiceField(
        label="Size",
        initial="quick",
        widget=forms.RadioSelect,
        choices=[(name, _size_of(preset)) for name, preset in PRESETS.items()],
        help_text="A generation tries one patch. The search may see open cases, and unseen ones are kept for its test.",
    )
    reflector = forms.ChoiceField(required=False, help_text="Reads a memory's failures, and writes a patch.")
    baseline = forms.ChoiceField(required=False, help_text="The memory that the winner must beat in the final test.")
    name = forms.CharField(required=False, max_length=200)
    seeds = forms.MultipleChoiceField(required=False, widget=forms.CheckboxSelectMultiple)

    def __init__(self, team: Team, data: Any, initial: dict[str, Any], seeds: Sequence[Program] = ()) -> None:
        super().__init__(
            team, data, initial={"review_default": "reject", "seeds": [str(seed.pk) for seed in seeds], **initial}
        )
        self._shelf = catalogue.shelf(team, seeds)
        self.set_choices("dataset", dataset_choices(team, initial.get("dataset", "")))
        self.set_choices("seeds", _as_choices(self._shelf))
        self._offer_baselines(initial.get("baseline"))
        self.offer("reflector", [("", "Rule-based (free)"), ("external", "External: you or your assistant")])
        self.fields["max_cost"].help_text = "The run pauses there. Empty is no cap."
        self._show_preset(self["preset"].value())
        flag_withdrawn(self)

    def _show_preset(self, chosen: str) -> None:
        """Show the preset's value in each empty field. The page's script shows another's when the preset changes."""
        for name in filter(varies, OPTIONS):
            field = self.fields[name]
            words = {key: _in_words(name, getattr(preset, name)) for key, preset in PRESETS.items()}
            field.widget.attrs["data-presets"] = json.dumps(words)
            shown = words.get(chosen, words["quick"])
            if isinstance(field.widget, forms.Select):
                field.widget.choices = [("", shown), *list(field.widget.choices)[1:]]
            else:
                field.widget.attrs["placeholder"] = shown

    def _offer_baselines(self, chosen: Program | None) -> None:
        choices = dict([("", "The best starting memory"), *memory_choices(self.team), *_as_choices(self._shelf)])
        if chosen:
            choices.setdefault(str(chosen.pk), str(chosen))
        self.initial["baseline"] = str(chosen.pk) if chosen else ""
        self.set_choices("baseline", list(choices.items()))

    def short(self) -> list[forms.BoundField]:
        return [self[name] for name in self.SHORT]

    def groups(self) -> list[tuple[str, list[forms.BoundField], bool]]:
        """Return each group's title and fields, and whether it is open, as it is when it holds an error or a choice."""
        grouped = {*self.SHORT, "seeds", *chain.from_iterable(GROUPS.values())}
        names = GROUPS | {"How the search works": tuple(name for name in self.fields if name not in grouped)}
        fields = {title: [self[name] for name in group if name in self.fields] for title, group in names.items()}
        return [(title, group, any(map(_needs_showing, group))) for title, group in fields.items()]

    def seed_groups(self) -> dict[str, list[tuple[BoundWidget, Program, str]]]:
        """Return the seeds by who wrote them, each with its box and with what it does."""
        boxes = {box.data["value"]: box for box in self["seeds"]}
        groups: dict[str, list[tuple[BoundWidget, Program, str]]] = {"Yours": [], EVOLVED: [], KNOWN: []}
        for program, label in self._shelf.items():
            box = boxes[str(program.pk)]
            if lineage := catalogue.evolved_lineage(program):
                groups[EVOLVED].append((box, program, lineage.about))
            elif program.builtin:
                groups[KNOWN].append((box, program, next(iter(facts_of(program.source).about), "")))
            else:
                groups["Yours"].append((box, program, label if "@" in label else ""))
        return {title: rows for title, rows in groups.items() if rows}

    def _inheriting(self, programs: Sequence[Program]) -> Cast:
        """Return the cast, with a published program's prompt where the form has none. A fork keeps its source's."""
        cast = self.cast()
        if cast.system_prompt or "seeds" not in self.fields:
            return cast
        return inheriting.inherit(cast, [(program, "") for program in programs], chosen=inheriting.MODELS)[0]

    def plan(self) -> runs.RunPlan:
        data = self.cleaned_data
        settings = Settings.of(data["preset"], **{name: data[name] for name in OPTIONS if data[name] != ""})
        seeds = list(Program.objects.filter(team=self.team, pk__in=data.get("seeds", ())).order_by("pk"))
        dataset = datasets.find_stored(self.team, data["dataset"])
        baseline = Program.objects.filter(team=self.team, pk=number(data["baseline"])).first()
        cast = self._inheriting([*seeds, baseline] if baseline else seeds)
        external = data["reflector"] == "external"
        return runs.RunPlan(dataset, settings, cast, external, self.caps(), seeds, data["name"], baseline=baseline)


class ComparisonForm(OwnAgentForm, CapsForm):
    programs = forms.MultipleChoiceField(widget=forms.CheckboxSelectMultiple)
    datasets = forms.MultipleChoiceField(
        widget=forms.CheckboxSelectMultiple, help_text="Several give a transfer matrix."
    )
    cases = forms.IntegerField(
        label="Cases of each dataset", initial=comparisons.DEFAULT_CASES, min_value=1, max_value=10**6
    )
    scorer = field_for("scorer")
    attempts = field_for("attempts")
    sealed = forms.BooleanField(
        label="Open the sealed test cases", required=False, help_text="It is logged, and later verdicts say so."
    )
    field_order = ["programs", "datasets", "agent", "judge", "embedder", "answerer", "cases"]

    def __init__(self, team: Team, data: Any, programs: Sequence[Program], dataset: str) -> None:
        choices = dataset_choices(team, dataset)
        super().__init__(
            team, data, initial={"programs": [str(p.pk) for p in programs], "datasets": [dataset or choices[0][0]]}
        )
        self.set_choices("datasets", choices)
        self.set_choices("programs", [*memory_choices(team), *program_choices(team, programs)])

    def plan(self) -> comparisons.ComparisonPlan:
        data = self.cleaned_data
        programs = list(Program.objects.filter(team=self.team, pk__in=data["programs"]).order_by("pk"))
        chosen = [datasets.find_stored(self.team, name) for name in data["datasets"]]
        split = "test" if data["sealed"] else "static"
        return comparisons.ComparisonPlan(
            programs,
            chosen,
            self.cast(),
            split,
            data["cases"],
            self.caps(),
            data["attempts"] or 0,
            scorer=data["scorer"],
        )


class PlayForm(CastForm):
    judge = None  # type: ignore[assignment]
    first = forms.ChoiceField(label="Program")
    second = forms.ChoiceField(label="Beside", required=False)
    text = forms.CharField(
        label="Episodes",
        max_length=500_000,
        widget=forms.Textarea({"rows": 7}),
        help_text="An empty line parts them. Each may start with a date, as in 2026-03-02.",
    )
    question = forms.CharField(max_length=20_000, widget=forms.Textarea({"rows": 1}))
    field_order = ["first", "second"]

    def __init__(self, team: Team, data: Any, initial: dict[str, Any], programs: Sequence[Program]) -> None:
        super().__init__(team, data, initial=initial)
        shelved = dict(program_choices(team, programs))
        made = Program.objects.filter(team=team, builtin=False, scratch=False, kind="").exclude(pk__in=list(shelved))
        newest = made.defer("source").order_by("-pk")[:MAX_UNPUBLISHED]
        choices = [*shelved.items(), *((str(each.pk), f"{each}: {each.title}") for each in newest)]
        self.set_choices("first", choices)
        self.set_choices("second", [("", "nothing"), *choices])
        flag_withdrawn(self)
