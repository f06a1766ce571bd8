from django.contrib import messages
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path, reverse
from django.views.decorators.http import require_http_methods, require_POST

from providers import webhooks
from providers.billing import spending
from providers.billing.caps import Caps, set_monthly_caps
from providers.billing.ledger import this_month
from providers.models import Call, Month, Notice
from providers.views.forms import ChangeCapsForm
from teams import access
from teams.errors import Refused
from teams.models import Role, Team
from teams.pages import refusals_on, refusals_shown
from teams.stale_forms import require_unchanged, stamp


@require_http_methods(["GET", "POST"])
def spend(request: HttpRequest) -> HttpResponse:
    team = access.current_team(request, Role.ADMIN if request.method == "POST" else Role.VIEWER)
    form = ChangeCapsForm(request.POST or None, initial=_caps_of(team))
    if form.is_valid():
        with refusals_on(form), transaction.atomic():
            caps = form.merged_caps(_caps_of(_locked(team)))
            set_monthly_caps(team, caps, access.person(request))
            messages.success(request, "There is no monthly cap." if caps == Caps() else f"The monthly cap is {caps}.")
            return _back(team)
    month = this_month(team.pk)
    calls = Call.objects.filter(month=month)
    context = {
        "form": form,
        "month": month,
        "earlier": Month.objects.filter(team=team, start__lt=month.start).order_by("-start")[:12],
        "by_model": spending.totals_by(calls, "model", "role"),
        "unanswered": spending.unanswered(calls),
        "shown": stamp(team.encrypted_webhook),
        "notices": Notice.objects.filter(team=team).order_by("-pk")[:5],
    }
    return render(request, "providers/spend.html", context)


@require_POST
def webhook(request: HttpRequest) -> HttpResponse:
    team = access.current_team(request, Role.ADMIN)
    url = "" if "remove" in request.POST else request.POST.get("url", "").strip()
    with refusals_shown(request), transaction.atomic():
        team = _locked(team)
        problem = "Someone changed the webhook while your page was open, and theirs stays."
        require_unchanged(request, team.encrypted_webhook, problem)
        if not url and "remove" not in request.POST:
            raise Refused("Give the webhook's address.")
        team.address = request.build_absolute_uri("/").rstrip("/")
        webhooks.set_address(team, url, access.person(request))
        webhooks.announce(team, "Mstar will write here about your runs and deployments.", "/", "test")
        messages.success(request, "The webhook is saved." if url else "The webhook is removed.")
    return _back(team)


def _locked(team: Team) -> Team:
    return Team.objects.select_for_update(no_key=True).get(pk=team.pk)


def _caps_of(team: Team) -> dict[str, float | None]:
    return {"max_cost": team.monthly_cost, "max_calls": team.monthly_calls}


def _back(team: Team) -> HttpResponse:
    return redirect(reverse("spend", query={"team": team.pk}))


urlpatterns = [path("spend/", spend, name="spend"), path("spend/webhook/", webhook, name="webhook")]
