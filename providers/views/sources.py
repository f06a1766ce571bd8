from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path, reverse
from django.views.decorators.http import require_GET, require_http_methods, require_POST

from providers import sources
from providers.models import Source
from teams import access
from teams.models import Role
from teams.pages import refusals_on


class SourceForm(forms.Form):
    name = forms.CharField(max_length=60, help_text="What programs call it, such as handbook.")
    address = forms.CharField(
        widget=forms.TextInput({"autocomplete": "off"}),
        help_text="It may hold a key, so it is encrypted, and only its host is shown again.",
    )


@require_http_methods(["GET", "POST"])
def new(request: HttpRequest) -> HttpResponse:
    team, form = access.current_team(request, Role.ADMIN), SourceForm(request.POST or None)
    if form.is_valid():
        with refusals_on(form):
            return redirect(sources.add(team, **form.cleaned_data, by=access.person(request)))
    return render(request, "providers/new_source.html", {"form": form, "warning": sources.WARNING})


@require_GET
def detail(request: HttpRequest, pk: int) -> HttpResponse:
    return render(request, "providers/source.html", {"source": _source(request, pk)})


@require_POST
def test(request: HttpRequest, pk: int) -> HttpResponse:
    finding = sources.test(_source(request, pk), request.POST.get("query", ""))
    return render(request, "providers/_findings.html", {"findings": [finding]})


@require_POST
def remove(request: HttpRequest, pk: int) -> HttpResponse:
    source = _source(request, pk)
    sources.remove(source, access.person(request))
    messages.success(request, f"{source} is removed, with its address. The scores that used it stay.")
    return redirect(reverse("connections", query={"team": source.team_id}))


def _source(request: HttpRequest, pk: int) -> Source:
    return access.find(request, Source.objects.filter(removed=False), Role.ADMIN, pk=pk)


urlpatterns = [
    path("connections/sources/new/", new, name="new-source"),
    path("connections/sources/<int:pk>/", detail, name="source"),
    path("connections/sources/<int:pk>/test/", test, name="test-source"),
    path("connections/sources/<int:pk>/remove/", remove, name="remove-source"),
]
