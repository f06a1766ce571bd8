from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path, reverse
from django.views.decorators.http import require_http_methods

from benchmarks.data import datasets
from deployments import forgetting
from intake.forgetting import CONSEQUENCES
from teams import access
from teams.models import Role, Team
from teams.pages import refusals_on
from teams.stale_forms import require_unchanged, stamp


class ForgetForm(forms.Form):
    scope = forms.CharField(help_text="The customer, as a recall's page or a dataset's Episodes tab names them.")
    episode = forms.CharField(required=False, help_text="An episode's id, to forget only that one.")
    dataset = forms.ChoiceField(label="Forget in", required=False)

    def offer_datasets(self, team: Team) -> None:
        field = self.fields["dataset"]
        assert isinstance(field, forms.ChoiceField)
        field.choices = [
            ("", "all datasets and deployments"),
            *((each.name, each.name) for each in datasets.latest(team)),
        ]


@require_http_methods(["GET", "POST"])
def forget(request: HttpRequest) -> HttpResponse:
    """Count, and then erase what was counted. Both are posted, so that no address or log holds the customer's name."""
    team, form, counted, shown = access.current_team(request, Role.ADMIN), ForgetForm(request.POST or None), None, ""
    form.offer_datasets(team)
    if form.is_valid():
        given = form.cleaned_data
        what = (given["scope"], given["episode"] or None, given["dataset"])
        with refusals_on(form):
            counted = forgetting.forget(team, access.person(request), *what, confirmed=False)
            seen = (what, counted.datasets, *(each.deployment.pk for each in counted.deployments))  # traffic goes on
            shown = stamp(seen)
            if "forget" in request.POST:
                require_unchanged(request, seen, "This is not what was counted. Read the new count.")
                erased = forgetting.forget(team, access.person(request), *what, confirmed=True)
                for sentence in (*erased.removed(), *erased.notes):
                    messages.success(request, sentence)
                return redirect(reverse("datasets", query={"team": team.pk}))
    context = {"form": form, "counted": counted, "shown": shown, "consequences": CONSEQUENCES}
    return render(request, "deployments/forget.html", context | {"not_reached": forgetting.NOT_REACHED})


urlpatterns = [path("datasets/forget/", forget, name="forget")]
