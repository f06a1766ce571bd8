"""The job that asks the reflector for one patch."""

from evolution.models import Generation, Run
from evolution.reflectors.brief import Brief, Proposal
from evolution.reflectors.model import ModelReflector
from evolution.reflectors.rules import RuleReflector
from evolution.search import progress
from evolution.search.briefing import brief_for
from evolution.search.vetting import examine
from mstar_runtime.errors import RequestFault
from providers.doors import open_door
from providers.ledger import Charge
from workers.lease import Lease


def reflect(generation_id: int, lease: Lease) -> None:
    due = Generation.objects.filter(pk=generation_id, state=Generation.State.REFLECTING)
    generation = due.first()
    if generation is None or not progress.needs_patch(generation):
        return
    brief, patch, problem = brief_for(generation), None, ""
    try:
        if proposal := _propose(generation, brief, lease):
            patch = examine(generation, brief, proposal, generation.run.reflector_name)
    except RequestFault as fault:
        problem = f"The reflector gave no patch. {fault}"
    with lease.saving():
        if (generation := due.first()) is None:
            return
        if patch:
            patch.save()
        elif problem:
            progress.conclude(generation, Generation.Outcome.DISCARDED, problem)
        else:
            progress.pass_over(generation)


def _propose(generation: Generation, brief: Brief, lease: Lease) -> Proposal | None:
    run: Run = generation.run
    if run.reflector_model is None:
        return RuleReflector().propose(brief)
    with open_door(run.reflector_model, "reflector", Charge(run.account, lease, generation.parent.program_id)) as door:
        return ModelReflector(door, run.reflector_model.options.get("context_tokens")).propose(brief)
