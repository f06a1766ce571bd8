from dataclasses import asdict

from django.http import HttpRequest, HttpResponse
from ninja import Query, Router, Status

from evolution.library import bundles, packages
from evolution.library.scores import scores_of
from mstar_runtime.sandbox import may_run
from mstar_runtime.sandbox.trust import sha256_of
from mstar_site.api.access import Body, Id, Json, Text, caller, own
from mstar_site.api.paging import Page, Paging
from programs import approvals, catalogue, export, publishing
from programs.models import Program, Version
from teams.pages import download

router = Router()


class NewProgram(Body):
    source: Text
    title: Text = ""


class Publication(Body):
    name: Text
    description: Text = ""
    production: bool = False


@router.get("/programs")
def list_programs(request: HttpRequest, paging: Query[Paging], name: Text = "") -> Page:
    """`name` finds one as the commands do: `hybrid-search`, `r3-g7`, or `support@production`."""
    team = caller(request).team
    wanted = {"pk": catalogue.find_stored(team, name).pk} if name else {}
    catalogue.builtins(team)
    return paging.of(Program.objects.filter(team=team, scratch=False, kind="", **wanted).order_by("pk"), _report)


@router.post("/programs", response={201: Json})
def add_program(request: HttpRequest, given: NewProgram) -> Status[Json]:
    """It is checked first, and tried unless it needs an approval."""
    member = caller(request)
    return Status(201, _report(publishing.add(member.team, given.source, given.title, member.user)))


@router.get("/programs/{pk}")
def get_program(request: HttpRequest, pk: Id) -> Json:
    program = _program(request, pk)
    scores = [asdict(score) for score in scores_of(program)]
    return _report(program) | {"source": program.source, "scores": scores, "reported_scores": program.reported}


@router.get("/programs/{pk}/export", response={200: bytes})
def export_program(request: HttpRequest, pk: Id, name: Text = export.DEFAULT_NAME) -> HttpResponse:
    """A zip file that pip can install. Its source may quote your data, as its NOTICE.txt says."""
    package = packages.package(_program(request, pk), name)
    return download(export.zipped(package), "package.zip", "application/zip")


@router.get("/programs/{pk}/bundle", response={200: Json})
def bundle_program(request: HttpRequest, pk: Id) -> HttpResponse:
    """Its sources and titles may quote your data, as its `warning` says."""
    program = _program(request, pk)
    return download(bundles.bundle(program), f"program-{pk}.mstar.json", "application/json")


@router.post("/programs/{pk}/publication", response={201: Json})
def publish_program(request: HttpRequest, pk: Id, given: Publication) -> Status[Json]:
    """Publishing it again under the same name only moves the label."""
    program = _program(request, pk)
    version = publishing.publish(
        program, given.name, caller(request).user, given.description, production=given.production
    )
    return Status(201, _version(Version.objects.get(pk=version.pk)))


@router.post("/programs/{pk}/approval")
def approve_program(request: HttpRequest, pk: Id) -> Json:
    """Where there is no sandbox, it then runs with the server's own rights. Only the server's owner may approve.

    `error` is that of the trial run, which follows the approval.
    """
    program = _program(request, pk)
    error = approvals.approve_and_try(program, caller(request).user).error
    return _report(program) | {"error": error or None}


@router.post("/programs/{pk}/withdrawal")
def withdraw_approval(request: HttpRequest, pk: Id) -> Json:
    """Ends its approval, and that of what Mstar's rules made from it."""
    program = _program(request, pk)
    approvals.withdraw(sha256_of(program.source), caller(request).user)
    return _report(program)


@router.get("/library")
def list_library(request: HttpRequest, paging: Query[Paging]) -> Page:
    return paging.of(Version.objects.filter(team=caller(request).team).select_related("entry").order_by("pk"), _version)


def _program(request: HttpRequest, pk: int) -> Program:
    return own(request, Program.objects.filter(kind=""), pk)


def _report(program: Program) -> Json:
    return {
        "id": program.pk,
        "name": program.name,
        "title": program.title,
        "parent": program.parent_id,
        "builtin": program.builtin,
        "sha256": sha256_of(program.source),
        "may_run": may_run(program.source),
    }


def _version(version: Version) -> Json:
    return {
        "name": version.entry.name,
        "version": version.number,
        "program": version.program_id,
        "production": version.entry.production_id == version.pk,
    }
