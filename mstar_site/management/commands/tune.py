import argparse
from pathlib import Path

from benchmarks.evaluation import tuning
from mstar_site.management import rehearsal_session
from mstar_site.management.command import MstarCommand, Result, positive
from programs import approvals
from teams.errors import Refused


class Command(MstarCommand):
    blank = dict.fromkeys(["before", "after", "values"])

    def arguments(self, parser: argparse.ArgumentParser) -> None:
        rehearsal_session.add_arguments(parser)
        parser.add_argument("--to", required=True, type=Path, metavar="FILE", help="where to write the tuned program")
        parser.add_argument("--trials", type=positive, default=tuning.TRIALS, metavar="N", help="default: %(default)s")
        parser.add_argument("--chars", type=positive, metavar="N", help="the most context, on average, to allow")

    def run(self, options: argparse.Namespace) -> Result:
        if options.to.is_dir() or not options.to.parent.is_dir():
            raise Refused(f"Cannot write {options.to}: name a file in a folder that exists.")
        session = rehearsal_session.RehearsalSession.of(self.team, options)
        program = session.program(options.program)
        if options.estimate:
            return session.estimate([program], options.trials + 1)
        tuned = tuning.tune(program.source, session.rehearse, options.trials, most_chars=options.chars)
        try:
            options.to.write_text(tuned.source, encoding="utf-8")
        except OSError as error:
            raise Refused(f"Cannot write {options.to}: {error.strerror}. The values are {tuned.values}.") from None
        approvals.inherit(self.team, tuned.source, program.source, f"{program}, tuned")
        spend, data = session.spent()
        lines = [
            f"Before, it {rehearsal_session.in_words(tuned.before)}.",
            f"After, it {rehearsal_session.in_words(tuned.after)}.",
            *(f"  {name} = {value}" for name, value in tuned.values.items()),
            f"Wrote {options.to}. Evidence is only a proxy, so score it with `mstar evaluate`.",
        ]
        data |= {"before": tuned.before.shown, "after": tuned.after.shown, "values": tuned.values}
        return Result("\n".join([*lines, spend]), data | {"chars": [tuned.before.chars, tuned.after.chars]})
