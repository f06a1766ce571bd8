"""The job that asks the reflector for one patch."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial

from evolution.models import Generation, Run
from evolution.reflectors.base import Reflector
from evolution.reflectors.investigating import InvestigatingReflector
from evolution.reflectors.model import ModelReflector
from evolution.reflectors.rules import RuleReflector
from evolution.search import progress, timeline
from evolution.search.briefing import brief_for
from evolution.search.experiments.investigation import Investigation
from evolution.search.vetting import examine
from mstar_runtime.errors import RequestFault
from providers.billing.ledger import Charge
from providers.doors import open_door
from workers.lease import Lease


def reflect(generation_id: int, lease: Lease) -> None:
    due = Generation.objects.filter(pk=generation_id, state=Generation.State.REFLECTING)
    generation = due.first()
    if generation is None or not progress.needs_patch(generation):
        return
    brief, patch, problem = brief_for(generation), None, ""
    try:
        with REFLECTORS[generation.run.reflector](generation, lease) as reflector:
            proposal = reflector.propose(brief, Investigation(generation, _charge(generation, lease)))
        if proposal:
            patch = examine(generation, brief, proposal, generation.run.reflector_name)
    except RequestFault as fault:
        problem = f"The reflector gave no patch. {fault}"
    with lease.saving():
        if (generation := due.first()) is None:
            return
        if patch:
            patch.keep()
        elif problem:
            progress.conclude(generation, Generation.Outcome.DISCARDED, problem)
        else:
            progress.pass_over(generation)


@contextmanager
def _model(generation: Generation, lease: Lease) -> Iterator[Reflector]:
    run, model = generation.run, generation.run.reflector_model
    assert model is not None
    steps, context = run.settings.tool_steps * (run.settings.kind != "strategy"), model.options.get("context_tokens")
    with open_door(model, "reflector", _charge(generation, lease)) as door:
        yield (
            InvestigatingReflector(door, steps, context, partial(timeline.note, run))
            if steps
            else ModelReflector(door, context)
        )


def _charge(generation: Generation, lease: Lease) -> Charge:
    return Charge(generation.run.account, lease, generation.parent.program_id)


# How each kind is opened. The external one needs no job: its answer arrives through `reviews.propose`.
REFLECTORS: dict[str, Callable[[Generation, Lease], AbstractContextManager[Reflector]]] = {
    Run.Reflector.MODEL: _model,
    Run.Reflector.RULES: lambda generation, lease: nullcontext(RuleReflector()),
}
