from typing import Any

from django import forms
from django.contrib import messages
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path
from django.views.decorators.http import require_http_methods

from benchmarks.data import drafting
from benchmarks.models import Dataset, Drafting
from providers.views.forms import CapsForm, CastForm, ChangeCapsForm
from teams import access
from teams.models import Role, Team
from teams.pages import number, numbers, refusals_on, refusals_shown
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
    form, price, priced = DraftForm(dataset.team, request.POST or None), None, ""
    if form.is_valid():
        model, count = form.cast().agent, form.cleaned_data["count"]
        price, priced = drafting.price(dataset, model, count), f"{model.pk} {count}"
        if request.POST.get("start") in ("", priced):
            with refusals_on(form):
                return redirect("drafting", drafting.start(dataset, model, count, form.caps()).pk)
        elif "start" in request.POST:
            form.add_error(None, "You changed the model or the number of episodes, so check the new price first.")
    context = {
        "dataset": dataset,
        "form": form,
        "price": price,
        "priced": priced,
        "draftings": Drafting.objects.filter(dataset__in=dataset.versions),
    }
    return render(request, "benchmarks/draft_form.html", context)


@require_http_methods(["GET", "POST"])
def detail(request: HttpRequest, pk: int) -> HttpResponse:
    row = access.find(request, Drafting.objects.all(), Role.MEMBER, pk=pk)
    form = ChangeCapsForm(request.POST if "cap" in request.POST else None, initial=_caps_of(row))
    if "discard" in request.POST:
        row.account.lane.delete()
        messages.success(request, f"The drafts are discarded{'' if row.finished else ', and the drafting has ended'}.")
        return redirect(row.dataset)
    if "resume" in request.POST:
        jobs.resume(row.account.lane)
        return redirect("drafting", pk)
    if form.is_valid():
        with refusals_on(form), transaction.atomic():
            drafting.lock(row)
            drafting.resume(row, form.merged_caps(_caps_of(row)))
            return redirect("drafting", pk)
    elif request.method == "POST" and not form.is_bound:
        with refusals_shown(request):
            return _accept(request, row)
        return redirect("drafting", pk)
    return render(request, "benchmarks/drafts.html", {"drafting": row, "form": form})


def _caps_of(row: Drafting) -> dict[str, float | None]:
    return {"max_cost": row.account.max_cost, "max_calls": row.account.max_calls}


def _accept(request: HttpRequest, row: Drafting) -> HttpResponse:
    chosen = numbers(request.POST.getlist("draft"))
    shown = number(request.POST["shown"]) if "shown" in request.POST else None
    dropped = drafting.unusable(row, chosen)
    dataset = drafting.accept(row, chosen, access.person(request), shown)
    messages.success(request, f"{dataset.note} to make {dataset}, labelled model-written.")
    if dropped:
        messages.warning(
            request, "\n".join([f"Left out, of those that you ticked: {len(dropped)}.", *dropped.values()])
        )
    if row.finished and not row.waiting:
        return redirect(dataset)
    messages.info(
        request,
        "More drafts came meanwhile." if row.finished else "The drafting has not ended. More drafts will show here.",
    )
    return redirect("drafting", row.pk)


urlpatterns = [
    path("datasets/<int:pk>/draft/", new, name="draft-cases"),
    path("draftings/<int:pk>/", detail, name="drafting"),
]
