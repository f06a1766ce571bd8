import argparse
from pathlib import Path

from benchmarks.evaluation import tuning
from mstar_site.management import rehearsal_session
from mstar_site.management.command import MstarCommand, Result
from programs import approvals
from programs.patching import unified_diff
from programs.weights import weights_of
from teams.errors import Refused


class Command(MstarCommand):
    blank = dict.fromkeys(["before", "after", "values"])

    def arguments(self, parser: argparse.ArgumentParser) -> None:
        rehearsal_session.add_arguments(parser)
        parser.add_argument("--to", required=True, type=Path, metavar="FILE", help="where to write the tuned program")

    def run(self, options: argparse.Namespace) -> Result:
        if options.to.is_dir() or not options.to.parent.is_dir():
            raise Refused(f"Cannot write {options.to}: name a file in a folder that exists.")
        session = rehearsal_session.RehearsalSession.of(self.team, options)
        program = session.program(options.program)
        if options.estimate:
            return session.estimate([program], tuning.REHEARSALS)
        tuned = tuning.tune(program.source, session.bench, session.cases, session.charge)
        diff = unified_diff(program.source, tuned.source)
        try:
            options.to.write_text(tuned.source, encoding="utf-8")
        except OSError as error:
            raise Refused(f"Cannot write {options.to}: {error.strerror}.\n{diff}") from None
        approvals.inherit(self.team, tuned.source, program.source, f"{program}, tuned")
        spend, data = session.spent()
        wrote = f"Wrote {options.to}. Evidence is only a proxy, so score it with `mstar evaluate`."
        data |= {"before": tuned.before.shown, "after": tuned.after.shown, "values": weights_of(tuned.source)}
        data |= {"chars": [tuned.before.chars, tuned.after.chars], "changed": tuned.won}
        return Result("\n".join(filter(None, [diff.rstrip(), str(tuned), wrote, spend])), data)
