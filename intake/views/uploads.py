from dataclasses import replace

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import redirect, render
from django.urls import path, reverse
from django.views.decorators.http import require_GET, require_http_methods, require_POST

from benchmarks.data import datasets
from benchmarks.models import Upload
from benchmarks.scorers import SCORERS
from formats import FORMATS, SAMPLE
from formats.base import Options, header_rows_of
from intake import catalogue, forgetting, loading, uploads
from intake.preview import Preview, preview
from intake.production import stores
from mstar_runtime.masking import NONE, PERSONAL, SECRETS
from teams import access
from teams.errors import Refused
from teams.models import Role
from teams.pages import csv_download, refusals_on
from teams.stale_forms import require_unchanged, stamp

TEMPLATE = (
    ("scope", "id", "time", "text", "question", "answer", "evidence", "category"),
    ("acme", "t1", "2026-03-02", "Dana: we moved the warehouse to Leeds.", "", "", "", ""),
    ("acme", "t2", "2026-04-11", "Dana: deliveries now go out on Tuesdays.", "", "", "", ""),
    ("acme", "", "", "", "Where is the warehouse?", "Leeds", "t1", "fact"),
    ("acme", "", "", "", "On which day do deliveries go out?", "Tuesdays", "t2", "fact"),
    ("acme", "", "", "", "When did the warehouse move?", "2 March 2026", "t1", "date"),
)
MAIN_FIELDS = ("name", "mode", "scorer", "mask")


class ImportForm(forms.Form):
    name = forms.CharField(max_length=100, help_text="A name in use gets a new version.")
    mode = forms.ChoiceField(
        label="If the name is in use",
        required=False,
        initial="append",
        choices=[("append", "add to that dataset"), ("replace", "replace what it holds")],
    )
    dates = forms.ChoiceField(
        label="Order of dates",
        required=False,
        choices=[
            ("", "as the dates show"),
            ("day-first", "day first"),
            ("month-first", "month first"),
            ("year-first", "year first"),
        ],
    )
    quotes = forms.ChoiceField(
        required=False,
        choices=[("", "as the file shows"), ("enclose", "enclose cells"), ("text", "are text")],
    )
    users = forms.ChoiceField(
        label="Records with no user are",
        required=False,
        choices=[("", "not said"), ("one", "one person's"), ("many", "many people's")],
        help_text="One person's share a memory. With many, each session has its own.",
    )
    scorer = forms.ChoiceField(
        required=False,
        choices=lambda: [
            ("", "the usual one"),
            *((name, SCORERS[name].label) for name in SCORERS.names()),
        ],
        help_text="The usual one is the dataset's own, or else the one that suits these files.",
    )
    mask = forms.TypedChoiceField(
        required=False,
        empty_value=SECRETS,
        choices=[(SECRETS, "secrets"), (PERSONAL, "secrets and contacts"), (NONE, "nothing")],
        help_text="Secrets are credentials and card numbers. Contacts are e-mail addresses and phone numbers.",
    )
    format = forms.ChoiceField(
        required=False, choices=lambda: [("", "detected"), *((name, name) for name in FORMATS.names())]
    )
    encoding = forms.CharField(required=False, max_length=30, widget=forms.TextInput({"placeholder": "detected"}))
    subset = forms.CharField(
        required=False, max_length=60, help_text="A benchmark's scale, theme or field, or held-out for tau-bench."
    )
    adversarial = forms.BooleanField(label="Keep LoCoMo's category 5", required=False)


@require_POST
def upload(request: HttpRequest) -> HttpResponse:
    team, files = access.current_team(request, Role.MEMBER), request.FILES.getlist("files")
    if not files:
        raise Refused("Choose at least one file.")
    uploads.check_total(sum(file.size or 0 for file in files))
    name = request.POST.get("name") and datasets.checked_name(request.POST["name"])
    parts = ((file.name or "data", file.read()) for file in files)
    received = uploads.receive(team, access.person(request), parts, name or "")
    return redirect("upload", received.pk)


