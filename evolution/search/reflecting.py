"""The job that asks the reflector for one patch."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from evolution.models import Generation, Run
from evolution.reflectors.base import Reflector
from evolution.reflectors.investigating import InvestigatingReflector
from evolution.reflectors.model import ModelReflector
from evolution.reflectors.rules import RuleReflector
from evolution.search import lessons, progress, timeline
from evolution.search.briefing import brief_for
from evolution.search.experiments.investigation import Investigation
from evolution.search.vetting import examine
from mstar_runtime.errors import CutWhileReasoning, OverAllowance, PromptCut, RequestFault, Unavailable
from providers.billing.ledger import Charge
from providers.doors import open_door
from workers.lease import Lease

UNREAD = "The reflector cannot read a whole brief."


def reflect(generation_id: int, lease: Lease) -> None:
    due = Generation.objects.filter(pk=generation_id, state=Generation.State.REFLECTING)
    generation = due.first()
    if generation is None or not progress.needs_patch(generation):
        return
    brief, proposal, patch, problem = brief_for(generation), None, None, ""
    try:
        with _open_reflector(generation, lease) as reflector:
            proposal = reflector.propose(brief, Investigation(generation, _charge(generation, lease)))
        if proposal:
            patch = examine(generation, brief, proposal, generation.run.reflector_name, lease)
    except (CutWhileReasoning, OverAllowance, PromptCut) as fault:  # the next generation would fare no better
        raise Unavailable(f"The reflector gave no patch. {fault}") from None
    except RequestFault as fault:
        problem = f"The reflector gave no patch. {fault}"
    with lease.saving():
        if (generation := due.first()) is None:
            return
        if proposal and patch:
            patch.keep()
            lessons.learn(generation, proposal)
            _warn_once(generation.run, proposal.warnings)
        elif problem:
            progress.conclude(generation, Generation.Outcome.DISCARDED, problem)
        else:
            progress.pass_over(generation)


def _warn_once(run: Run, warnings: tuple[str, ...]) -> None:
    """Put the run's first warnings on the timeline, which a command prints. Each patch also keeps its own."""
    if warnings and not run.events.filter(text__startswith=UNREAD).exists():
        timeline.note(run, " ".join([UNREAD, *warnings]))


@contextmanager
def _open_reflector(generation: Generation, lease: Lease) -> Iterator[Reflector]:
    """Open the run's reflector. The external one needs no job: its answer arrives through `reviews.propose`."""
    run, model = generation.run, generation.run.reflector_model
    if run.reflector == Run.Reflector.RULES:
        yield RuleReflector()
        return
    assert model is not None
    steps, context = run.settings.tool_steps, model.options.get("context_tokens")
    with open_door(model, "reflector", _charge(generation, lease)) as door:
        if steps and run.settings.kind != "strategy":
            yield InvestigatingReflector(door, steps, context, partial(timeline.note, run))
        else:
            yield ModelReflector(door, context)


def _charge(generation: Generation, lease: Lease) -> Charge:
    return Charge(generation.run.account, lease, generation.parent.program_id)
