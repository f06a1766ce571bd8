from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path
from django.views.decorators.http import require_http_methods, require_POST

from providers import webhooks
from providers.billing import spending
from providers.billing.caps import set_monthly_caps
from providers.billing.ledger import this_month
from providers.models import Call, Month, Notice
from providers.views.forms import CapsForm
from teams import access
from teams.models import Role
from teams.pages import refusals_on, refusals_shown


@require_http_methods(["GET", "POST"])
def spend(request: HttpRequest) -> HttpResponse:
    team = access.current_team(request, Role.ADMIN if request.method == "POST" else Role.VIEWER)
    form = CapsForm(request.POST or None, initial={"max_cost": team.monthly_cost, "max_calls": team.monthly_calls})
    if form.is_valid():
        with refusals_on(form):
            set_monthly_caps(team, form.caps(), access.person(request))
            messages.success(request, "The monthly cap is saved.")
            return redirect("spend")
    month = this_month(team.pk)
    calls = Call.objects.filter(team=team, created_at__date__gte=month.start).exclude(connection_id=None)
    context = {
        "form": form,
        "month": month,
        "earlier": Month.objects.filter(team=team, start__lt=month.start).order_by("-start")[:12],
        "by_model": spending.totals_by(calls, "model", "role"),
        "unanswered": spending.unanswered(calls),
        "notices": Notice.objects.filter(team=team).order_by("-pk")[:5],
    }
    return render(request, "providers/spend.html", context)


@require_POST
def webhook(request: HttpRequest) -> HttpResponse:
    team = access.current_team(request, Role.ADMIN)
    with refusals_shown(request):
        team.address = request.build_absolute_uri("/").rstrip("/")
        webhooks.set_address(team, request.POST.get("url", ""), access.person(request))
        webhooks.announce(team, "Mstar will write here when a run waits, pauses or finishes.", "/", "test")
    return redirect("spend")


urlpatterns = [path("spend/", spend, name="spend"), path("spend/webhook/", webhook, name="webhook")]
