"""Works out how far a team has come on the way from its logs to a deployment, and what it should do next."""

from dataclasses import dataclass

from django.urls import reverse

from benchmarks.data import datasets
from deployments.models import Deployment
from evolution.models import FinalTest, Run
from formats import SAMPLE
from programs.models import Entry
from providers.connections import offered
from teams.models import Team

STEPS = (
    ("Logs", "Load what your agent was told."),
    ("Cases", "Questions about the logs, with their right answers."),
    ("Search", "A model patches the memory, and you can review each patch."),
    ("Verdict", "A test on unseen cases says whether it beats your memory."),
    ("Deployment", "Serve the winner. Its feedback becomes new cases."),
)
LOGS, CASES, SEARCH, VERDICT, DEPLOYMENT = range(len(STEPS))


@dataclass(frozen=True)
class Place:
    step: int
    sentence: str
    action: str
    link: str
    needs_model: bool = False
    steps = STEPS


def of_team(team: Team) -> Place | None:
    """Return the team's place, or None once it has a deployment. Work on the sample counts only if it is published."""
    if Deployment.objects.filter(team=team).exists():
        return None
    tested = FinalTest.objects.filter(run__team=team, concluded=True).values("best__program")
    if entry := Entry.objects.filter(team=team, versions__program__in=tested).order_by("pk").last():
        link = reverse("deploy", args=[entry.current.pk])
        return Place(DEPLOYMENT, f"{entry} is published, and no deployment serves it yet.", f"Deploy {entry}", link)
    runs = Run.objects.filter(team=team, archived=False).exclude(bench__dataset__name=SAMPLE).order_by("pk")
    run = runs.exclude(status=Run.Status.STOPPED).only("name", "status").last()
    if run and run.status == Run.Status.FINISHED:
        sentence = f"The run “{run.name}” has finished. If its memory is better, publish it."
        return Place(VERDICT, sentence, "Read the verdict", reverse("verdict", args=[run.pk]))
    if run:
        return Place(SEARCH, f"The run “{run.name}” has not finished yet.", "Watch the run", run.get_absolute_url())
    return _before_a_run(team)


def _before_a_run(team: Team) -> Place:
    needs_model = all(model.options.get("embedding") for model in offered(team))
    own = [dataset for dataset in datasets.latest(team) if dataset.name != SAMPLE]
    if not own:
        link = reverse("datasets", query={"team": team.pk})
        return Place(
            LOGS, "Start with your agent's logs, or a table of questions.", "Load your data", link, needs_model
        )
    dataset = max(own, key=lambda each: (each.case_count > 0, each.pk))
    if not dataset.case_count:
        sentence = f"{dataset.name} has logs and no cases yet. A model can draft them."
        return Place(CASES, sentence, "Draft cases", reverse("draft-cases", args=[dataset.pk]), needs_model)
    link = reverse("new-run", query={"dataset": f"{dataset.name}@{dataset.version}", "team": team.pk})
    sentence = f"{dataset.name} has cases, so a run can search for a better memory."
    return Place(SEARCH, sentence, "Set up a run", link, needs_model)
