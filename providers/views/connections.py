from dataclasses import replace

from django.conf import settings
from django.contrib import messages
from django.db import transaction
from django.forms import BaseForm, model_to_dict
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path, reverse
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_GET, require_http_methods, require_POST

from mstar_runtime.chat import Usage
from mstar_runtime.errors import Unavailable
from providers import connections, probing, sources
from providers.billing.ledger import this_month
from providers.billing.prices import price_of
from providers.choices import PACING
from providers.models import Connection, ModelChoice, Pace, Price
from providers.presets import PRESETS
from providers.views.forms import PRICES, ChangePaceForm, ChangePriceForm, ConnectionForm, OfferModelForm
from teams import access
from teams.models import Role
from teams.pages import refusals_on, refusals_shown
from teams.stale_forms import require_unchanged, stamp


@require_GET
def index(request: HttpRequest) -> HttpResponse:
    team = access.current_team(request)
    models = list(connections.offered(team))
    rows = [
        (each, [(model, *_prices_a_million(model)) for model in models if model.connection_id == each.pk])
        for each in Connection.objects.filter(team=team).order_by("pk")
    ]
    services = team.memory_services.filter(removed=False).order_by("pk")
    context = {
        "rows": rows,
        "models": models,
        "month": this_month(team.pk),
        "presets": PRESETS,
        "memory_services": services,
        "sources": sources.offered(team),
    }
    return render(request, "providers/index.html", context)


@never_cache  # a refused form holds the typed key
@require_http_methods(["GET", "POST"])
def new(request: HttpRequest) -> HttpResponse:
    provider = request.GET.get("preset", "") if request.GET.get("preset") in PRESETS else "other"
    preset = PRESETS[provider]
    preset = replace(preset, base_url=preset.base_url.replace("//localhost:", f"//{settings.MSTAR_LOCAL_HOST}:"))
    fields = {"name": preset.title, "base_url": preset.base_url, "azure_api_version": preset.azure_api_version}
    return _edit(request, Connection(team=access.current_team(request, Role.ADMIN), provider=provider, **fields))


@never_cache  # a refused form holds the typed key
@require_http_methods(["GET", "POST"])
def edit(request: HttpRequest, pk: int) -> HttpResponse:
    return _edit(request, _connection(request, pk))


@require_http_methods(["GET", "POST"])
def detail(request: HttpRequest, pk: int) -> HttpResponse:
    connection, form = _connection(request, pk), OfferModelForm(request.POST or None)
    if form.is_valid():
        with refusals_on(form), transaction.atomic():
            amounts = {name: form.cleaned_data[name] for name in PRICES}
            if amounts["input"] is not None or form.options().keys() & PACING:
                problem = "Someone changed a price or a pace while your page was open. Check above, and try again."
                require_unchanged(request, _prices_and_paces(_locked(connection.pk)), problem)
            connections.offer(connection, form.cleaned_data["name"], form.options(), amounts, access.person(request))
            return redirect("connection", pk)
    models = connections.offered(connection.team).filter(connection=connection)
    priced = [(model, *_prices_a_million(model), _price_form(model)) for model in models]
    context = {
        "connection": connection,
        "form": form,
        "models": priced,
        "shown": stamp(_prices_and_paces(connection)),
        "in_use": connections.in_use(connection),
        "under_way": connections.work_under_way(connection),
    }
    return render(request, "providers/connection.html", context)


@require_GET
def listing(request: HttpRequest, pk: int) -> HttpResponse:
    try:
        context: dict[str, object] = {"names": probing.models_of(_connection(request, pk))}
    except Unavailable as error:
        context = {"problem": str(error)}
    return render(request, "providers/_listing.html", context)


@require_POST
def delete(request: HttpRequest, pk: int) -> HttpResponse:
    connection = _connection(request, pk)
    messages.success(request, connections.delete(connection, access.person(request)))
    return redirect(reverse("connections", query={"team": connection.team_id}))


@require_POST
def test(request: HttpRequest, pk: int) -> HttpResponse:
    return render(request, "providers/_findings.html", {"findings": _findings(_choice(request, pk))})


@require_POST
def test_unoffered(request: HttpRequest, pk: int) -> HttpResponse:
    """Test the model that the offer form describes, without saving it."""
    connection, form = _connection(request, pk), OfferModelForm(request.POST)
    if form.is_valid():
        name = form.cleaned_data["name"]
        connections.note_known_quirks(connection, name)
        findings = _findings(
            ModelChoice(team=connection.team, connection=connection, name=name, options=form.options())
        )
    else:
        findings = [probing.Probe(str(form[key].label), False, str(errors[0])) for key, errors in form.errors.items()]
    return render(request, "providers/_findings.html", {"findings": findings})