@require_http_methods(["GET", "POST"])
def detail(request: HttpRequest, pk: int) -> HttpResponse:
    row = access.find(request, Upload.objects.all(), Role.MEMBER, pk=pk)
    if row.dataset:
        for sentence in row.outcome:
            messages.success(request, sentence)
        return redirect(row.dataset)
    if "discard" in request.POST:
        uploads.discard(row)
        return redirect(reverse("datasets", query={"team": row.team_id}))
    if row.progress is not None or row.benchmark:
        return render(request, "intake/importing.html", {"upload": row})
    form = ImportForm(request.POST or None, initial={"name": row.name})
    options = _chosen(request.POST)
    if form.is_valid():
        options = replace(
            options, **{name: value for name, value in form.cleaned_data.items() if name not in ("name", "mode")}
        )
    name = form.cleaned_data.get("name", "") if form.is_bound else row.name
    append = not form.is_bound or form.cleaned_data.get("mode") == "append"
    row.author = access.person(request)  # the import runs with the role of whoever asks for it
    seen = preview(row, options, loading.Target(row.team, name, append, options.scorer, row.author, options.mask))
    curated = [] if append else datasets.curated(row.team, name)
    undone = (curated and curated[-1].pk, seen.loss, seen.forgets)
    if "import" in request.POST and form.is_valid() and not seen.problem:
        with refusals_on(form):
            if any(undone):
                require_unchanged(request, undone, "This would undo what is listed here. Import again to go on.")
            uploads.submit(row, form.cleaned_data["name"], options, append)
            return redirect("upload", pk)
    _hide_needless_fields(form, seen)
    context = {
        "upload": row,
        "form": form,
        "preview": seen,
        "asking": seen.unclear and "import" not in request.POST,
        "curated": curated,
        "shown": stamp(undone),
        "consequences": forgetting.CONSEQUENCES,
    }
    return render(request, "intake/preview.html", context | _controls(form, options, seen))


def _hide_needless_fields(form: ImportForm, seen: Preview) -> None:
    if seen.format != "locomo":
        del form.fields["adversarial"]
    if seen.format in ("", "native", "locomo"):
        del form.fields["subset"]
    if not (form.data.get("users") or (seen.unclear and seen.unclear.option == "users")):
        del form.fields["users"]
    if seen.format == stores.FORMAT:
        form.fields = {name: form.fields[name] for name in MAIN_FIELDS}


def _chosen(posted: QueryDict) -> Options:
    """Read the chosen columns, header rows and zones. A table whose header row changed loses its chosen columns."""

    def named(prefix: str) -> dict[str, str]:
        return {key.removeprefix(prefix): str(posted[key]) for key in posted if key.startswith(prefix)}

    headers = {table: number for table, number in named("header:").items() if number}
    moved = {table for table, number in named("shown-header:").items() if headers.get(table) != number}
    columns = named("column:")
    for table in named("use:"):
        columns = _with_choices(columns, table, posted.getlist(f"use:{table}"))
    return Options(
        columns={key: header for key, header in columns.items() if key.rpartition(":")[0] not in moved},
        header_rows=header_rows_of(f"{table}:{number}" for table, number in headers.items()),
        zones={name: offset for name, offset in named("zone:").items() if offset.strip()},
    )


def _with_choices(columns: dict[str, str], table: str, choices: list[str]) -> dict[str, str]:
    """Apply the choices above a table's columns. Each is FIELD:HEADER, :HEADER to leave one out, or "" to keep it."""
    fields = {header: field for field, _, header in (choice.partition(":") for choice in choices if choice)}
    freed = {key: "" for key, header in columns.items() if key.rpartition(":")[0] == table and header in fields}
    return columns | freed | {f"{table}:{field}": header for header, field in fields.items() if field}


def _controls(form: ImportForm, options: Options, seen: Preview) -> dict[str, object]:
    """Return the form's fields in groups. The one that settles the problem stands beside it."""
    option, names = (seen.unclear.option, seen.unclear.names) if seen.unclear else ("", ())
    zones = dict.fromkeys(names if option == "zone" else (), "") | dict(options.zones)
    headers = dict.fromkeys(names if option == "header_row" else (), 0) | dict(options.header_rows)
    previewed = {table.name for table in seen.tables}
    others = [field for field in form if field.name not in (*MAIN_FIELDS, option)]
    return {
        "zones": zones.items(),
        "headers": [(table, number) for table, number in headers.items() if table not in previewed],
        "settling_field": form[option] if option in form.fields else None,
        "about_columns": option == "column" and bool(seen.tables),
        "main_fields": [form[name] for name in MAIN_FIELDS if name != option],
        "other_fields": others,
        "others_set": any(field.data or field.errors for field in others),
    }


@require_GET
def template(request: HttpRequest) -> HttpResponse:
    return csv_download(TEMPLATE, "mstar-template.csv")


@require_http_methods(["GET", "POST"])
def benchmarks(request: HttpRequest) -> HttpResponse:
    team, key = access.current_team(request, access.role_for(request)), request.POST.get("benchmark", "")
    if request.method == "GET":
        return render(request, "intake/catalogue.html", {"benchmarks": catalogue.BENCHMARKS})
    if key == SAMPLE:
        return redirect(datasets.find_stored(team, SAMPLE))
    options = Options(subset=request.POST.get("subset", "")[:60], adversarial="adversarial" in request.POST)
    return redirect("upload", uploads.fetch(team, access.person(request), key, options).pk)


urlpatterns = [
    path("uploads/", upload, name="new-upload"),
    path("uploads/<int:pk>/", detail, name="upload"),
    path("datasets/template.csv", template, name="dataset-template"),
    path("datasets/catalogue/", benchmarks, name="catalogue"),
]
