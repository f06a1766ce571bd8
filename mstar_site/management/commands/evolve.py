import argparse
import os
from dataclasses import replace
from typing import Any

from django.db import transaction

from baselines import services
from benchmarks.data import datasets
from benchmarks.evaluation import losses
from evolution.control import retrying, reviews, runs, steering
from evolution.library import inheriting
from evolution.models import Generation, Run
from evolution.reporting import failures_fixed, reports
from evolution.reporting.status import standing_of
from evolution.search import budgets, verdicts
from evolution.settings import LIVE, OPTIONS, PRESETS, TYPES, Settings
from mstar_site import wording
from mstar_site.management import cast_flags
from mstar_site.management.command import DONE, UNFINISHED, MstarCommand, Result, add_caps
from mstar_site.management.progress import WorkStatus, own_worker, work
from programs.trial import require_valid
from providers import webhooks
from providers.billing.caps import Caps
from providers.choices import Cast
from providers.environment import cast_from_environment, followed, is_from_environment
from workers import jobs

ACTOR = steering.Actor()


class Command(MstarCommand):
    def arguments(self, parser: argparse.ArgumentParser) -> None:
        what = parser.add_mutually_exclusive_group(required=True)
        what.add_argument("--dataset", metavar="D", help="a stored name, a path, or sample")
        what.add_argument("--resume", metavar="RUN", help="a run's number, or last")
        parser.add_argument("--preset", choices=list(PRESETS), help="default: default")
        cast_flags.add_prompt_flag(parser)
        cast_flags.add_source_flag(parser)
        add_caps(parser)
        parser.add_argument("--estimate", action="store_true", help="print what it would cost, and stop")
        parser.add_argument(
            "--reflector", choices=["external", "rules"], help="default: MSTAR_REFLECTOR_MODEL, or else rules"
        )
        parser.add_argument(
            "--from",
            dest="seeds",
            action="append",
            default=[],
            metavar="PROGRAM",
            help="a seed; give it again for more",
        )
        parser.add_argument(
            "--baseline", metavar="MEMORY", help="what the verdict is stated against; default: the best seed"
        )
        parser.add_argument("--retry-lost", action="store_true", help="with --resume: try its lost cases again")
        parser.add_argument("--name", default="")
        for name in OPTIONS:
            parser.add_argument(f"--{name.replace('_', '-')}", **_flag(name))

    def run(self, options: argparse.Namespace) -> Result:
        if options.resume:
            self._check_resumable(options)
        elif options.retry_lost:
            self.parser.error("--retry-lost goes with --resume")
        plan = None if options.resume else self._plan(options)
        for warning in plan.warnings() if plan else ():
            self.stderr.write(warning)
        if plan and options.estimate:
            return _estimate(plan)
        if plan:
            plan.reach_baseline()
        with own_worker() as worker:
            with transaction.atomic():
                run = runs.start(plan, reached=True) if plan else self._resume(options)
                jobs.hold(run.lane, worker.row)
            try:
                work(worker, [run.lane], _Watcher(run, from_start=bool(plan)).status)
            except KeyboardInterrupt:
                if not Run.objects.get(pk=run.pk).ended:
                    steering.pause(run, steering.Actor(reason="Interrupted."))
        webhooks.flush(run.team)
        run = Run.objects.get(pk=run.pk)
        done = run.status == Run.Status.FINISHED and not run.retrying
        return Result(_summary(run), reports.run_report(run), DONE if done else UNFINISHED)

    def _check_resumable(self, options: argparse.Namespace) -> None:
        fixed = [*({*OPTIONS} - {*LIVE, "generations"}), "preset", "baseline", "system_prompt", "source"]
        given = [name for name in sorted(fixed) if getattr(options, name) is not None]
        if options.estimate:
            given.append("estimate")
        if given:
            self.parser.error(f"--{given[0].replace('_', '-')} does not go with --resume")

    def _plan(self, options: argparse.Namespace) -> runs.RunPlan:
        team = self.team
        settings = Settings.of(options.preset or "default", **{name: getattr(options, name) for name in OPTIONS})
        seeds = [runs.find_program(team, name) for name in options.seeds]
        baseline = None if options.baseline is None else runs.find_memory(team, options.baseline)
        for program in [*seeds, *([baseline] if baseline and not baseline.kind else [])]:
            require_valid(program)
        cast, caps = cast_from_environment(team), Caps(options.max_cost, options.max_calls)
        cast = cast_flags.with_sources(cast_flags.with_prompt(cast, options.system_prompt), options.source)
        named = [*zip(seeds, options.seeds, strict=True), *([(baseline, options.baseline)] if baseline else [])]
        cast, note = inheriting.inherit(cast, named, _chosen(cast, options))
        if note:
            self.stderr.write(note)
        cast = replace(cast, reflector=None) if options.reflector else cast
        dataset, external = datasets.find(team, options.dataset), options.reflector == "external"
        return runs.RunPlan(dataset, settings, cast, external, caps, seeds, options.name, baseline=baseline)

    def _resume(self, options: argparse.Namespace) -> Run:
        run = runs.find(self.team, options.resume)
        account = run.account
        if run.against and run.against.service:
            services.follow(run.against.service, services.environment_token())
        if not run.ended:
            steering.recast(run, followed(run.cast, rename=run.baseline is None), ACTOR)
            self._warn_of_ignored_flags(run, options)
        if options.max_cost is not None or options.max_calls is not None:
            cost = account.max_cost if options.max_cost is None else options.max_cost
            calls = account.max_calls if options.max_calls is None else options.max_calls
            steering.set_caps(run, Caps(cost, calls), ACTOR)
        steering.adjust(run, ACTOR, **{name: getattr(options, name) for name in LIVE})
        planned = run.generations.filter(manual=False).count() if run.ending else run.settings.generations
        if (options.generations or 0) > planned:
            steering.add_generations(run, options.generations - planned, ACTOR)
        if not (options.retry_lost and run.ended):  # a stopped run stays stopped
            steering.resume(run, ACTOR)
        if options.retry_lost:
            retrying.retry_run(run)
        return run

    def _warn_of_ignored_flags(self, run: Run, options: argparse.Namespace) -> None:
        for model in dict.fromkeys(each for each in run.cast.paid if not each.options.get("embedding")):
            effort = model.options.get("reasoning_effort")
            if not is_from_environment(model):
                if options.reasoning_effort or options.output_tokens:
                    self.stderr.write(f"{model} was chosen in the browser, and keeps the options that it has there.")
            elif model != run.bench.answerer and options.reasoning_effort not in (None, effort):
                self.stderr.write(f"{model} keeps its reasoning effort, since the run has scores from it.")


