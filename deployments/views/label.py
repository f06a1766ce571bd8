"""The pages that move the production label: the cost and the verdict first, then versions, rollback and tokens."""

from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path, reverse
from django.utils import timezone
from django.views.decorators.http import require_GET, require_http_methods, require_POST

from benchmarks.data import datasets
from deployments import building, canaries, costs, deploying
from deployments.models import Deployment
from evolution.library.scores import measured
from evolution.search import verdicts
from mstar_runtime.errors import Unavailable
from programs.models import Version
from providers.billing.caps import Caps
from teams import access
from teams.errors import Refused
from teams.models import Role, User
from teams.pages import next_address, number, refusals_shown, show_once, shown_once
from teams.stale_forms import stamp


class CapsForm(forms.Form):
    max_cost = forms.FloatField(label="Stop the build at (US$)", required=False, min_value=0)
    max_calls = forms.IntegerField(label="Stop the build at (calls)", required=False, min_value=0)

    @property
    def caps(self) -> Caps:
        return Caps(self.cleaned_data["max_cost"], self.cleaned_data["max_calls"])


class DeployForm(CapsForm):
    fill = forms.ChoiceField(
        label="Fill it from a dataset",
        required=False,
        help_text="Its episodes go into the memory, and its cases do not. Unless another is linked, it then gets "
        "production's new episodes and feedback. From then on, viewers can read only the verdicts of its runs.",
    )
    store = forms.CharField(
        label="Adopt an existing store",
        required=False,
        widget=forms.PasswordInput({"autocomplete": "off"}, render_value=True),
        help_text="A served memory's file on this server, or a postgresql:// address. If empty, Mstar makes a store.",
    )

    def __init__(self, given: Any, version: Version, by: User, *, first: bool) -> None:
        super().__init__(given, label_suffix="")
        self._version, self._by = version, by
        names = [each.name for each in datasets.latest(version.team)]
        self.fields["fill"].choices = [("", "No dataset"), *zip(names, names, strict=True)]  # type: ignore[attr-defined]
        if not (first and deploying.may_name_a_store(by)):
            del self.fields["store"]

    def plan(self) -> deploying.Plan:
        if not self.is_bound:
            return deploying.Plan(self._version, self._by)
        given = self.cleaned_data
        fill = datasets.find_stored(self._version.team, given["fill"]) if given["fill"] else None
        return deploying.Plan(self._version, self._by, given.get("store", ""), fill, self.caps)


@require_http_methods(["GET", "POST"])
def deploy(request: HttpRequest, pk: int) -> HttpResponse:
    """Show what deploying a version would cost, and deploy it once the person has seen the cost of that very plan."""
    version = access.find(request, Version.objects.all(), Role.MEMBER, pk=pk)
    deployment = Deployment.objects.filter(entry=version.entry_id).first()
    form = DeployForm(request.POST or None, version, access.person(request), first=not deployment)
    context: dict[str, Any] = {"version": version, "deployment": deployment, "form": form}
    if not form.is_bound or form.is_valid():
        try:
            plan = form.plan()
            shown = stamp((plan.store, str(plan.fill or "")))
            if "deploy" in request.POST and request.POST.get("shown") == shown:
                return _deploy(request, plan)
            context |= {"cost": deploying.estimate(plan), "shown": shown, "changed": "deploy" in request.POST}
        except (Refused, Unavailable) as error:
            context["problem"] = str(error)
    if test := costs.verdict_of(version):
        context |= {"test": test, "sentence": verdicts.sentence(test), "warnings": verdicts.warnings(test)}
    context["reading"] = canaries.last_reading(version)
    compared = dict.fromkeys(filter(None, [deployment.live if deployment else None, version]))
    context["running"] = [(each, scores[0]) for each in compared if (scores := measured(each.program))]
    return render(request, "deployments/deploy.html", context)


def _deploy(request: HttpRequest, plan: deploying.Plan) -> HttpResponse:
    deployment, token = deploying.deploy(plan)
    if token:
        show_once(request, f"deployment {deployment.pk}", token)
    return redirect(_page(deployment))


@require_GET
def versions(request: HttpRequest, pk: int) -> HttpResponse:
    deployment = access.find(request, Deployment.objects.all(), pk=pk)
    listed = deployment.entry.versions.select_related("program", "entry").order_by("-number")
    context = {
        "deployment": deployment,
        "versions": [(each, costs.verdict_of(each)) for each in listed],
        "tokens": deployment.tokens.exclude(expires_at__lte=timezone.now()).select_related("by").order_by("-pk"),
        "secret": shown_once(request, f"deployment {pk}"),
        "overlap": deploying.OVERLAP_HOURS,
    }
    return render(request, "deployments/versions.html", context)


@require_POST
def roll_back(request: HttpRequest, pk: int) -> HttpResponse:
    deployment = _deployment(request, pk)
    with refusals_shown(request):
        rolled = deploying.roll_back(deployment, access.person(request), number(request.POST.get("to")) or None)
        messages.success(request, f"Rolled back to {rolled.live}.")
    return redirect(next_address(request, _page(deployment)))


@require_POST
def steer_build(request: HttpRequest, pk: int) -> HttpResponse:
    deployment, form = _deployment(request, pk), CapsForm(request.POST)
    with refusals_shown(request):
        if "cancel" in request.POST:
            deploying.cancel_build(deployment, access.person(request))
        elif form.is_valid():
            building.go_on(deployment, form.caps, access.person(request))
        else:
            raise Refused("A cap must be a number, 0 or more. Leave it empty for none.")
    return redirect(next_address(request, _page(deployment)))


@require_POST
def rotate_token(request: HttpRequest, pk: int) -> HttpResponse:
    deployment = _deployment(request, pk)
    hours = 0 if "at_once" in request.POST else deploying.OVERLAP_HOURS
    show_once(request, f"deployment {pk}", deploying.rotate_token(deployment, access.person(request), hours))
    return redirect(_page(deployment))


@require_POST
def end(request: HttpRequest, pk: int) -> HttpResponse:
    deployment = _deployment(request, pk, Role.ADMIN)
    with refusals_shown(request):
        if request.POST.get("name", "").strip() != deployment.entry.name:
            raise Refused(f"To end the deployment, type its name: {deployment}.")
        deploying.end(deployment, access.person(request))
        messages.success(request, f"{deployment} is no longer served. Its versions stay in the library.")
        return redirect(deployment.entry.current.program)
    return redirect(_page(deployment))


def _deployment(request: HttpRequest, pk: int, role: Role = Role.MEMBER) -> Deployment:
    return access.find(request, Deployment.objects.all(), role, pk=pk)


def _page(deployment: Deployment) -> str:
    return reverse("deployment-versions", args=[deployment.pk])


urlpatterns = [
    path("library/versions/<int:pk>/deploy/", deploy, name="deploy"),
    path("deployments/<int:pk>/versions/", versions, name="deployment-versions"),
    path("deployments/<int:pk>/rollback/", roll_back, name="roll-back"),
    path("deployments/<int:pk>/build/", steer_build, name="steer-build"),
    path("deployments/<int:pk>/token/", rotate_token, name="rotate-token"),
    path("deployments/<int:pk>/end/", end, name="end-deployment"),
]
