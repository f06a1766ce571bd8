"""Plans and starts a run, and finds runs and programs by name."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from django.db import transaction

from baselines import probing, references, services
from benchmarks.data import health, language
from benchmarks.evaluation.benches import bench_for
from benchmarks.models import Bench, Dataset
from evolution.library import published
from evolution.models import Candidate, Run
from evolution.search import cases, estimates, lessons, timeline
from evolution.search.conductor import conduct
from evolution.settings import LOOKUP_SEED, SEEDS, STRONG_SEED, Settings
from mstar_runtime.sandbox.trust import sha256_of
from mstar_runtime.text import clean
from programs import catalogue, species
from programs.models import Program
from programs.needs import unmet_need
from programs.stages import STRATEGY, constant
from providers import listing
from providers.billing.caps import Caps, check_caps, monthly_warnings
from providers.billing.ledger import open_account
from providers.choices import Cast
from teams import audit
from teams.errors import Refused
from teams.models import Team, User
from workers import jobs

DEFAULT_SEEDS = {"evolution": (STRONG_SEED, *SEEDS), "strategy": ("selfmem",), "gepa": ("vector-search",)}


@dataclass(frozen=True)
class RunPlan:
    dataset: Dataset
    settings: Settings
    cast: Cast
    external: bool = False
    caps: Caps = field(default_factory=Caps)
    seeds: Sequence[Program] = ()  # none means the usual ones
    name: str = ""
    baseline: Program | None = None  # what the verdict is stated against; None is the best seed

    @property
    def reflector(self) -> Run.Reflector:
        if self.external:
            return Run.Reflector.EXTERNAL
        return Run.Reflector.MODEL if self.cast.reflector else Run.Reflector.RULES

    def bench(self) -> Bench:
        cast = self.cast if self.settings.paper else language.with_embedder(self.cast, self.dataset)
        settings = self.settings
        return bench_for(self.dataset, cast, scorer=settings.scorer, limits=settings.limits, attempts=settings.attempts)

    def usable_seeds(self) -> list[Program]:
        programs = list(self.seeds) or [catalogue.builtin(self.dataset.team, name) for name in self._usual_seeds()]
        for program in programs:
            program.require_source()
        needs = [unmet_need(program.source, builtin_reader=self.cast.agent.builtin) for program in programs]
        if all(needs) or (self.seeds and any(needs)):
            raise Refused(next(f"{program}: {need}" for program, need in zip(programs, needs, strict=True) if need))
        return [program for program, need in zip(programs, needs, strict=True) if not need]

    def _usual_seeds(self) -> Sequence[str]:
        if self.settings.kind != "evolution":
            return DEFAULT_SEEDS[self.settings.kind]
        if self.settings.paper:
            return SEEDS
        usual = (STRONG_SEED, SEEDS[0]) if self.cast.agent.builtin else DEFAULT_SEEDS["evolution"]  # it extracts poorly
        return (*usual, LOOKUP_SEED) if self.cast.sources else usual

    def whole_settings(self) -> Settings:
        """Return the settings, with what follows from the seeds: a plain reference, and a trial of the species."""
        strong = any(seed.builtin and seed.name == STRONG_SEED for seed in self.usable_seeds())
        return replace(
            self.settings,
            references=self.settings.references or (SEEDS[0] if strong else ""),
            species_due=strong and not self.seeds and self.settings.rehearsals and bool(species.shipped()),
        )

    def digest(self) -> str:
        """Return a hash that two plans share if one repeats the other."""
        seeds, reflector = [seed.source for seed in self.usable_seeds()], self.cast.reflector
        return sha256_of(repr([self.bench().pk, reflector and reflector.pk, self.whole_settings(), seeds]))

    @cached_property
    def drawn_cases(self) -> cases.Cases:
        """Return the cases that a run would get now. The estimate, its warnings and its page share one draw."""
        return cases.draw(self.dataset, self.settings)

    def estimate(self) -> estimates.Estimate:
        chosen, seeds = self.drawn_cases, [seed.source for seed in self.usable_seeds()]
        reflector = None if self.external else self.cast.reflector
        return estimates.for_run(self.bench(), chosen, self.whole_settings(), seeds, reflector, baseline=self.baseline)

    @property
    def sealed_cases(self) -> int:
        return min(self.settings.test, len(health.unseen_scopes(self.dataset)))

    def smallest_gain(self) -> float | None:
        return health.smallest_gain(self.dataset, self.sealed_cases, lookups=bool(self.cast.sources))

    def warnings(self) -> list[str]:
        monthly = monthly_warnings(self.dataset.team_id, self.cast.paid, lambda: self.estimate().least)
        return [*self.model_warnings(), *monthly, *self._cap_warnings()]

    def model_warnings(self) -> list[str]:
        return listing.warnings((replace(self.cast, reflector=None) if self.external else self.cast).paid)

    def _cap_warnings(self) -> list[str]:
        if self.caps == Caps():
            return []
        bench, chosen = self.bench(), self.drawn_cases
        seeds = [seed.source for seed in self.usable_seeds()]
        test, static = estimates.Load(bench, chosen.test), estimates.Load(bench, chosen.static)
        _, least = estimates.least_for_a_verdict(
            test, static, seeds, seeds, self.whole_settings(), baseline=self.baseline
        )
        short = Caps(
            least.cost if self.caps.cost is not None and least.cost and self.caps.cost <= least.cost else None,
            round(least.calls) if self.caps.calls is not None and self.caps.calls <= least.calls else None,
        )
        if short == Caps():
            return []
        return [
            f"The cap of {self.caps} may be too small for a verdict: the seeds and the final test alone may take "
            f"{short}. A run pauses at its cap. Raise it, or use fewer static and test cases."
        ]

    def reach_baseline(self, by: User | None = None) -> None:
        """Check that an outside baseline works now, hours before the final test. Call it outside a transaction."""
        if self.baseline and self.baseline.kind:
            self.check()
            references.require_may_score(self.baseline, by)
            probing.require_working(self.baseline)

    def check(self) -> None:
        if self.baseline and (need := references.unmet_need(self.baseline, builtin_reader=self.cast.agent.builtin)):
            raise Refused(f"{self.baseline} cannot be the baseline. {need}")
        self._check_baselines_sources()
        cases.draw(self.dataset, self.settings)
        self.bench()
        check_caps(self.caps, self.cast.paid)
        kind = self.settings.kind
        if kind == "strategy" and not all(constant(seed.source, STRATEGY) for seed in self.usable_seeds()):
            raise Refused(f"Strategy refinement needs seeds that have a {STRATEGY}, such as selfmem.")
        if self.reflector == Run.Reflector.RULES and kind != "evolution":
            raise Refused(
                "The rule-based reflector cannot write prose. Choose a reflector model, or the external reflector."
            )

    def _check_baselines_sources(self) -> None:
        """Refuse to score a published baseline without the sources that it has in production."""
        version = self.baseline and published.version_meant(self.baseline)
        models = published.of_version(version).models if version else None
        granted = {source.name for source in self.cast.sources}
        if models and (missing := [name for name in models.sources or () if name not in granted]):
            raise Refused(
                f"{version} was published with the source {missing[0]}, so without it the verdict would be unfair. "
                "Grant that source, or choose another baseline."
            )


def start(
    plan: RunPlan, by: User | None = None, *, reached: bool = False, forks: Run | None = None, as_of: int | None = None
) -> Run:
    """Start the planned run. `reached` says that the caller has already called `reach_baseline`.

    A fork gives the run that it `forks`, and the generation, so that it inherits the lessons of that time.
    """
    if not reached:
        plan.reach_baseline(by)
    return _start(plan, plan.model_warnings(), by, forks, as_of)


@transaction.atomic
def _start(plan: RunPlan, warnings: list[str], by: User | None, forks: Run | None, as_of: int | None) -> Run:
    plan.check()
    dataset, caps = plan.dataset, plan.caps
    account = open_account(dataset.team, "", dataset_id=dataset.pk, flex=True, max_cost=caps.cost, max_calls=caps.calls)
    run = Run.objects.create(
        team=dataset.team,
        name=clean(plan.name).strip()[:200] or f"{dataset}, {plan.settings.preset}",
        author=by,
        account=account,
        bench=plan.bench(),
        test_bench=plan.bench(),
        against=plan.baseline and catalogue.keep(plan.baseline),
        reflector=plan.reflector,
        reflector_model=None if plan.external else plan.cast.reflector,
        stored_settings=plan.whole_settings().to_json(),
        plan_digest=plan.digest(),
    )
    account.lane.label = str(run)
    account.lane.save()
    Candidate.objects.bulk_create(
        Candidate(run=run, program=catalogue.keep(seed), number=0) for seed in plan.usable_seeds()
    )
    timeline.note(
        run,
        f"Started on {dataset}. Agent: {run.bench.agent_in_words}. Patches: {run.reflector_name}.",
        kind="steering",
        by=by,
    )
    if granted := run.bench.sources:
        timeline.note(run, f"Its programs may look things up in {', '.join(each.label for each in granted)}.")
    if run.against:
        timeline.note(run, f"The verdict will be stated against {run.against}.")
    lessons.inherit(run, forks, as_of)
    for warning in warnings:
        timeline.note(run, warning)
    audit.record(run.team, by, f"started {run}: {run.name}")
    jobs.request(account.lane, conduct, run.pk, conductor=True)
    return run


def find(team: Team, reference: str) -> Run:
    runs = Run.objects.filter(team=team).order_by("pk")
    number = reference.removeprefix("r")
    numbered = runs.filter(pk=number[:18]) if number.isdecimal() else runs.none()
    found = (runs if reference == "last" else numbered).last()
    if found is None:
        known = ", ".join(str(pk) for pk in runs.reverse().values_list("pk", flat=True)[:10])
        raise Refused(
            f"There is no run {reference!r}. " + (f"The newest are: {known}." if known else "None was started yet.")
        )
    return found


def find_memories(team: Team, names: Collection[str]) -> list[Program]:
    """Find each as `find_memory` does, and refuse to send one service's token to another."""
    hosts = {name.lower().split("/")[2].partition("#")[0] for name in names if references.is_address(name)}
    if len(hosts) > 1 and services.environment_token().strip():
        raise Refused(
            "MSTAR_MEMORY_TOKEN would go to more than one host. Add the services on the Models page, each with "
            "its own token, and give their names."
        )
    return [find_memory(team, name) for name in names]


def find_memory(team: Team, reference: str) -> Program:
    """Find an outside memory, or else a program as `find_program` does."""
    outside = references.find(team, reference, may_name_address=True, token=services.environment_token())
    return outside or find_program(team, reference)


def find_program(team: Team, reference: str) -> Program:
    """Find a program by name. `r3-best` is the best program of run 3, and `best` that of the newest run."""
    named = re.fullmatch(r"(?:(r\d+)-)?best", reference)
    if not named:
        return catalogue.find(team, reference)
    run = find(team, named[1] or "last")
    if run.leader is None:
        raise Refused(f"{run} has no best program until its seeds are scored.")
    return run.leader.program
