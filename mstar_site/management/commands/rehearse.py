import argparse

from benchmarks.evaluation.rehearsals import Rehearsed
from mstar_runtime.errors import Unavailable
from mstar_site.management import rehearsal_session
from mstar_site.management.command import DONE, REFUSED, UNFINISHED, MstarCommand, Result

EXITS = {"rehearsed": DONE, "invalid": REFUSED, "not_applicable": REFUSED, "not_measured": UNFINISHED}


class Command(MstarCommand):
    blank = {
        **dict.fromkeys(["status", "shown", "rank", "chars", "gained", "lost", "error"]),
        "cases": 0,
        "calls": {"sent": 0, "cached": 0},
    }

    def arguments(self, parser: argparse.ArgumentParser) -> None:
        rehearsal_session.add_arguments(parser)
        parser.add_argument("--against", metavar="PROGRAM", help="count the cases gained and lost against this one")

    def run(self, options: argparse.Namespace) -> Result:
        session = rehearsal_session.RehearsalSession.of(self.team, options)
        programs = [session.program(name) for name in filter(None, [options.program, options.against])]
        if options.estimate:
            return session.estimate(programs)
        found = [_rehearsed(session, program.source) for program in programs]
        spend, data = session.spent()
        for program, each in zip(programs, found, strict=True):
            if each.error:
                data |= {"status": each.status, "error": each.error}
                return Result(f"{program} was not rehearsed. {each.error}\n{spend}", data, EXITS[each.status])
        own, *others = found
        lines = [
            f"{program} {rehearsal_session.in_words(each)}. "
            f"The first evidence has a mean reciprocal rank of {each.rank_in_words}.{each.crashes_in_words}"
            for program, each in zip(programs, found, strict=True)
        ]
        data |= {"status": own.status, "shown": own.shown, "rank": own.rank, "chars": own.chars}
        data["cases"] = len(own.shares)
        for other in others:
            gained, lost = len(own.gained(other)), len(other.gained(own))
            against = {"shown": other.shown, "rank": other.rank, "chars": other.chars}
            data |= {"gained": gained, "lost": lost, "against": against}
            lines.append(f"Cases gained: {gained:,}. Cases lost: {lost:,}.")
        if left_out := len(session.cases) - len(own.shares):
            lines.append(f"Cases left out, with no evidence to look for or with a failed call: {left_out:,}.")
        return Result("\n".join([*lines, spend]), data)


def _rehearsed(session: rehearsal_session.RehearsalSession, source: str) -> Rehearsed:
    try:
        return session.rehearse(source)
    except Unavailable as error:
        return Rehearsed(status="not_measured", error=str(error))
