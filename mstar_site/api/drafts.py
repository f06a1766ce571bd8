from typing import Annotated, Literal

from django.core.exceptions import PermissionDenied
from django.http import HttpRequest
from ninja import Query, Router, Status
from pydantic import Field

from benchmarks.models import Dataset, Drafting
from intake import drafting
from intake.drafting import reviewing
from intake.drafting.kinds import KINDS
from intake.drafting.reports import draft_report, drafting_report
from intake.drafting.running import DEFAULT_CASES
from mstar_site.api.access import Body, Id, Json, Models, Text, caller, own
from mstar_site.api.paging import Page, Paging
from providers.billing.caps import Caps
from teams.models import Role

router = Router()


class Capped(Body):
    max_cost: float | None = None
    max_calls: int | None = None


class NewDrafting(Capped):
    model: Text  # its id or name in GET /models
    cases: int = DEFAULT_CASES
    kinds: list[Text] = []  # none means all


class DraftEdit(Body):
    question: Text | None = None
    answer: Text | None = None


class DraftDecision(Body):
    decision: Literal["accept", "reject"]
    drafts: Annotated[list[Id], Field(min_length=1)]  # their numbers


@router.post("/datasets/{pk}/draftings", response={201: Json})
def start_drafting(request: HttpRequest, pk: Id, given: NewDrafting) -> Status[Json]:
    """A model drafts cases. The kinds are fact, change, across, time and unanswerable."""
    dataset, model = own(request, Dataset.objects.all(), pk), Models(agent=given.model).cast(request).agent
    row = drafting.start(dataset, model, given.cases, Caps(given.max_cost, given.max_calls), given.kinds or list(KINDS))
    return Status(201, drafting_report(row))


@router.get("/draftings")
def list_draftings(request: HttpRequest, paging: Query[Paging]) -> Page:
    """One with no `model` holds reported questions, which need their right answers."""
    rows = Drafting.objects.filter(team=caller(request).team).select_related("account__lane", "dataset", "model")
    return paging.of(rows.order_by("-pk"), drafting_report)


@router.get("/draftings/{pk}")
def get_drafting(request: HttpRequest, pk: Id) -> Json:
    """A model's drafting is gone once it has finished and all its drafts are reviewed."""
    return drafting_report(own(request, Drafting.objects.all(), pk))


@router.delete("/draftings/{pk}", response={204: None})
def discard_drafting(request: HttpRequest, pk: Id) -> Status[None]:
    """Ends it, and rejects the drafts that wait."""
    drafting.discard(own(request, Drafting.objects.all(), pk))
    return Status(204, None)


@router.post("/draftings/{pk}/resumption")
def resume_drafting(request: HttpRequest, pk: Id, given: Capped) -> Json:
    """Goes on after a pause. A cap that is not sent stays as it is."""
    row = own(request, Drafting.objects.all(), pk)
    cost = given.max_cost if "max_cost" in given.model_fields_set else row.account.max_cost
    calls = given.max_calls if "max_calls" in given.model_fields_set else row.account.max_calls
    drafting.resume(row, Caps(cost, calls))
    return get_drafting(request, pk)


@router.get("/draftings/{pk}/drafts")
def list_drafts(request: HttpRequest, pk: Id, paging: Query[Paging]) -> Page:
    """Those that wait. Not for viewers, since some will become sealed cases."""
    row = own(request, Drafting.objects.all(), pk)
    if caller(request).role < Role.MEMBER:
        raise PermissionDenied("Only a member may see drafts, with a token that is not read-only.")
    drafts = list(drafting.waiting(row).items())
    return Page(items=[draft_report(*each) for each in drafts[paging.offset :][: paging.limit]], count=len(drafts))


@router.patch("/draftings/{pk}/drafts/{number}")
def edit_draft(request: HttpRequest, pk: Id, number: Id, given: DraftEdit) -> Json:
    row = own(request, Drafting.objects.all(), pk)
    return draft_report(number, drafting.edit(row, number, caller(request).user, given.question, given.answer))


@router.post("/draftings/{pk}/decision")
def decide_drafts(request: HttpRequest, pk: Id, given: DraftDecision) -> Json:
    """Accepting makes the dataset's next version. Drafts that are not named, or are `left_out`, go on waiting."""
    row, numbers = own(request, Drafting.objects.all(), pk), sorted(set(given.drafts))
    if given.decision == "reject":
        drafting.reject(row, numbers)
        return {"rejected": len(numbers), "waiting": len(row.waiting)}
    reviewing.check_waiting(row, numbers)
    left_out = list(drafting.unusable(row, numbers).values())
    dataset = drafting.accept(row, numbers, caller(request).user, keep_others=True)
    accepted = len(numbers) - len(left_out)
    return {"accepted": accepted, "left_out": left_out, "waiting": len(row.waiting), "dataset": str(dataset)}
