from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path, reverse
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_GET, require_http_methods, require_POST

from baselines import probing, references, scopes, services
from programs.models import MemoryService
from teams import access
from teams.models import Role
from teams.pages import refusals_on, refusals_shown


class TokenForm(forms.Form):
    token = forms.CharField(
        required=False,
        max_length=10_000,
        widget=forms.PasswordInput({"autocomplete": "off"}, render_value=True),  # a refused form keeps what was typed
        help_text="Sent as a bearer token, if the service needs one. Encrypted, and never shown again.",
    )


class ServiceForm(TokenForm):
    name = forms.CharField(
        max_length=60,
        help_text="For verdicts and commands, such as production. Use lower-case letters, digits, - and _.",
    )
    address = forms.CharField(max_length=500, help_text="Such as https://memory.example.com.")
    field_order = ["name", "address"]


@never_cache  # a refused form holds the typed token
@require_http_methods(["GET", "POST"])
def new(request: HttpRequest) -> HttpResponse:
    team, form = access.current_team(request, Role.ADMIN), ServiceForm(request.POST or None)
    if form.is_valid():
        with refusals_on(form):
            return redirect(services.add(team, **form.cleaned_data, by=access.person(request)))
    return render(request, "baselines/new_memory_service.html", {"form": form})


@require_GET
def detail(request: HttpRequest, pk: int) -> HttpResponse:
    service = _service(request, pk)
    context = {"service": service, "form": TokenForm(), "left": scopes.left_over().filter(program__service=service)}
    return render(request, "baselines/memory_service.html", context)


@require_POST
def test(request: HttpRequest, pk: int) -> HttpResponse:
    findings = probing.test(references.of_service(_service(request, pk)))
    return render(request, "providers/_findings.html", {"findings": findings})


@require_POST
def token(request: HttpRequest, pk: int) -> HttpResponse:
    service, form = _service(request, pk), TokenForm(request.POST)
    if "erase" in request.POST:
        services.erase_token(service, access.person(request))
        messages.success(request, "It now has no token.")
    elif form.is_valid():
        with refusals_shown(request):
            services.set_token(service, form.cleaned_data["token"], access.person(request))
            messages.success(request, "The token is saved.")
    for errors in form.errors.values():
        messages.error(request, f"Token: {errors[0]}")
    return redirect(service)


@require_POST
def remove(request: HttpRequest, pk: int) -> HttpResponse:
    service = _service(request, pk)
    with refusals_shown(request):
        scopes.sweep(scopes.left_over().filter(program__service=service))
        left = services.remove(service, access.person(request))
        messages.success(request, f"{service} is removed, with its token. Its scores stay.")
        if left:
            advice = "They may hold your data, so delete them there yourself. The audit trail keeps their names."
            messages.warning(request, f"Mstar could not delete these scopes: {', '.join(left)}. {advice}")
        return redirect(reverse("connections", query={"team": service.team_id}))
    return redirect(service)


def _service(request: HttpRequest, pk: int) -> MemoryService:
    return access.find(request, MemoryService.objects.filter(removed=False), Role.ADMIN, pk=pk)


urlpatterns = [
    path("connections/memories/new/", new, name="new-memory-service"),
    path("connections/memories/<int:pk>/", detail, name="memory-service"),
    path("connections/memories/<int:pk>/test/", test, name="test-memory-service"),
    path("connections/memories/<int:pk>/token/", token, name="memory-service-token"),
    path("connections/memories/<int:pk>/remove/", remove, name="remove-memory-service"),
]
