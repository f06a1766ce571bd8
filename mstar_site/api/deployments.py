from django.core.exceptions import PermissionDenied
from django.http import HttpRequest
from django.shortcuts import get_object_or_404
from ninja import Query, Router, Status

from benchmarks.data import datasets
from deployments import costs, deploying
from deployments.models import Deployment
from deployments.reports import report
from evolution.search import verdicts
from mstar_site.api.access import Body, Json, Text, caller
from mstar_site.api.paging import Page, Paging
from providers.billing.caps import Caps
from teams.models import Role

router = Router()


class NewDeployment(Body):
    name: Text  # `support`, or `support@2` to move the label too
    store: Text = ""  # a file on the server or a postgresql:// address; only the server's owner may give one
    fill: Text = ""  # a dataset
    max_cost: float | None = None  # of the build
    max_calls: int | None = None
    mask: Text | None = None  # secrets, personal or none
    keep_recalls_days: int | None = None

    def plan(self, request: HttpRequest) -> deploying.Plan:
        member = caller(request)
        version = deploying.version_named(member.team, self.name)
        fill = datasets.find_stored(member.team, self.fill) if self.fill else None
        caps = Caps(self.max_cost, self.max_calls)
        return deploying.Plan(version, member.user, self.store, fill, caps, self.mask, self.keep_recalls_days)


class Rotation(Body):
    overlap_hours: int = deploying.OVERLAP_HOURS


@router.get("/deployments")
def list_deployments(request: HttpRequest, paging: Query[Paging]) -> Page:
    return paging.of(Deployment.objects.filter(team=caller(request).team).order_by("pk"), report)


@router.post("/deployments", response={201: Json})
def deploy_name(request: HttpRequest, given: NewDeployment) -> Status[Json]:
    """It is served once `build` is null. `token` is given only the first time. Sent again, it resumes a build."""
    deployment, token = deploying.deploy(given.plan(request))
    request.__dict__["shown_once"] = "token"
    return Status(201, report(deployment) | {"token": token})


@router.post("/deployment-estimates")
def estimate_deployment(request: HttpRequest, given: NewDeployment) -> Json:
    """What the build would cost, and the verdict behind the version. Nothing is spent."""
    plan = given.plan(request)
    test = costs.verdict_of(plan.version)
    return deploying.estimate(plan).to_json() | {"verdict": test and verdicts.sentence(test)}


@router.get("/deployments/{name}")
def get_deployment(request: HttpRequest, name: Text) -> Json:
    return report(_deployment(request, name))


@router.post("/deployments/{name}/rollback")
def roll_back_deployment(request: HttpRequest, name: Text) -> Json:
    """Switches to `previous` at once. A second rollback undoes the first, so retry with an Idempotency-Key."""
    return report(deploying.roll_back(_deployment(request, name), caller(request).user))


@router.post("/deployments/{name}/tokens", response={201: Json})
def rotate_deployment_token(request: HttpRequest, name: Text, given: Rotation) -> Status[Json]:
    token = deploying.rotate_token(_deployment(request, name), caller(request).user, given.overlap_hours)
    request.__dict__["shown_once"] = "token"
    return Status(201, {"token": token})


@router.delete("/deployments/{name}", response={204: None})
def end_deployment(request: HttpRequest, name: Text) -> Status[None]:
    """Needs an admin. A store that Mstar made is deleted for good, and an adopted one stays."""
    deployment = _deployment(request, name)
    if caller(request).role < Role.ADMIN:
        raise PermissionDenied("Only an admin can end a deployment.")
    deploying.end(deployment, caller(request).user)
    return Status(204, None)


def _deployment(request: HttpRequest, name: str) -> Deployment:
    return get_object_or_404(Deployment, team=caller(request).team, entry__name=name)
