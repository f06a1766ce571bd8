from typing import Literal

from django.http import HttpRequest
from ninja import Query, Router, Status
from pydantic import RootModel

from benchmarks.models import Dataset
from evolution.control import reviews, tool_use
from evolution.models import Patch, Run
from evolution.search.experiments import investigation
from mstar_site.api.access import Body, Id, Json, Text, caller, own
from mstar_site.api.paging import Page, Paging
from programs.patching import unified_diff
from teams.errors import Refused

router = Router()
PATCHES = Patch.objects.select_related("generation__parent__program", "decided_by")


class Decision(Body):
    decision: Literal["approve", "reject", "revise"]
    reason: Text = ""
    source: Text = ""  # an edited program, to approve in the patch's place
    title: Text = ""  # of the edit


class Arguments(RootModel[Json]):
    """As GET /tools describes them."""


class Proposal(Body):
    patch: Text
    title: Text = ""
    diagnosis: Text = ""
    parent: Text = ""  # such as g3; empty means the brief's
    lessons: tuple[Text, ...] = ()
    unlearn: tuple[Text, ...] = ()  # the first words of each lesson that proved wrong


@router.get("/patches")
def list_patches(request: HttpRequest, paging: Query[Paging], run: Id | None = None, status: Text = "") -> Page:
    """`status=waiting` is the inbox."""
    filters = {name: value for name, value in (("generation__run", run), ("status", status)) if value}
    rows = PATCHES.exclude(generation__run__bench__dataset__name__in=Dataset.names_hidden_from(caller(request)))
    return paging.of(rows.filter(team=caller(request).team, **filters).order_by("pk"), _report)


@router.get("/patches/{pk}")
def get_patch(request: HttpRequest, pk: Id) -> Json:
    patch = own(request, PATCHES, pk)
    diff = unified_diff(patch.parent.program.source, patch.final_source) if patch.source else None
    return _report(patch) | {
        "text": patch.text,
        "source": patch.source,
        "edited_source": patch.edited_source or None,
        "diff": diff,
        "steps": list(patch.steps.order_by("pk").values("tool", "arguments", "result", "failed")),
    }


@router.post("/patches/{pk}/decision")
def decide_patch(request: HttpRequest, pk: Id, given: Decision) -> Json:
    """409 says who decided first. Approving an `untried` patch lets it run with the server's own rights."""
    patch, user = own(request, PATCHES, pk), caller(request).user
    return _report(reviews.decide(patch, given.decision, user, given.reason, given.source, title=given.title))


@router.post("/runs/{pk}/patches", response={201: Json})
def propose_patch(request: HttpRequest, pk: Id, given: Proposal) -> Status[Json]:
    """For a run with the external reflector."""
    patch = reviews.propose(
        own(request, Run.objects.all(), pk),
        given.patch,
        given.title,
        caller(request).user,
        given.diagnosis,
        parent=given.parent,
        learned=given.lessons,
        unlearned=given.unlearn,
    )
    if patch.error:
        raise Refused(patch.error)
    return Status(201, _report(patch))


@router.get("/tools")
def list_tools(request: HttpRequest, paging: Query[Paging]) -> Page:
    """The reflector's tools, each with a JSON Schema of its arguments."""
    tools = [vars(tool) for tool in investigation.offered()]
    return Page(items=tools[paging.offset : paging.offset + paging.limit], count=len(tools))


@router.post("/runs/{pk}/tools/{name}")
def use_tool(request: HttpRequest, pk: Id, name: Text, given: Arguments) -> Json:
    """What it costs counts against the run's cap."""
    return {"result": tool_use.use_tool(own(request, Run.objects.all(), pk), name, given.root)}


def _report(patch: Patch) -> Json:
    generation = patch.generation
    content = ("status", "title", "diagnosis", "writer")
    checks = ("stages", "flags", "rehearsal", "untried", "warnings", "error")
    fields = {name: getattr(patch, name) for name in (*content, *checks, "reason", "decided_at")}
    place = {
        "id": patch.pk,
        "run": generation.run_id,
        "generation": generation.number,
        "parent": str(patch.parent),
    }
    return place | fields | {"decided_by": patch.decided_by and patch.decided_by.username}
