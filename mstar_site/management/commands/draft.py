import argparse
from contextlib import suppress

from django.db import transaction

from benchmarks.data import datasets
from benchmarks.models import Dataset, Drafting
from intake import drafting
from intake.drafting.kinds import KINDS, NEEDS, in_words
from intake.drafting.reports import draft_report, drafting_report
from intake.drafting.running import DEFAULT_CASES
from mstar_runtime.text import counted, one_line
from mstar_site import wording
from mstar_site.management.command import REFUSED, UNFINISHED, MstarCommand, Result, add_caps, positive
from mstar_site.management.progress import WorkStatus, own_worker, work
from providers.billing.caps import Caps
from providers.billing.ledger import dollars
from providers.environment import cast_from_environment
from providers.models import ModelChoice
from teams.errors import Refused
from workers import jobs
from workers.models import Lane


class Command(MstarCommand):
    blank = {"drafted": 0, "accepted": 0, "error": None}

    def arguments(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument("dataset", metavar="D", help="a stored name, a path, or sample")
        parser.add_argument(
            "--cases", type=positive, default=DEFAULT_CASES, metavar="N", help=f"at most (default: {DEFAULT_CASES})"
        )
        parser.add_argument("--kind", action="append", choices=KINDS, help="only this kind; may be repeated")
        parser.add_argument("--accept", action="store_true", help="add the model's drafts to the dataset, unreviewed")
        parser.add_argument("--estimate", action="store_true", help="print what it would cost, and stop")
        add_caps(parser)

    def run(self, options: argparse.Namespace) -> Result:
        model, kinds = cast_from_environment(self.team).agent, options.kind or list(KINDS)
        if model.builtin:
            raise Refused(
                "Drafting needs a model, and the built-in reader cannot write questions. Set MSTAR_AGENT_MODEL, with "
                "OPENAI_API_KEY or OPENAI_BASE_URL."
            )
        dataset = datasets.find(self.team, options.dataset)
        earlier = drafting.like(dataset, model, options.cases, kinds)
        if options.estimate:
            return _estimate(dataset, model, options.cases, kinds)
        caps = Caps(options.max_cost, options.max_calls)
        with own_worker() as worker:
            with transaction.atomic():
                row = earlier or drafting.start(dataset, model, options.cases, caps, kinds)
                drafting.resume(row, caps)
                jobs.hold(row.account.lane, worker.row)
            with suppress(KeyboardInterrupt):
                work(worker, [row.account.lane], lambda: _status(row.pk))
            row = _fresh(row.pk)
            if not row.finished:
                jobs.pause(row.account.lane, "It was interrupted.", Lane.Pause.FAILURE)
        return _outcome(_fresh(row.pk), kinds, options.accept)


def _estimate(dataset: Dataset, model: ModelChoice, count: int, kinds: list[str]) -> Result:
    calls, cost = drafting.price(dataset, model, count, kinds)
    text = f"About {counted(calls, 'call')}. Cost: {'unknown' if cost is None else f'about {dollars(cost)}'}."
    return Result(text, {"status": "estimated", "estimate": {"calls": calls, "cost": cost}})


def _fresh(pk: int) -> Drafting:
    if row := Drafting.objects.select_related("account__lane").filter(pk=pk).first():
        return row
    raise Refused("Someone has just accepted or discarded these drafts.")


def _status(pk: int) -> WorkStatus:
    row = _fresh(pk)
    text = f"{counted(len(row.drafts), 'draft')} from {counted(row.done, 'try', 'tries')}"
    return WorkStatus(row.finished or row.account.lane.paused, text, len(row.drafts) / (row.wanted or 1))


def _outcome(row: Drafting, kinds: list[str], accept: bool) -> Result:
    drafts, data = drafting.waiting(row), drafting_report(row)
    data["drafts"] = [] if accept else [draft_report(*each) for each in drafts.items()]
    lines = [f"{each['number']}. {one_line(each['question'])} → {one_line(each['answer'])}" for each in data["drafts"]]
    made = ", ".join(f"{kind} {count}" for kind, count in data["kinds"].items())
    lines.append(f"The model {row.model} drafted {counted(len(drafts), 'case')} for {row.dataset} ({made}).")
    lines.append(in_words(row.dropped))
    if lacking := [kind for kind in kinds if kind not in data["kinds"]]:
        lines.append(f"Not tried: {', '.join(lacking)}. {NEEDS}")
    lines = [*filter(None, lines), wording.calls_and_cost(row.account)]
    if not row.finished:
        advice = "Nothing was accepted. The same command goes on from here, with a higher cap if it reached one."
        return Result("\n".join([*lines, data["error"], advice]), data, UNFINISHED)
    if not drafts:
        drafting.discard(row)
        error = "No draft passed the checks. Try a stronger model, or other kinds of question."
        return Result("\n".join([*lines, error]), data | {"error": error}, REFUSED)
    if not accept:
        advice = "They wait on the dataset's page. The same command with --accept takes them all, at no further cost."
        return Result("\n".join([*lines, advice]), data)
    left_out = list(drafting.unusable(row, list(drafts)).values())
    dataset, accepted = drafting.accept(row, list(drafts), None), len(drafts) - len(left_out)
    lines += [f"Added {counted(accepted, 'case')} to make {dataset}, labelled model-written."]
    lines += [f"Left out {each}" for each in left_out]
    data |= {"accepted": accepted, "waiting": 0, "dataset": str(dataset), "left_out": left_out}
    return Result("\n".join(lines), data)
