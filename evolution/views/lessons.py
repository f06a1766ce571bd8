from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path
from django.views.decorators.http import require_http_methods

from evolution.control import steering
from evolution.models import Run
from evolution.reflectors.brief import LESSON_CHARS, MOST_LESSONS
from evolution.search import lessons
from evolution.views.forms import TextField
from teams import access
from teams.models import Role
from teams.pages import refusals_on
from teams.stale_forms import MergingForm


class LessonsForm(MergingForm, forms.Form):
    merged_fields = ("text",)
    text = TextField(
        label="Lessons",
        required=False,
        widget=forms.Textarea({"rows": 14}),
        help_text=f"One on each line: up to {MOST_LESSONS}, of {LESSON_CHARS} characters each.",
    )


@require_http_methods(["GET", "POST"])
def page(request: HttpRequest, pk: int) -> HttpResponse:
    posted = request.method == "POST"
    run = access.find(request, Run.objects.all(), Role.MEMBER if posted else Role.VIEWER, pk=pk)
    form = LessonsForm(request.POST if posted else None, initial={"text": lessons.text_of(run)})
    if form.is_valid():
        with refusals_on(form), steering.steering(run, steering.Actor(access.person(request))) as done:
            if lessons.edit(run, form.merged({"text": lessons.text_of(run)})["text"]):
                done.append("Edited the lessons.")
            messages.success(request, "The lessons are saved.")
            return redirect("lessons", pk)
    return render(request, "evolution/lessons.html", {"run": run, "form": form, "lessons": lessons.page(run)})


urlpatterns = [path("runs/<int:pk>/lessons/", page, name="lessons")]
