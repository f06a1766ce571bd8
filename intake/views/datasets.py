from django import forms
from django.contrib import messages
from django.db.models import Count, Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path, reverse
from django.views.decorators.http import require_GET, require_http_methods, require_POST

from benchmarks.data import curation, datasets, exposure, health
from benchmarks.models import Case, Dataset, Drafting, Episode, Opening, Upload
from evolution.library import again
from formats.records import CaseRecord
from intake import changes, versions
from teams import access, audit
from teams.errors import Refused
from teams.models import Role
from teams.pages import page_of, refusals_on
from teams.stale_forms import require_unchanged, stamp


class CaseForm(forms.Form):
    scope = forms.CharField(max_length=200)
    category = forms.CharField(required=False, max_length=200)
    question = forms.CharField(widget=forms.Textarea({"rows": 2}))
    answer = forms.CharField(label="Expected answer", required=False, widget=forms.Textarea({"rows": 2}))
    also_accepted = forms.CharField(
        required=False, widget=forms.Textarea({"rows": 2}), help_text="Other right answers, one a line."
    )
    rubric = forms.CharField(
        required=False,
        widget=forms.Textarea({"rows": 2}),
        help_text="One criterion a line. Start a line with [3] or [-2] to weight it.",
    )
    evidence = forms.CharField(
        required=False,
        widget=forms.Textarea({"rows": 2}),
        help_text="Ids of the episodes that hold the answer, one a line.",
    )


@require_GET
def index(request: HttpRequest) -> HttpResponse:
    team = access.current_team(request)
    unfinished = Upload.objects.filter(team=team, dataset=None).order_by("-pk")[:10]
    return render(request, "intake/index.html", {"datasets": datasets.latest(team), "uploads": unfinished})


@require_GET
def detail(request: HttpRequest, pk: int) -> HttpResponse:
    dataset = access.find(request, Dataset.objects.all(), pk=pk)
    tab, words, scope = request.GET.get("tab", ""), request.GET.get("q", ""), request.GET.get("scope", "")
    where = Q(scope__name=scope) if scope else Q()
    history = list(dataset.versions.select_related("author"))
    context: dict[str, object] = {"dataset": dataset, "tab": tab, "versions": history, "newest": history[-1]}
    if tab == "episodes":
        episodes = Episode.objects.filter(
            where, Q(text__icontains=words) | Q(key=words), scope__in=dataset.scopes.all()
        )
        context["page"] = page_of(request, episodes.select_related("scope").order_by("scope", "position"), 20)
    elif tab == "cases":
        cases = dataset.cases.filter(where, Q(question__icontains=words) | Q(answer__icontains=words), sealed=False)
        cases = cases.defer("extra") if dataset.environment else cases  # a game's is large
        context["page"] = page_of(request, cases.select_related("scope").order_by("pk"))
    elif tab == "changes":
        previous = dataset.versions.filter(version__lt=dataset.version).last()
        context |= {
            "previous": previous,
            "shown": stamp(history[-1].pk),
            "changes": changes.between(previous, dataset),
            "reason_to_keep": versions.reason_to_keep(dataset),
        }
    else:
        counts = dataset.cases.values("category").annotate(all=Count("pk"), closed=Count("pk", filter=Q(sealed=True)))
        openings = Opening.objects.filter(dataset__in=dataset.versions).select_related("by").order_by("-pk")
        context |= {
            "findings": health.findings(dataset),
            "categories": counts.order_by("-all")[:30],
            "openings": openings,
            "again": again.for_dataset(dataset),
            "uses": exposure.uses(dataset),
            "draftings": Drafting.objects.filter(dataset__in=history),
            "runs": versions.runs_on(history),
            "shown": stamp(_deleted_with(history[-1])),
        }
    return render(request, "intake/dataset.html", context)


@require_POST
def delete(request: HttpRequest, pk: int) -> HttpResponse:
    dataset = access.find(request, Dataset.objects.all(), Role.ADMIN, pk=pk)
    if request.POST.get("name") != dataset.name:
        raise Refused(f"Type the dataset's name, {dataset.name}, to delete it.")
    problem = "Someone made a version or a run while your page was open. Nothing is deleted."
    datasets.delete(dataset, lambda newest: require_unchanged(request, _deleted_with(newest), problem))
    audit.record(dataset.team, access.person(request), f"deleted the dataset {dataset.name}")
    messages.success(request, f"{dataset.name} is deleted, with its runs, drafts, traces and stored replies.")
    return redirect(reverse("datasets", query={"team": dataset.team_id}))


