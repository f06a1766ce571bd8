from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path
from django.views.decorators.http import require_GET, require_http_methods, require_POST

from mstar_runtime.chat import Usage
from mstar_runtime.errors import Unavailable
from providers import connections, probing
from providers.billing.prices import price_of
from providers.models import Connection, ModelChoice
from providers.presets import PRESETS
from providers.views.forms import ConnectionForm, ModelForm, PaceForm
from teams import access
from teams.models import Role
from teams.pages import refusals_on


@require_GET
def index(request: HttpRequest) -> HttpResponse:
    team = access.current_team(request)
    models = list(connections.offered(team))
    rows = [
        (each, [m for m in models if m.connection_id == each.pk])
        for each in Connection.objects.filter(team=team).order_by("pk")
    ]
    return render(request, "providers/index.html", {"rows": rows, "presets": PRESETS})


@require_http_methods(["GET", "POST"])
def new(request: HttpRequest) -> HttpResponse:
    provider = request.GET.get("preset", "") if request.GET.get("preset") in PRESETS else "other"
    preset = PRESETS[provider]
    fields = {"name": preset.title, "base_url": preset.base_url, "azure_api_version": preset.azure_api_version}
    return _edit(request, Connection(team=access.current_team(request, Role.ADMIN), provider=provider, **fields))


@require_http_methods(["GET", "POST"])
def edit(request: HttpRequest, pk: int) -> HttpResponse:
    return _edit(request, _connection(request, pk))


@require_http_methods(["GET", "POST"])
def detail(request: HttpRequest, pk: int) -> HttpResponse:
    connection, form = _connection(request, pk), ModelForm(request.POST or None)
    if form.is_valid():
        with refusals_on(form):
            price = {name: form.cleaned_data[name] for name in ("input", "cached_input", "output")}
            connections.offer(connection, form.cleaned_data["name"], form.options(), price, access.person(request))
            return redirect("connection", pk)
    models = connections.offered(connection.team).filter(connection=connection)
    priced = [
        (m, *(None if (c := price_of(m)(usage)) is None else c * 1_000 for usage in (Usage(1_000), Usage(0, 1_000))))
        for m in models
    ]
    return render(request, "providers/connection.html", {"connection": connection, "form": form, "models": priced})


@require_GET
def listing(request: HttpRequest, pk: int) -> HttpResponse:
    try:
        context: dict[str, object] = {"names": probing.models_of(_connection(request, pk))}
    except Unavailable as error:
        context = {"problem": str(error)}
    return render(request, "providers/_listing.html", context)


@require_POST
def delete(request: HttpRequest, pk: int) -> HttpResponse:
    messages.success(request, connections.delete(_connection(request, pk), access.person(request)))
    return redirect("connections")


@require_POST
def test(request: HttpRequest, pk: int) -> HttpResponse:
    try:
        findings = probing.test(_choice(request, pk))
    except Unavailable as error:
        findings = [probing.Probe("Key", False, str(error))]
    return render(request, "providers/_findings.html", {"findings": findings})


@require_POST
def pace(request: HttpRequest, pk: int) -> HttpResponse:
    choice, form = _choice(request, pk), PaceForm(request.POST)
    if form.is_valid():
        connections.set_pace(choice, **form.cleaned_data, by=access.person(request))
        messages.success(request, f"The pace of {choice} is saved. Runs under way follow it too.")
    for name, errors in form.errors.items():
        messages.error(request, f"{form[name].label}: {errors[0]}")
    return redirect("connection", choice.connection_id)


@require_POST
def withdraw(request: HttpRequest, pk: int) -> HttpResponse:
    choice = _choice(request, pk)
    ModelChoice.objects.filter(pk=pk).update(offered=False)
    return redirect("connection", choice.connection_id)


def _connection(request: HttpRequest, pk: int) -> Connection:
    return access.find(request, Connection.objects.all(), Role.ADMIN, pk=pk)


def _choice(request: HttpRequest, pk: int) -> ModelChoice:
    return access.find(request, ModelChoice.objects.exclude(connection=None), Role.ADMIN, pk=pk)


def _edit(request: HttpRequest, connection: Connection) -> HttpResponse:
    form = ConnectionForm(request.POST or None, instance=connection)
    if form.is_valid():
        with refusals_on(form):
            connections.save(
                connection, form.cleaned_data["key"], access.person(request), keyless=form.cleaned_data["keyless"]
            )
            return redirect("connection", connection.pk)
    return render(
        request,
        "providers/edit.html",
        {"form": form, "connection": connection, "preset": PRESETS.get(connection.provider)},
    )


urlpatterns = [
    path("connections/", index, name="connections"),
    path("connections/new/", new, name="new-connection"),
    path("connections/<int:pk>/", detail, name="connection"),
    path("connections/<int:pk>/edit/", edit, name="edit-connection"),
    path("connections/<int:pk>/models/", listing, name="connection-models"),
    path("connections/<int:pk>/delete/", delete, name="delete-connection"),
    path("connections/models/<int:pk>/test/", test, name="test-model"),
    path("connections/models/<int:pk>/pace/", pace, name="pace-model"),
    path("connections/models/<int:pk>/withdraw/", withdraw, name="withdraw-model"),
]
