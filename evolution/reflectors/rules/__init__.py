"""The reflector that needs no model: it counts symptoms, and applies the known technique for the commonest."""

from collections.abc import Iterator

from evolution.policies.likeness import duplicate_of
from evolution.reflectors.base import Tools
from evolution.reflectors.brief import Brief, Proposal
from evolution.reflectors.rules.remedies import REMEDIES, Idea
from evolution.reflectors.rules.symptoms import Symptoms
from programs.patching import PatchError, apply_patch, unified_diff
from programs.stages import frozen_violation

TUNING = "Fit the weights to the evidence"
OUT_OF_REACH = 0.1  # behind the best program; no known technique is worth paying for on such a parent


class RuleReflector:
    def propose(self, brief: Brief, tools: Tools | None = None) -> Proposal | None:
        if brief.overview and brief.score < brief.overview.best_score - OUT_OF_REACH:
            return None
        known = {str(number): source for number, source in enumerate(sorted(brief.known_sources), 1)}
        refused = {change.title for change in brief.history if change.outcome == "rejected"}
        refused |= {patch.title for patch in brief.returned}
        failed = {
            c.title for c in brief.history if c.score is not None and c.score < (c.parent_score or 0) and not c.ancestor
        }
        ideas = (idea for idea in _ideas(brief) if idea.title not in refused)
        for idea in sorted(ideas, key=lambda idea: (idea.title in failed, -idea.weight)):
            source = _applied(idea, brief.source, tools)
            fresh = source != brief.source and not duplicate_of(source, known)
            if fresh and not frozen_violation(brief.source, source, brief.frozen):
                return Proposal(idea.title, idea.diagnosis, unified_diff(brief.source, source))
        return None


def _ideas(brief: Brief) -> Iterator[Idea]:
    found = Symptoms(brief)
    yield from (idea for remedy in REMEDIES if (idea := remedy(brief.source, found)))
    if found.unfound and not any(change.title == TUNING and change.ancestor for change in brief.history):
        diagnosis = f"In {found.of(found.unfound)} the evidence was not retrieved. These weights show more of it."
        yield Idea(TUNING, diagnosis, "", 0.25 * len(found.unfound))


def _applied(idea: Idea, source: str, tools: Tools | None) -> str:
    if idea.title == TUNING:
        return tools.tuned(source) if tools else source
    try:
        return apply_patch(source, idea.patch)
    except PatchError:  # the parent lacks the code that this remedy changes
        return source
