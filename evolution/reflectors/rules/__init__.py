"""The reflector that needs no model: it counts symptoms, and applies the known technique for the commonest."""

from evolution.policies.likeness import duplicate_of
from evolution.reflectors.base import Tools
from evolution.reflectors.brief import Brief, Change, Proposal
from evolution.reflectors.rules.remedies import REMEDIES
from evolution.reflectors.rules.symptoms import Symptoms
from programs.patching import PatchError, apply_patch, unified_diff
from programs.stages import frozen_violation

OUT_OF_REACH = 0.1  # behind the best program; no known technique is worth paying for on such a parent


class RuleReflector:
    def propose(self, brief: Brief, tools: Tools | None = None) -> Proposal | None:
        if brief.overview and brief.score < brief.overview.best_score - OUT_OF_REACH:
            return None
        known = {str(number): source for number, source in enumerate(sorted(brief.known_sources), 1)}
        spent = {change.title for change in brief.history if not _gained(change)}
        spent |= {patch.title for patch in brief.returned}
        found = Symptoms(brief)
        ideas = (idea for remedy in REMEDIES if (idea := remedy(brief.source, found)) and idea.title not in spent)
        for idea in sorted(ideas, key=lambda idea: -idea.weight):
            try:
                source = apply_patch(brief.source, idea.patch)
            except PatchError:  # the parent lacks the code that this remedy changes
                continue
            fresh = source != brief.source and not duplicate_of(source, known)
            if fresh and not frozen_violation(brief.source, source, brief.frozen):
                return Proposal(idea.title, idea.diagnosis, unified_diff(brief.source, source))
        return None


def _gained(change: Change) -> bool:
    """Tell whether a patch beat its parent. Only such a one is worth trying on another."""
    return change.outcome == "scored" and (change.score or 0) > (change.parent_score or 0)
