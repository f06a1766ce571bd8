from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path
from django.views.decorators.http import require_http_methods

from evolution.library import playground
from evolution.models import Play
from evolution.views.forms import PlayForm, program_choices, team_and_programs
from programs.models import Program
from teams import access
from teams.models import Role
from teams.pages import numbers, refusals_on


@require_http_methods(["GET", "POST"])
def play(request: HttpRequest) -> HttpResponse:
    rows = Play.objects.select_related("program", "account__lane")
    plays = [access.find(request, rows, Role.MEMBER, pk=pk) for pk in numbers(request.GET.getlist("play"))[:2]]
    team, programs = team_and_programs(request, "program")
    programs = [each.program for each in plays] or programs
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
    names = dict(program_choices(team, programs))
    headed = [(each, names.get(str(each.program_id), each.program)) for each in plays]
    return render(request, "evolution/playground.html", {"form": form, "plays": plays, "headed": headed})


urlpatterns = [path("playground/", play, name="playground")]
