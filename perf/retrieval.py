"""Evidence shown by `hybrid-search` and by `vector-search`, on open cases, with the built-in models.

Run: python -m perf.retrieval [evidence|languages|speed]
"""

import random
import sys
import time
from pathlib import Path

from perf.facts import LANGUAGES, facts
from perf.harness import files, new_home, samples, start_django

TOWNS = ("York", "Leeds", "Bath", "Derby", "Hull", "Ely", "Ripon", "Truro", "Wells", "Exeter")
FORM = (
    "Ticket {number}\nCustomer: {name}\nTown: {town}\nStatus: waiting for the courier\n"
    "Thank you for writing to us about your parcel. We are sorry that it has not arrived, and are looking into it.\n"
    "Our team answers on working days between nine and five. Please quote your ticket's number in every message.\n"
    "This message and its attachments are confidential. If it was not meant for you, please tell us and delete it.\n"
    "To stop these messages, change the settings of your account at any time, or reply with the word STOP."
)
NOTICE = (
    "Order{number} update: your parcel has left our warehouse and is now on its way to the collection point in {town}."
)


def tickets() -> list[dict]:
    """Model-written templates: 100 notices and 100 forms, and a question about every other one."""
    rng, records = random.Random(0), []
    for number in range(100, 300):
        town, notice = rng.choice(TOWNS), number < 200
        text = (NOTICE if notice else FORM).format(number=number, town=town, name=f"customer{rng.randrange(40)}")
        question = f"Where is Order{number} going?" if notice else f"Which town is ticket {number} from?"
        records.append({"id": number, "text": text})
        records += [{"question": question, "answer": town, "evidence": [number], "split": "train"}] * (number % 2)
    return records


def rehearser(reference: object, most: int | None = None):
    from benchmarks.data import datasets, language, sampling
    from benchmarks.evaluation import rehearsals
    from benchmarks.evaluation.benches import bench_for
    from providers.billing.ledger import Charge, open_account
    from providers.choices import Cast, builtin_reader
    from teams.accounts import find_team

    team = find_team(None)
    dataset = datasets.find(team, str(reference))
    bench = bench_for(dataset, language.with_embedder(Cast(builtin_reader(team)), dataset), scorer="token-f1")
    cases, charge = sampling.take(dataset, "static", most), Charge(open_account(team, ""), free=True)
    return lambda source: rehearsals.rehearse(source, bench, cases, charge)


def compare(label: str, reference: object) -> None:
    from programs.catalogue import builtin_sources

    rehearse = rehearser(reference)
    found = {name: rehearse(builtin_sources()[name]) for name in ("hybrid-search", "vector-search")}
    figures = (
        f"{name} {each.shown:.1%} of {len(each.shares)} in {each.chars:.0f} characters" for name, each in found.items()
    )
    print(f"{label}: {'; '.join(figures)}", flush=True)


def saved(records: list[dict]) -> Path:
    return files(records)[0]


def evidence() -> None:
    compare("sample", "sample")
    compare("tickets", saved(tickets()))
    compare("BEAM 100K", samples() / "beam" / "chats" / "100K")


def languages() -> None:
    for language in LANGUAGES:
        compare(language, saved(facts(language)))


def speed() -> None:
    """A patch to the logic, once its parent has been rehearsed."""
    from programs.catalogue import builtin_sources

    rehearse, source = rehearser(samples() / "locomo" / "locomo7.json"), builtin_sources()["hybrid-search"]
    for label, program in (("parent", source), ("patch", source.replace("TOP_K = 5", "TOP_K = 6"))):
        started, found = time.monotonic(), rehearse(program)
        print(
            f"{label}: {found.shown:.1%} of {len(found.shares)} cases, in {time.monotonic() - started:.1f} s",
            flush=True,
        )


if __name__ == "__main__":
    new_home()
    start_django()
    for name in sys.argv[1:] or ("evidence", "languages", "speed"):
        {"evidence": evidence, "languages": languages, "speed": speed}[name]()