class _JoinWithCommas(argparse.Action):
    """A flag that may be repeated. Its values are joined into one string."""

    def __call__(self, parser: object, options: argparse.Namespace, value: Any, flag: str | None = None) -> None:
        setattr(options, self.dest, ", ".join(filter(None, [getattr(options, self.dest), value])))


def _flag(name: str) -> dict[str, Any]:
    option = OPTIONS[name]
    about = {"help": f"{option.label}. {option.help}".strip()}
    if TYPES[name] is bool:
        return about | {"action": argparse.BooleanOptionalAction}
    if option.listed:
        return about | {"action": _JoinWithCommas, "metavar": option.listed}
    if option.choices:
        return about | {"choices": list(option.choices), "metavar": "|".join(filter(None, option.choices))}
    return about | {"type": TYPES[name], "metavar": "N" if option.range else "TEXT"}


class _Watcher:
    def __init__(self, run: Run, *, from_start: bool) -> None:
        self._id = run.pk
        self._last_event = 0 if from_start else run.events.latest("pk").pk

    def status(self) -> WorkStatus:
        lane_busy = jobs.pending(Run.objects.get(pk=self._id).lane)
        run = Run.objects.select_related("account__lane").get(pk=self._id)
        events = list(run.events.filter(pk__gt=self._last_event).order_by("pk"))
        self._last_event = events[-1].pk if events else self._last_event
        over = (run.status != Run.Status.RUNNING or run.lane.paused) and not lane_busy
        done = run.generations.filter(state=Generation.State.DONE).count()
        fraction = (done + bool(run.baseline_id)) / (run.settings.generations + 2)
        text = standing_of(run).text[:60] if os.isatty(2) else ""
        news = [event.text for event in events if not event.link.endswith("/verdict/")]  # the summary gives the verdict
        return WorkStatus(over, text, fraction, news)


def _estimate(plan: runs.RunPlan) -> Result:
    estimate = plan.estimate()
    data = {
        "status": "estimated",
        "estimate": estimate.to_json(),
        "smallest_gain": plan.smallest_gain(),
        "warnings": plan.warnings(),
    }
    return Result(f"{wording.estimate_text(estimate)}\n{wording.power(plan)}", data)


def _chosen(cast: Cast, options: argparse.Namespace) -> set[str]:
    """Return the roles that the settings and flags fill. Settings that name an agent stand for all the models."""
    chosen = {role for role, value in vars(cast).items() if value and role != "agent"}
    if options.reflector:
        chosen.add("reflector")
    return chosen if cast.agent.builtin else chosen | set(inheriting.MODELS)


def _summary(run: Run) -> str:
    lines = [f"{run}: {standing_of(run).text}", ""]
    for candidate in run.candidates.select_related("program", "evaluation").order_by("number", "pk"):
        score = f"{candidate.score:.3f}" if candidate.scored else candidate.status.replace("_", " ")
        lines.append(f"{'*' if candidate == run.leader else ' '} {candidate!s:<22}{score:<14}{candidate.program.title}")
        if excess := budgets.excess(candidate, run.settings.budgets):
            lines.append(f"    Over the budget: it takes {excess}.")
        if candidate.evaluation and (lost := losses.describe(candidate.evaluation)):
            lines.append(f"    {lost}")
    lines.append("")
    if not run.verdict and (earlier := run.last_test):
        lines.append(f"Before the search went on: {verdicts.sentence(earlier)}")
    if test := run.verdict:
        lines += [verdicts.sentence(test), *verdicts.warnings(test), *verdicts.side_by_side(test)]
        lines += failures_fixed.sentences(test)
        lines += (f"On the same cases, {e.program} scores {e.score:.3f}." for e in test.references.all() if e.scored)
        if test.proven and not run.retrying:
            lines.append(f"Ship it with `mstar export {test.best.program} --to DIR`.")
    elif run.generations.filter(state=Generation.State.AWAITING).exists():
        lines.append(
            f"Read `mstar brief {run.pk}`, look closer with `mstar tool`, answer with `mstar propose {run.pk} FILE`, "
            f"then `mstar evolve --resume {run.pk}`."
        )
    elif patch := reviews.waiting(run.team).filter(generation__run=run, untried=True).first():
        lines.append(
            f"There is no sandbox here, so patch {patch.pk} waits for your approval. Read it with "
            f"`mstar approve --patch {patch.pk} --show`, and leave out --show to let it run with your own rights."
        )
    else:
        lines.append(f"Continue with `mstar evolve --resume {run.pk}`, or on its page.")
    return "\n".join([*lines, wording.calls_and_cost(run.account)])
