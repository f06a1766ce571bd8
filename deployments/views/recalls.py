"""The log of recalls, a recall, and a customer's memory. No address names a customer, or holds a search's words."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC
from typing import Any

from django import forms
from django.contrib import messages
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path, reverse
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_GET, require_http_methods

from deployments import recalls, stores, tracing
from deployments.models import Deployment
from mstar_runtime.errors import Unavailable
from mstar_runtime.serving.failures import JournalError
from mstar_runtime.serving.journal import Journal
from mstar_runtime.serving.store.events import COLUMNS, Event, sortable
from mstar_runtime.text import clean
from programs.models import Version
from providers import keys
from teams import access, audit
from teams.errors import Refused
from teams.models import Role
from teams.pages import number, page_of, refusals_shown

DEPLOYMENTS = Deployment.objects.select_related("entry", "team", "dataset", "live__program", "live__entry")
SHOWN_SOURCES = 30


class LogForm(forms.Form):
    words = forms.CharField(label="Words, or a recall's id", required=False, max_length=200)
    scope = forms.CharField(label="Customer (scope)", required=False, max_length=1_000)
    only = forms.ChoiceField(
        label="Show",
        required=False,
        choices=[
            ("", "all recalls"),
            (recalls.FAILED, "reported as wrong"),
            (recalls.FEEDBACK, "with any feedback"),
            (recalls.DEGRADED, "degraded"),
        ],
    )
    version = forms.TypedChoiceField(required=False, coerce=int, empty_value=None)
    before = forms.DateTimeField(
        label="Before (UTC)", required=False, widget=forms.DateTimeInput({"type": "datetime-local"})
    )

    def __init__(self, given: dict[str, Any], versions: list[Version], *, with_text: bool) -> None:
        super().__init__(given)
        field = self.fields["version"]
        assert isinstance(field, forms.ChoiceField)
        field.choices = [("", "any"), *((each.number, str(each)) for each in versions)]
        if not with_text:
            del self.fields["words"], self.fields["scope"]


@never_cache
@require_http_methods(["GET", "POST"])
def log(request: HttpRequest, pk: int) -> HttpResponse:
    deployment = access.find(request, DEPLOYMENTS, access.role_for(request), pk=pk)
    if request.method == "POST":
        return redirect(_address_of_search(deployment, request.POST.dict()))
    with_text, found = _sees_text(request, deployment), None
    form = LogForm(request.GET.dict() | _unsealed(request, deployment), _versions(deployment), with_text=with_text)
    if form.is_valid():
        given = form.cleaned_data
        search = recalls.Search(given.get("words", ""), given.get("scope", ""), given["only"], given["version"])
        before = given["before"] and (sortable(given["before"].astimezone(UTC).replace(tzinfo=None)), "")
        time, _, key = clean(request.GET.get("after", "")).partition("_")
        with _reading(deployment) as journal:
            if search.words and recalls.one(journal, search.words):
                return redirect("recall", pk, search.words)
            found = recalls.search(journal, search, (time, key) if time else before)
        if with_text:
            _audit(request, deployment, "searched the recalls" if search.words or search.scope else "read the recalls")
    filtered = found and search != recalls.Search()
    context = {"deployment": deployment, "form": form, "found": found, "filtered": filtered}
    return render(request, "deployments/recalls.html", context)


@never_cache
@require_http_methods(["GET", "POST"])
def detail(request: HttpRequest, pk: int, recall_id: str) -> HttpResponse:
    deployment = access.find(request, DEPLOYMENTS, access.role_for(request), pk=pk)
    with _reading(deployment) as journal:
        if not (recall := recalls.one(journal, clean(recall_id))):
            raise Http404("There is no such recall. It may have expired, or been forgotten.")
        cited = {key: journal.episode(recall.scope, key) for key in recall.body["sources"][:SHOWN_SOURCES]}
        head = journal.head(recall.scope)
    versions, person = _versions(deployment), access.person(request)
    context: dict[str, Any] = {
        "deployment": deployment,
        "recall": recall,
        "version": next((each for each in versions if each.number == recall.number), None),
    }
    if not _sees_text(request, deployment):
        return render(request, "deployments/recall.html", context)
    if request.method == "POST":
        with refusals_shown(request):
            if "answer" in request.POST:
                tracing.make_case(deployment, person, recall, request.POST["answer"])
                messages.success(request, "The right answer is saved. It becomes a case in a moment.")
                return redirect("recall", pk, recall.id)
            if not (asked := next((v for v in versions if v.number == number(request.POST.get("version"))), None)):
                raise Refused("Choose a version to ask.")
            context |= {"asked": asked, "again": tracing.ask(deployment, person, recall, asked)}
    _audit(request, deployment, f"read the recall {recall.id}")
    context |= {
        "versions": versions,
        "cited": list(cited.items()),
        "head": head,
        "case": tracing.case_of(deployment, recall),
        "typed": request.POST.get("answer", recall.feedback.get("answer", "")),
        "own_recalls": _address_of_search(deployment, {"scope": recall.scope}),
    }
    return render(request, "deployments/recall.html", context)


@never_cache
@require_GET
def customer(request: HttpRequest, pk: int, event: int) -> HttpResponse:
    """Show the memory of the scope that has this event."""
    deployment = access.find(request, DEPLOYMENTS, Role.MEMBER, pk=pk)
    with _reading(deployment) as journal:
        scope = _event(journal, event).scope
        sql = "SELECT seq FROM events WHERE scope = ? AND kind = 'write' ORDER BY place DESC, coalesce(rank, seq) DESC"
        page = page_of(request, journal.run(sql, scope), 20)
        if not page.paginator.count:
            messages.info(request, "That customer has no episodes.")
            return redirect("recalls", pk)
        episodes = journal.episodes(scope, 20, page.start_index() - 1, newest_first=True)
    _audit(request, deployment, "read a customer's memory")
    context = {"deployment": deployment, "scope": scope, "page": page, "episodes": episodes}
    own_recalls = _address_of_search(deployment, {"scope": scope})
    return render(request, "deployments/customer.html", context | {"own_recalls": own_recalls})


@never_cache
@require_http_methods(["GET", "POST"])
def episode(request: HttpRequest, pk: int, event: int) -> HttpResponse:
    """Correct or forget an episode. A change gives it a new number, so a page that lay open cannot undo one."""
    deployment, person = access.find(request, DEPLOYMENTS, Role.MEMBER, pk=pk), access.person(request)
    with _reading(deployment) as journal:
        if (shown := _event(journal, event)).kind != "write":
            raise Http404
        if request.method == "POST":
            with refusals_shown(request):
                if "forget" in request.POST:
                    tracing.forget(deployment, person, shown)
                    messages.success(request, "The episode is forgotten, and so are this customer's recalls.")
                else:
                    tracing.correct(deployment, person, shown, request.POST.get("text", ""))
                    messages.success(request, _after_correction(deployment))
                return redirect("customer", pk, journal.head(shown.scope))
    _audit(request, deployment, "read an episode")
    context = {"deployment": deployment, "episode": shown}
    typed = request.POST.get("text", shown.body["text"])
    return render(request, "deployments/episode.html", context | {"typed": typed})


def _after_correction(deployment: Deployment) -> str:
    saved = "The episode is saved. Recalls use this text from now on."
    if not deployment.dataset_id:
        return saved
    flows = "The linked dataset gets it with the next new episodes. Check the cases there that rest on the old text."
    return f"{saved} {flows}"


@contextmanager
def _reading(deployment: Deployment) -> Iterator[Journal]:
    try:
        with stores.journal(deployment) as journal:
            yield journal
    except JournalError as error:
        raise Refused(f"The store of {deployment} cannot be read. {error}") from None


def _event(journal: Journal, seq: int) -> Event:
    if not (rows := journal.run(f"SELECT {COLUMNS} FROM events WHERE seq = ?", number(str(seq)))):
        raise Http404("That episode has been corrected or forgotten since. Find it again from a recall.")
    return Event.from_row(rows[0])


def _versions(deployment: Deployment) -> list[Version]:
    return list(deployment.entry.versions.select_related("program").defer("snapshot").order_by("-number"))


def _sees_text(request: HttpRequest, deployment: Deployment) -> bool:
    return access.memberships(request)[deployment.team_id].role >= Role.MEMBER


def _audit(request: HttpRequest, deployment: Deployment, action: str) -> None:
    audit.record(deployment.team, access.person(request), f"{action} in the deployment {deployment}")


def _address_of_search(deployment: Deployment, given: dict[str, Any]) -> str:
    """Return the log's address for a search, with its words encrypted, since browsers and proxies keep addresses."""
    query = {name: given[name] for name in ("only", "version", "before") if given.get(name)}
    if private := {name: given[name] for name in ("words", "scope") if given.get(name)}:
        query["for"] = keys.encrypt(json.dumps([deployment.key, private]))
    return reverse("recalls", args=[deployment.pk], query=query)


def _unsealed(request: HttpRequest, deployment: Deployment) -> dict[str, str]:
    """Return the words and the scope of a search's address. Nothing else that the key encrypts is ever given back."""
    if "for" not in request.GET:
        return {"words": "", "scope": ""}
    access.require(request, deployment.team_id, Role.MEMBER)
    try:
        key, private = json.loads(keys.decrypt(request.GET["for"], "The search"))
    except (Unavailable, ValueError, TypeError):
        key = None
    if key != deployment.key:
        raise Refused("This search's address is damaged. Search again.")
    return {"words": "", "scope": "", **private}


urlpatterns = [
    path("deployments/<int:pk>/recalls/", log, name="recalls"),
    path("deployments/<int:pk>/recalls/<str:recall_id>/", detail, name="recall"),
    path("deployments/<int:pk>/customers/<int:event>/", customer, name="customer"),
    path("deployments/<int:pk>/episodes/<int:event>/", episode, name="served-episode"),
]
