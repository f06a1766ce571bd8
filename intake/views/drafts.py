from typing import Any

from django import forms
from django.contrib import messages
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path, reverse
from django.views.decorators.http import require_http_methods

from benchmarks.data import curation
from benchmarks.models import Dataset, Drafting
from intake import drafting
from intake.drafting.kinds import KINDS, NEEDS, in_words
from intake.drafting.reviewing import check_waiting
from intake.drafting.running import DEFAULT_CASES, MOST_CASES
from mstar_runtime.text import clean_lines, shorten
from providers.views.forms import CapsForm, CastForm, ChangeCapsForm
from teams import access
from teams.models import Role, Team
from teams.pages import number, numbers, refusals_on, refusals_shown
from teams.stale_forms import MergingForm
from workers import jobs

ANSWERS_A_PAGE = 200  # Django refuses a form with over 1,000 fields


class DraftForm(CastForm, CapsForm):
    judge = embedder = None  # type: ignore[assignment]
    count = forms.IntegerField(label="Cases to draft", initial=DEFAULT_CASES, min_value=1, max_value=MOST_CASES)
    kinds = forms.MultipleChoiceField(
        label="Kinds of question",
        choices=[(name, kind.label) for name, kind in KINDS.items()],
        initial=list(KINDS),
        required=False,
        widget=forms.CheckboxSelectMultiple,
        help_text=f"With none ticked, it drafts them all. {NEEDS}",
    )
    field_order = ["agent", "count", "kinds"]

    def __init__(self, team: Team, *args: Any) -> None:
        super().__init__(team, *args)
        self.offer("agent", [])
        self.fields["agent"].label, self.fields["agent"].required = "Model", True
        self.fields["agent"].help_text = "It writes the questions, and checks them."


class _LinesField(forms.CharField):
    """Text with plain line ends. Browsers send CR LF, which would make an untouched text look changed."""

    def to_python(self, value: Any) -> str:
        return clean_lines(super().to_python(value) or "")


class EditForm(MergingForm, forms.Form):
    merged_fields = ("question", "answer")
    question = _LinesField(widget=forms.Textarea({"rows": 3}))
    answer = _LinesField(label="Right answer", required=False, widget=forms.Textarea({"rows": 2}))


@require_http_methods(["GET", "POST"])
def new(request: HttpRequest, pk: int) -> HttpResponse:
    dataset = access.find(request, Dataset.objects.all(), Role.MEMBER, pk=pk)
    form, price, priced = DraftForm(dataset.team, request.POST or None), None, ""
    if form.is_valid():
        model, count, kinds = form.cast().agent, form.cleaned_data["count"], form.cleaned_data["kinds"]
        price, priced = drafting.price(dataset, model, count, kinds), " ".join([f"{model.pk} {count}", *kinds])
        if request.POST.get("start") in ("", priced):
            with refusals_on(form):
                return redirect("drafting", drafting.start(dataset, model, count, form.caps(), kinds).pk)
        elif "start" in request.POST:
            form.add_error(None, "You changed the model, the number or the kinds, so check the new price first.")
    context = {
        "dataset": dataset,
        "form": form,
        "price": price,
        "priced": priced,
        "draftings": Drafting.objects.filter(dataset__in=dataset.versions),
    }
    return render(request, "intake/draft_form.html", context)


@require_http_methods(["GET", "POST"])
def detail(request: HttpRequest, pk: int) -> HttpResponse:
    row = access.find(request, Drafting.objects.all(), Role.MEMBER, pk=pk)
    if "edit" in request.GET:
        with refusals_shown(request):
            return _edit(request, row, number(request.GET["edit"]))
        return redirect("drafting", pk)
    form = ChangeCapsForm(request.POST if "cap" in request.POST else None, initial=_caps_of(row))
    if "discard" in request.POST:
        with refusals_shown(request):
            drafting.discard(row)
            ended = "" if row.finished else ", and the drafting has ended"
            messages.success(request, f"The drafts are discarded{ended}.")
        return redirect(row.dataset)
    if request.POST.keys() & {"open", "reject"}:
        with refusals_shown(request):
            return _open_or_reject(request, row)
        return redirect("drafting", pk)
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
    drafts = drafting.waiting(row)
    context = _about(row) | {"drafts": drafts}
    if not row.model:
        return render(request, "intake/questions.html", context | {"shown": list(drafts.items())[:ANSWERS_A_PAGE]})
    return render(request, "intake/drafts.html", context | {"form": form, "dropped": in_words(row.dropped)})


