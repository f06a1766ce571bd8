from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path
from django.views.decorators.http import require_http_methods

from benchmarks.data import drafting
from benchmarks.models import Dataset, Drafting
from providers.views.forms import CapsForm, CastForm
from teams import access
from teams.models import Role, Team
from teams.pages import numbers, refusals_on, refusals_shown
from workers import jobs


class DraftForm(CastForm, CapsForm):
    judge = embedder = None  # type: ignore[assignment]
    count = forms.IntegerField(
        label="Episodes to draft from",
        initial=100,
        min_value=1,
        max_value=900,
        help_text="One call, and at most one case, for each.",
    )
    field_order = ["agent", "count"]

    def __init__(self, team: Team, *args: Any) -> None:
        super().__init__(team, *args)
        self.offer("agent", [])
        self.fields["agent"].label, self.fields["agent"].required = "Model", True


@require_http_methods(["GET", "POST"])
def new(request: HttpRequest, pk: int) -> HttpResponse:
    dataset = access.find(request, Dataset.objects.all(), Role.MEMBER, pk=pk)
    form, price = DraftForm(dataset.team, request.POST or None), None
    if form.is_valid():
        model, count = form.cast().agent, form.cleaned_data["count"]
        price = drafting.price(dataset, model, count)
        if "start" in request.POST:
            with refusals_on(form):
                return redirect("drafting", drafting.start(dataset, model, count, form.caps()).pk)
    context = {
        "dataset": dataset,
        "form": form,
        "price": price,
        "open": Drafting.objects.filter(dataset__in=dataset.versions),
    }
    return render(request, "benchmarks/draft_form.html", context)


@require_http_methods(["GET", "POST"])
def detail(request: HttpRequest, pk: int) -> HttpResponse:
    row = access.find(request, Drafting.objects.all(), Role.MEMBER, pk=pk)
    if "discard" in request.POST:
        row.account.lane.delete()
        return redirect(row.dataset)
    if "resume" in request.POST:
        jobs.resume(row.account.lane)
    elif request.method == "POST":
        with refusals_shown(request):
            dataset = drafting.accept(row, numbers(request.POST.getlist("draft")), access.person(request))
            messages.success(request, f"The cases are in {dataset}, labelled model-written.")
            return redirect(dataset)
    return render(request, "benchmarks/drafts.html", {"drafting": row})


urlpatterns = [
    path("datasets/<int:pk>/draft/", new, name="draft-cases"),
    path("draftings/<int:pk>/", detail, name="drafting"),
]