def _deleted_with(newest: Dataset) -> tuple[int, list[int]]:
    """Identify the versions and runs that the Delete card names."""
    return newest.pk, list(versions.runs_on(list(newest.versions)).values_list("pk", flat=True))


@require_POST
def restore_version(request: HttpRequest, pk: int) -> HttpResponse:
    version = access.find(request, Dataset.objects.all(), Role.MEMBER, pk=pk)
    newest = version.versions.latest("version")
    require_unchanged(request, newest.pk, f"Someone made {newest} while your page was open. Look at it first.")
    return _changed(request, versions.go_back(version, newest, access.person(request)))


@require_POST
def delete_version(request: HttpRequest, pk: int) -> HttpResponse:
    version = access.find(request, Dataset.objects.all(), Role.ADMIN, pk=pk)
    newest = version.versions.latest("version")
    versions.delete(version, access.person(request))
    messages.success(request, f"Version {version.version} of {version.name} is deleted.")
    return redirect(newest)


@require_http_methods(["GET", "POST"])
def add_case(request: HttpRequest, pk: int) -> HttpResponse:
    dataset = access.find(request, Dataset.objects.all(), Role.MEMBER, pk=pk)
    form = CaseForm(
        request.POST or None,
        initial={"scope": request.GET.get("scope") or dataset.scopes.first(), "evidence": request.GET.get("evidence")},
    )
    if form.is_valid():
        with refusals_on(form):
            return _saved(request, curation.add(dataset, [_written(request, dataset, form)], access.person(request)))
    return render(request, "intake/case_form.html", {"dataset": dataset, "form": form})


@require_http_methods(["GET", "POST"])
def change_case(request: HttpRequest, pk: int, case_pk: int) -> HttpResponse:
    dataset = access.find(request, Dataset.objects.all(), Role.MEMBER, pk=pk)
    case = get_object_or_404(Case, dataset=dataset, pk=case_pk, sealed=False)
    rubric = "\n".join(f"[{weight:g}] {' '.join(text.split())}" for text, weight in case.rubric)
    evidence = "\n".join(dict.fromkeys(span[0] for span in case.evidence))
    others = "\n".join(" ".join(answer.split()) for answer in case.also_accepted)
    shown = {"scope": case.scope.name, "rubric": rubric, "evidence": evidence, "also_accepted": others}
    form = CaseForm(request.POST or None, initial=vars(case) | shown)
    form.fields["scope"].disabled = True
    with refusals_on(form):
        if "exclude" in request.POST:
            return _changed(request, curation.change(case, None, access.person(request)))
        if form.is_valid():
            newest = dataset.versions.last()
            stored = curation.change(case, _written(request, dataset, form), access.person(request))
            if stored != newest:
                return _saved(request, stored)
            messages.success(request, "Nothing changed, so no version was made.")
            return redirect(stored)
    context = {
        "dataset": dataset,
        "form": form,
        "case": case,
        "outdated": curation.outdated(case),
        "successor": curation.successor(case),
    }
    return render(request, "intake/case_form.html", context)


def _written(request: HttpRequest, dataset: Dataset, form: CaseForm) -> CaseRecord:
    """Make a case from the form. Its scope and evidence must be in the version that it will change."""
    newest = dataset.versions.latest("version")
    return curation.written_case(newest, **form.cleaned_data, origin=f"written by {request.user}")


def _saved(request: HttpRequest, dataset: Dataset) -> HttpResponse:
    if sealed := curation.newly_sealed(dataset):
        messages.info(request, sealed)
    return _changed(request, dataset)


def _changed(request: HttpRequest, dataset: Dataset) -> HttpResponse:
    messages.success(request, f"This is now {dataset}. Earlier runs keep the version that they began with.")
    return redirect(dataset)


urlpatterns = [
    path("datasets/", index, name="datasets"),
    path("datasets/<int:pk>/", detail, name="dataset"),
    path("datasets/<int:pk>/delete/", delete, name="delete-dataset"),
    path("datasets/<int:pk>/restore/", restore_version, name="restore-version"),
    path("datasets/<int:pk>/delete-version/", delete_version, name="delete-version"),
    path("datasets/<int:pk>/cases/new/", add_case, name="add-case"),
    path("datasets/<int:pk>/cases/<int:case_pk>/", change_case, name="change-case"),
]