def _edit(request: HttpRequest, row: Drafting, which: int) -> HttpResponse:
    check_waiting(row, [which])
    draft = drafting.waiting(row)[which]
    if "reject" in request.POST:
        return _reject(request, row, which)
    form = EditForm(request.POST or None, initial=_words_of(row, which))
    if form.is_valid():
        with refusals_on(form), transaction.atomic():
            drafting.lock(row)
            drafting.edit(row, which, access.person(request), **form.merged(_words_of(row, which)))
            return redirect(f"{reverse('drafting', args=[row.pk])}#draft{which}")
    return render(request, "intake/draft_edit.html", _about(row) | {"draft": draft, "form": form})


def _open_or_reject(request: HttpRequest, row: Drafting) -> HttpResponse:
    """Act on one reported question, and keep the answers that were typed for the others."""
    _answered(request, row)
    if "reject" in request.POST:
        return _reject(request, row, number(request.POST["reject"]))
    return redirect(reverse("drafting", args=[row.pk], query={"edit": number(request.POST["open"])}))


def _reject(request: HttpRequest, row: Drafting, which: int) -> HttpResponse:
    drafting.reject(row, [which])
    messages.success(request, "The draft is rejected.")
    return redirect(row.dataset) if row.finished and not row.waiting else redirect("drafting", row.pk)


def _about(row: Drafting) -> dict[str, Any]:
    return {"drafting": row, "newest": row.dataset.versions.latest("version")}


def _words_of(row: Drafting, which: int) -> dict[str, str]:
    check_waiting(row, [which])
    case = drafting.waiting(row)[which].case
    return {"question": case.question.strip(), "answer": case.answer.strip()}


def _answered(request: HttpRequest, row: Drafting) -> list[int]:
    """Save the answers that were typed, so that they are kept even if accepting is refused. Return their numbers."""
    fields = {name.removeprefix("answer-"): request.POST[name] for name in request.POST if name.startswith("answer-")}
    typed = {number(which): str(text) for which, text in fields.items() if str(text).strip()}
    for which in typed.keys() & row.waiting.keys():
        drafting.edit(row, which, access.person(request), answer=typed[which])
    for which in sorted(typed.keys() - row.waiting.keys()):
        lost = f"Your answer “{shorten(typed[which], 200)}” was not kept"
        messages.warning(request, f"{lost}: someone has already answered or rejected that question.")
    return list(typed)


def _caps_of(row: Drafting) -> dict[str, float | None]:
    return {"max_cost": row.account.max_cost, "max_calls": row.account.max_calls}


def _accept(request: HttpRequest, row: Drafting) -> HttpResponse:
    chosen = numbers(request.POST.getlist("draft")) if row.model else _answered(request, row)
    shown = number(request.POST["shown"]) if "shown" in request.POST else None
    dropped = drafting.unusable(row, chosen)
    dataset = drafting.accept(row, chosen, access.person(request), shown)
    messages.success(request, f"{dataset.note} to make {dataset}{', labelled model-written' if row.model else ''}.")
    if sealed := curation.newly_sealed(dataset):
        messages.info(request, sealed)
    if dropped:
        messages.warning(request, "\n".join([f"Left out, of those that you chose: {len(dropped)}.", *dropped.values()]))
    if row.finished and not row.waiting:
        return redirect(dataset)
    if row.model:
        more = "More drafts came meanwhile."
        messages.info(request, more if row.finished else "The drafting has not ended. More drafts will show here.")
    return redirect("drafting", row.pk)


urlpatterns = [
    path("datasets/<int:pk>/draft/", new, name="draft-cases"),
    path("draftings/<int:pk>/", detail, name="drafting"),
]
