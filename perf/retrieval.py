"""Evidence shown by `hybrid-search` on open cases, with the built-in models, and the fit of its default weights.

Run: python -m perf.retrieval [evidence|languages|weights]

`weights` deals each dataset's scopes into three folds, and scores each fold with weights fitted on the other two: on
all the datasets together, as the defaults are, and then on its own alone. First it prints the weights to paste in.
"""

import random
import sys
import tempfile
from pathlib import Path
from statistics import fmean

from perf.facts import LANGUAGES, facts
from perf.harness import mstar, new_home, samples, start_django
from tests.scripted.models import jsonl

SAMPLES = {
    "locomo": ["locomo/locomo7.json"],
    "beam": ["beam/chats/100K"],
    "longmemeval": ["longmemeval/longmemeval_oracle60.json.gz"],
    "support": ["support/langfuse.jsonl.gz", "support/questions.jsonl"],
}
FOLDS = 3
LEAST_CASES = 150  # a smaller dataset's cases are repeated in the joint fit, so that it has a say
SPREAD = 2.5  # of the scores, which gives the program's MARGIN its sense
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
    """Return a function that rehearses a source on the open cases, or on those of some folds."""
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
    scopes = sampling.by_scope(sampling.shuffled(dataset, "static"))
    fold_of = {case.id: number % FOLDS for number, scope in enumerate(scopes) for case in scope}

    def rehearse(source, folds=range(FOLDS), **options):
        return rehearsals.rehearse(source, bench, [case for case in cases if fold_of[case] in folds], charge, **options)

    return rehearse


def compare(label: str, reference: object) -> None:
    from programs.catalogue import builtin_sources

    rehearse = rehearser(reference)
    found = {name: rehearse(builtin_sources()[name]) for name in ("hybrid-search", "vector-search")}
    figures = (
        f"{name} {each.shown:.1%} of {len(each.shares)} in {each.chars:.0f} characters" for name, each in found.items()
    )
    print(f"{label}: {'; '.join(figures)}", flush=True)


def saved(records: list[dict]) -> Path:
    path = Path(tempfile.mkdtemp(prefix="mstar-perf-")) / "data.jsonl"
    path.write_text(jsonl(records))
    return path


def all_data() -> dict[str, object]:
    for name, paths in SAMPLES.items():
        mstar("load", *(samples() / path for path in paths), "--name", f"{name}-sample")
    return {name: f"{name}-sample" for name in SAMPLES} | {"sample": "sample", "tickets": saved(tickets())}


def evidence() -> None:
    for name, reference in all_data().items():
        compare(name, reference)


def languages() -> None:
    for language in LANGUAGES:
        compare(language, saved(facts(language)))


def weights() -> None:
    from benchmarks.evaluation.fitting import fit
    from programs.catalogue import builtin_sources
    from programs.weights import weights_of, with_weights

    source = builtin_sources()["hybrid-search"]
    start = dict.fromkeys(weights_of(source)["WEIGHTS"], 0.0) | {"meaning": SPREAD}  # it knows nothing of any fold
    rehearsers = {name: rehearser(reference) for name, reference in all_data().items()}
    examples = {name: [[] for _ in range(FOLDS)] for name in rehearsers}
    for name, rehearse in rehearsers.items():
        for fold in range(FOLDS):
            rehearse(source, [fold], examples=examples[name][fold])

    def outside(name, fold):
        return [example for other, part in enumerate(examples[name]) if other != fold for example in part]

    def joint(fold):
        repeats = {name: max(1, LEAST_CASES // len(outside(name, None))) for name in examples}
        return fit([example for name in examples for example in outside(name, fold) * repeats[name]], start)

    print(f"WEIGHTS = {joint(None)}", flush=True)
    defaults = [joint(fold) for fold in range(FOLDS)]
    for name, rehearse in rehearsers.items():
        own = [fit(outside(name, fold), default) for fold, default in enumerate(defaults)]
        for label, fitted in (("default", defaults), ("its own", own)):
            parts = [rehearse(with_weights(source, {"WEIGHTS": each}), [fold]) for fold, each in enumerate(fitted)]
            shares = [share for part in parts for share in part.shares.values()]
            chars = sum(part.chars * len(part.shares) for part in parts) / len(shares)
            print(f"{name}, {label}: {fmean(shares):.3f} of {len(shares)} in {chars:.0f} characters", flush=True)


if __name__ == "__main__":
    new_home()
    start_django()
    for name in sys.argv[1:] or ("evidence", "languages"):
        {"evidence": evidence, "languages": languages, "weights": weights}[name]()
