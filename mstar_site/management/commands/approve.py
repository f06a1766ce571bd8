import argparse

from evolution.control import reviews, runs
from evolution.models import Patch
from mstar_runtime.sandbox import may_run
from mstar_runtime.sandbox.trust import sha256_of
from mstar_site.management.command import MstarCommand, Result, positive
from programs import approvals
from programs.patching import unified_diff
from teams.accounts import ensure_owner
from teams.errors import Refused


class Command(MstarCommand):
    def arguments(self, parser: argparse.ArgumentParser) -> None:
        parser.epilog = approvals.MEANING
        what = parser.add_mutually_exclusive_group(required=True)
        what.add_argument("program", nargs="?", metavar="PROGRAM", help="a file or a stored name")
        what.add_argument("--patch", type=positive, metavar="N", help="a patch that waits for review")
        how = parser.add_mutually_exclusive_group()
        how.add_argument("--show", action="store_true", help="print the code, and approve nothing")
        how.add_argument("--withdraw", action="store_true", help="end the approval")

    def run(self, options: argparse.Namespace) -> Result:
        return self._patch(options) if options.patch else self._program(options)

    def _patch(self, options: argparse.Namespace) -> Result:
        patch = Patch.objects.filter(team=self.team, pk=min(options.patch, 2**62)).first()
        if patch is None:
            raise Refused(f"There is no patch {options.patch}.")
        source = patch.final_source
        if options.show:
            return _result(unified_diff(patch.parent.program.source, source), source)
        if options.withdraw:
            return _withdraw(source)
        meaning = "" if may_run(source) else f" {approvals.MEANING}"
        reviews.decide(patch, "approve", ensure_owner())
        resume = f"Continue with `mstar evolve --resume {patch.generation.run_id}`."
        return _result(f"Approved “{patch}”.{meaning}\n{resume}", source)

    def _program(self, options: argparse.Namespace) -> Result:
        program = runs.find_program(self.team, options.program)
        if options.show:
            return _result(program.source, program.source)
        if options.withdraw:
            return _withdraw(program.source)
        if error := approvals.approve_and_try(program, ensure_owner()).error:
            raise Refused(f"{program} is approved, but fails its trial run: {error}")
        return _result(f"{program} may run unconfined until it changes. {approvals.MEANING}", program.source)


def _withdraw(source: str) -> Result:
    approvals.withdraw(sha256_of(source), ensure_owner())
    return _result("The approval is withdrawn.", source)


def _result(text: str, source: str) -> Result:
    sha256 = sha256_of(source)
    return Result(f"{text}\nSHA-256 {sha256}", {"ok": True, "error": None, "sha256": sha256, "source": source})
