from django.contrib.auth.decorators import login_not_required
from django.db import Error, connection
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import render
from django.views.decorators.http import require_GET, require_safe

from mstar_site.operations import diagnostics
from teams import access
from teams.audiences import render_for_audience
from teams.models import Role
from teams.pages import number
from workers.models import Job, Worker


@login_not_required
@require_safe
def healthz(request: HttpRequest) -> HttpResponse:
    try:
        connection.cursor().execute("SELECT 1")
    except Error:
        return JsonResponse({"ok": False}, status=503)
    return JsonResponse({"ok": True})


@require_GET
def frame(request: HttpRequest) -> HttpResponse:
    """Render the live parts of the frame, for a page that has none of its own."""
    if (team := number(request.GET.get("team"))) in access.memberships(request):
        access.require(request, team, Role.VIEWER)
        return render_for_audience(request, "base.html", {})
    return render(request, "base.html")


@require_GET
def status(request: HttpRequest) -> HttpResponse:
    jobs = Job.objects.filter(lane__team=access.current_team(request), due=True, conductor=False)
    context = {
        "checks": diagnostics.of_the_system(),
        "workers": [(worker, worker.jobs.count()) for worker in Worker.objects.order_by("pk")],
        "under_way": jobs.exclude(worker=None).count(),
        "queued": jobs.filter(worker=None, lane__paused=False).count(),
        "paused": jobs.filter(worker=None, lane__paused=True).count(),
    }
    return render(request, "status.html", context)
