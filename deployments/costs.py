"""What a change of version would cost, and the verdict behind it. Both are shown before anything is spent."""

from dataclasses import dataclass
from pathlib import Path

from django.db.models import Count, Sum

from benchmarks.models import Dataset
from deployments import stores
from deployments.models import Deployment
from deployments.team_models import team_choice
from evolution.models import FinalTest
from evolution.search.estimates import CALLS, Estimate, Work
from evolution.search.usage import assumed_reasoning
from mstar_runtime.analysis import methods_that_call_a_model, uses_item, uses_vectors
from mstar_runtime.chat import CHARS_A_TOKEN, Usage
from mstar_runtime.serving import upgrade
from mstar_runtime.serving.cli import REFUSALS
from mstar_runtime.text import counted
from programs.models import Version
from programs.needs import unmet_need
from programs.stages import asked_limits
from providers.billing.ledger import Charge, dollars
from providers.models import Account, ModelChoice
from teams.errors import Refused


@dataclass(frozen=True)
class Cost:
    version: Version
    backlog: upgrade.Backlog
    models: tuple[ModelChoice, ...]  # the paid ones that the build would call
    dollars: tuple[float, float] | None  # None where a price is unknown

    @property
    def sentence(self) -> str:
        if not self.backlog.episodes and not self.backlog.calls:
            return f"{self.version} has no episode to take in first, so the build costs nothing."
        size = f"{counted(self.backlog.episodes, 'episode')} of {counted(self.backlog.scopes, 'scope')}"
        start = f"{self.version} must first take in {size}."
        if not self.models:
            return f"{start} That calls no paid model."
        names = " and ".join(model.name for model in self.models)
        chats = any(not model.options.get("embedding") for model in self.models)
        calls = f", with up to {counted(self.backlog.calls, 'chat call')}" if chats else ""
        if self.dollars is None:
            return f"{start} That uses {names}{calls}, at an unknown price."
        amounts = " to ".join(dict.fromkeys(map(dollars, self.dollars)))
        return f"{start} That uses {names}{calls}, and costs about {amounts}."

    def to_json(self) -> dict[str, object]:
        counts = {name: getattr(self.backlog, name) for name in ("scopes", "episodes", "calls")}
        return counts | {"cost": self.dollars and [round(each, 4) for each in self.dollars]}


def of_change(deployment: Deployment, version: Version, fill: Dataset | None = None) -> Cost:
    """Estimate building a version on a deployment, which may be unsaved. It calls no model, but starts a sandbox."""
    paid = paid_models(deployment, version)
    backlog, store = upgrade.Backlog(), stores.place(deployment)
    if not isinstance(store, Path) or store.exists():
        try:
            backlog = upgrade.backlog(stores.memory_class(deployment, version, _free()), store)
        except REFUSALS as error:
            raise Refused(str(error)) from None
    if fill := fill or deployment.fill:
        backlog += _backlog_of(fill, version.program.source)
    works, tokens = {}, backlog.chars // CHARS_A_TOKEN
    if backlog.calls and (agent := paid.get("agent")):
        prompt, reply = CALLS["extract"][:2]
        call = Usage(int(prompt + tokens / max(backlog.episodes, 1)), reply + assumed_reasoning(agent))
        works[agent] = Work.of(agent, call, 1) * backlog.calls
    if backlog.episodes and uses_vectors(version.program.source) and (embedder := paid.get("embedder")):
        works[embedder] = Work.of(embedder, Usage(int(tokens)), 1)
    total = sum(works.values(), Work())
    low, high = (ends := Estimate.around(total, total)).low.cost, ends.high.cost
    return Cost(version, backlog, tuple(works), None if low is None or high is None else (low, high))


def paid_models(deployment: Deployment, version: Version) -> dict[str, ModelChoice]:
    """Return the paid models that a version would be served with, by role. Refuse one that cannot be served."""
    scored = stores.memory_class(deployment, version, _free()).scored
    paid = team_choice(version, scored, _free()).paid
    if unmet_need(version.program.source, builtin_reader="agent" not in paid):
        raise Refused(
            f"{version} needs a chat model, and was published with none. Evaluate the program with one of the team's "
            "models, and publish it again under another name."
        )
    return paid


def verdict_of(version: Version) -> FinalTest | None:
    """Return the latest sealed test in which the version's program was the finalist."""
    return FinalTest.objects.filter(best__program=version.program_id, concluded=True).order_by("pk").last()


def _free() -> Charge:
    return Charge(Account(), free=True)


def _backlog_of(dataset: Dataset, source: str) -> upgrade.Backlog:
    """Count a dataset's episodes as if the store had none of them, and the program's own calls at their most."""
    sums = dataset.scopes.aggregate(n=Count("pk"), count=Sum("episode_count", default=0), size=Sum("chars", default=0))
    occasions, limits = {"write": sums["count"], "read": 0, "consolidate": sums["n"]}, asked_limits(source)
    calls = sum(occasions[method] * limits[f"{method}_calls"] for method in methods_that_call_a_model(source))
    if uses_item(source):
        calls += sums["count"]
    return upgrade.Backlog(sums["n"], sums["count"], sums["size"], calls)
