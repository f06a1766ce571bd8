"""Authenticates the API's caller, and finds the rows and models that a request names."""

from typing import Annotated, Any, TypeVar

from django.core.exceptions import PermissionDenied
from django.db.models import QuerySet
from django.http import HttpRequest
from django.shortcuts import get_object_or_404
from ninja import Schema
from ninja.security import HttpBearer
from pydantic import AfterValidator, ConfigDict, Field

from baselines import references
from mstar_runtime.chat import BUILTIN_EMBEDDERS
from mstar_runtime.text import clean
from programs import catalogue
from programs.models import Program
from providers import sources
from providers.billing.caps import Caps
from providers.choices import Cast, builtin_embedder, builtin_reader
from providers.connections import offered
from providers.models import ModelChoice
from teams import tokens
from teams.access import MEMBERS_ONLY
from teams.errors import Refused
from teams.models import Membership, Owned, Role

Row = TypeVar("Row", bound=Owned)
Text = Annotated[str, AfterValidator(clean)]
Id = Annotated[int, Field(ge=0, lt=2**62)]
Json = dict[str, Any]


class Bearer(HttpBearer):
    def authenticate(self, request: HttpRequest, token: str) -> Membership | None:
        """Return the token's membership. Viewers and read-only tokens may only GET, checked before a body is read."""
        membership = tokens.bearer(token)
        if membership and request.method != "GET" and membership.role < Role.MEMBER:
            raise PermissionDenied("This token may only read.")
        return membership


class Body(Schema):
    model_config = ConfigDict(extra="forbid")


class Models(Body):
    """A model is its id or name in GET /models. None is the built-in one, or for `answerer` the agent."""

    agent: Text | None = None
    judge: Text | None = None
    embedder: Text | None = None
    answerer: Text | None = None  # it gets the answers alone
    system_prompt: Text | None = None  # with {memory} in it
    sources: list[Text] | None = None  # by name; a program can send them any text of the dataset
    max_cost: float | None = None
    max_calls: int | None = None

    def caps(self) -> Caps:
        return Caps(self.max_cost, self.max_calls)

    def cast(self, request: HttpRequest, reflector: str | None = None) -> Cast:
        names = (self.agent, reflector, self.judge, self.answerer)
        models = [_model(request, name) for name in names]
        if any(each and each.builtin for each in models):
            raise Refused("A built-in embedder can only be the `embedder`.")
        agent, patcher, judge, answerer = models
        agent = agent or builtin_reader(caller(request).team)
        embedder = _model(request, self.embedder)
        granted = sources.named(caller(request).team, self.sources or ())
        return Cast(agent, patcher, judge, embedder, answerer, self.system_prompt or "", granted)


def caller(request: HttpRequest) -> Membership:
    membership: Membership = request.auth  # type: ignore[attr-defined]
    return membership


def own(request: HttpRequest, rows: QuerySet[Row], pk: int) -> Row:
    row = get_object_or_404(rows, team=caller(request).team, pk=pk)
    if row.hidden_from(caller(request).role):
        raise PermissionDenied(f"{MEMBERS_ONLY} A read-only token counts as a viewer's.")
    return row


def memory_named(request: HttpRequest, reference: str) -> Program:
    """Return the stored program or the outside memory that the reference names."""
    member = caller(request)
    outside = references.find(member.team, reference, may_name_address=member.role >= Role.ADMIN)
    return outside or catalogue.find_stored(member.team, reference)


def _model(request: HttpRequest, reference: str | None) -> ModelChoice | None:
    if not reference:
        return None
    if reference in BUILTIN_EMBEDDERS:
        return builtin_embedder(caller(request).team, reference)
    found = [each for each in offered(caller(request).team) if reference in (str(each.pk), each.name)]
    if not found:
        raise Refused(f"The team offers no model {reference!r}. GET /models lists them.")
    return found[-1]
