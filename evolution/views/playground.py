from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path
from django.views.decorators.http import require_http_methods

from evolution.library import playground
from evolution.models import Play
from evolution.views.forms import PlayForm
from programs.models import Program
from teams import access
from teams.models import Role
from teams.pages import number, numbers, refusals_on


@require_http_methods(["GET", "POST"])
def play(request: HttpRequest) -> HttpResponse:
    team = access.current_team(request, Role.MEMBER)
    plays = list(
        Play.objects.filter(team=team, pk__in=numbers(request.GET.getlist("play")))
        .select_related("program", "account__lane")
        .order_by("pk")[:2]
    )
    programs = [each.program for each in plays] or list(
        Program.objects.filter(team=team, pk=number(request.GET.get("program")))
    )
    initial: dict[str, object] = dict(zip(("first", "second"), (program.pk for program in programs), strict=False))
    if plays:
        initial |= {
            "text": plays[0].text,
            "question": plays[0].question,
            "agent": plays[0].agent_id,
            "embedder": plays[0].embedder_id,
        }
    form = PlayForm(team, request.POST or None, initial, programs)
    if form.is_valid():
        with refusals_on(form):
            data = form.cleaned_data
            chosen = [Program.objects.get(team=team, pk=pk) for pk in (data["first"], data["second"]) if pk]
            started = playground.start(chosen, form.cast(), data["text"], data["question"])
            return redirect(f"{request.path}?{'&'.join(f'play={each.pk}' for each in started)}")
    return render(request, "programs/playground.html", {"form": form, "plays": plays})


urlpatterns = [path("playground/", play, name="playground")]
