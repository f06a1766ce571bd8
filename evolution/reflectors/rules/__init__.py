"""The reflector that needs no model. It reads the parent's failures, and applies the known remedy for the commonest."""

from evolution.policies.likeness import duplicate_of
from evolution.reflectors.brief import Brief, Proposal
from evolution.reflectors.rules.remedies import REMEDIES
from evolution.reflectors.rules.symptoms import Symptoms
from programs.patching import PatchError, apply_patch, unified_diff
from programs.stages import frozen_violation


class RuleReflector:
    def propose(self, brief: Brief) -> Proposal | None:
        symptoms = Symptoms(brief)
        known = {str(number): source for number, source in enumerate(sorted(brief.known_sources), 1)}
        refused = {change.title for change in brief.history if change.outcome == "rejected"}
        refused |= {patch.title for patch in brief.returned}
        failed = {
            c.title for c in brief.history if c.score is not None and c.score < (c.parent_score or 0) and not c.ancestor
        }
        ideas = [idea for remedy in REMEDIES if (idea := remedy(brief.source, symptoms)) and idea.title not in refused]
        for idea in sorted(ideas, key=lambda idea: (idea.title in failed, -idea.weight)):
            try:
                source = apply_patch(brief.source, idea.patch)
            except PatchError:  # the parent lacks the code that this remedy changes
                continue
            if not (duplicate_of(source, known) or frozen_violation(brief.source, source, brief.frozen)):
                return Proposal(idea.title, idea.diagnosis, unified_diff(brief.source, source))
        return None