@require_POST
def price(request: HttpRequest, pk: int) -> HttpResponse:
    choice, form = _choice(request, pk), ChangePriceForm(request.POST)
    if form.is_valid():
        with refusals_shown(request), transaction.atomic():
            _locked(choice.connection_id)
            connections.set_price(choice, form.merged(_own_price(choice)), access.person(request))
            messages.success(request, f"The price of {choice} is saved. Calls already made keep their cost.")
    _show_errors(request, form)
    return redirect("connection", choice.connection_id)


@require_POST
def pace(request: HttpRequest, pk: int) -> HttpResponse:
    choice, form = _choice(request, pk), ChangePaceForm(request.POST)
    if form.is_valid():
        with refusals_shown(request), transaction.atomic():
            _locked(choice.connection_id)
            now = model_to_dict(choice.pace or Pace(), PACING)
            connections.set_pace(choice, **form.merged(now), by=access.person(request))
            messages.success(request, f"The pace of {choice} is saved. Runs under way follow it too.")
    _show_errors(request, form)
    return redirect("connection", choice.connection_id)


@require_POST
def withdraw(request: HttpRequest, pk: int) -> HttpResponse:
    choice = _choice(request, pk)
    ModelChoice.objects.filter(pk=pk).update(offered=False)
    messages.success(request, f"{choice} is no longer offered. Work that has chosen it goes on with it.")
    return redirect("connection", choice.connection_id)


def _findings(choice: ModelChoice) -> list[probing.Probe]:
    try:
        return probing.test(choice)
    except Unavailable as error:
        return [probing.Probe("Key", False, str(error))]


def _show_errors(request: HttpRequest, form: BaseForm) -> None:
    for name, errors in form.errors.items():
        messages.error(request, f"{form[name].label}: {errors[0]}")


def _own_price(model: ModelChoice) -> dict[str, float | None]:
    own = Price.objects.filter(connection=model.connection_id, model=model.name).first()
    return model_to_dict(own or Price(), PRICES)


def _price_form(model: ModelChoice) -> ChangePriceForm:
    return ChangePriceForm(initial=_own_price(model), auto_id=f"model{model.pk}_%s")


def _connection(request: HttpRequest, pk: int) -> Connection:
    return access.find(request, Connection.objects.all(), Role.ADMIN, pk=pk)


def _choice(request: HttpRequest, pk: int) -> ModelChoice:
    return access.find(request, ModelChoice.objects.exclude(connection=None), Role.ADMIN, pk=pk)


def _locked(pk: int | None) -> Connection:
    return get_object_or_404(Connection.objects.select_for_update(no_key=True), pk=pk)


def _prices_a_million(model: ModelChoice) -> list[float | None]:
    """Return the prices of input and of output, for a million tokens sent a thousand at a time."""
    costs = map(price_of(model), (Usage(1_000), Usage(0, 1_000)))
    return [None if cost is None else cost * 1_000 for cost in costs]


def _prices_and_paces(connection: Connection) -> list[object]:
    prices = connection.prices.order_by("pk").values_list("model", "input", "cached_input", "output")
    return [*prices, *Pace.objects.filter(connection=connection).order_by("pk").values_list("model", *PACING)]


def _merged(form: ConnectionForm, connection: Connection) -> Connection:
    """Apply the form to the connection. A key typed for the address that the page showed must not go to another."""
    if (form.cleaned_data["key"] or form.cleaned_data["keyless"]) and form.outdated("base_url", connection.base_url):
        form.fields["key"].widget.render_value = False  # the form comes back with the other address
        raise form.conflict({"base_url": connection.base_url})
    for name, value in form.merged(vars(connection)).items():
        setattr(connection, name, value)
    return connection


def _edit(request: HttpRequest, connection: Connection) -> HttpResponse:
    form = ConnectionForm(request.POST or None, instance=connection)
    if form.is_valid():
        with refusals_on(form), transaction.atomic():
            if connection.pk:
                connection = _merged(form, _locked(connection.pk))
            key, keyless = form.cleaned_data["key"], form.cleaned_data["keyless"]
            connections.save(connection, key, access.person(request), keyless=keyless)
            return redirect("connection", connection.pk)
    context = {"form": form, "connection": connection, "preset": PRESETS.get(connection.provider)}
    return render(request, "providers/edit.html", context)


urlpatterns = [
    path("connections/", index, name="connections"),
    path("connections/new/", new, name="new-connection"),
    path("connections/<int:pk>/", detail, name="connection"),
    path("connections/<int:pk>/edit/", edit, name="edit-connection"),
    path("connections/<int:pk>/models/", listing, name="connection-models"),
    path("connections/<int:pk>/delete/", delete, name="delete-connection"),
    path("connections/<int:pk>/test/", test_unoffered, name="test-connection"),
    path("connections/models/<int:pk>/price/", price, name="price-model"),
    path("connections/models/<int:pk>/test/", test, name="test-model"),
    path("connections/models/<int:pk>/pace/", pace, name="pace-model"),
    path("connections/models/<int:pk>/withdraw/", withdraw, name="withdraw-model"),
]
