"""How often a failure's cause is the one known by construction. Run: python -m perf.causes [agreement|scale] [SEED]

A program in the sandbox cuts episodes into pieces, and loses each case's evidence at a stage drawn for it. What it
returns beside the evidence is the pieces that look most like it. It logs what it returned, and the true cause comes
from that log alone. The scripted agent answers every case wrongly. Only open cases are used.
"""

import json
import random
import sys
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from benchmarks.causes import Cause
from benchmarks.data.splits import seal
from benchmarks.evaluation.attempts import Attempt
from benchmarks.evaluation.results import Tracer
from benchmarks.evaluation.stream import Answered
from benchmarks.scorers.base import Score
from formats import read_files, read_sample
from formats.base import Options
from formats.records import CaseRecord, Contents, Span
from formats.source import files_at
from mstar_runtime.chat import Message
from mstar_runtime.contract import Episode, Outcome, Store
from mstar_runtime.memory import Memory, Models, Recall
from perf.harness import samples

LIMIT = 30_000
CUTTINGS = {"episodes": 0, "lines": -1, "chunks of 500": 500, "chunks of 200": 200, "chunks of 80": 80}
WRONG = Attempt("I do not know.", Score(0.0, "Scripted."))
PROGRAM = """
import json
import re
from dataclasses import dataclass

INSTRUCTION_KNOWLEDGE_ITEM = INSTRUCTION_QUERY = INSTRUCTION_RESPONSE = ALWAYS_ON_KNOWLEDGE = ""
LIMITS = {"read_chars": %(limit)d}
SIZE, DROPPED = %(size)d, %(dropped)r


@dataclass
class KnowledgeItem:
    text: str


@dataclass
class Query:
    text: str


def spans(text):
    if SIZE < 0:
        return [line.span() for line in re.finditer(".+", text)]
    return [(at, min(at + (SIZE or len(text)), len(text))) for at in range(0, len(text), SIZE or len(text))]


def pairs(text):
    words = re.findall(r"[a-z0-9]+|\\w", text.lower())
    return set(zip(words, words[1:]))


class KnowledgeBase:
    def __init__(self, toolkit):
        self.toolkit, self.pieces = toolkit, []

    def write(self, item, raw_text):
        episode = self.toolkit.episode
        prefix = f"[{episode.time:%%Y-%%m-%%d}] " if SIZE and episode.time else ""
        if episode.id not in DROPPED:
            self.pieces += [(episode.id, a, b, prefix + raw_text[a:b]) for a, b in spans(raw_text)]

    def read(self, query):
        order = json.loads(query.text)
        own = [p for p in self.pieces if any(p[0] == e and p[1] < b and a < p[2] for e, a, b in order["spans"])]
        like = pairs(order["like"])
        others = sorted((p for p in self.pieces if p not in own), key=lambda p: -len(like & pairs(p[3])))
        others = others[: 12 if SIZE else 4]
        before, after = others[::2], others[1::2]
        chosen = before + after if order["fate"] == "hide" else before + own[::-1] + after
        if order["fate"] in ("cut", "clip"):
            chosen = others + own
            head = sum(len(p[3]) + 1 for p in others)
            if order["fate"] == "clip" and own:
                episode, start, end, text = own[0]
                first, last = next((a, b) for e, a, b in order["spans"] if e == episode and start < b and a < end)
                head += max(0, len(text) - (end - start) + min(end, first + (last - first) // 4) - start)
            chosen.insert(0, ("", 0, 0, " " * max(0, LIMITS["read_chars"] - head - 1)))
        at, log = 0, []
        for episode, start, end, text in chosen:
            at += len(text) + 1
            log.append([episode, start, end, max(start, end - max(0, at - 1 - LIMITS["read_chars"]))])
        return "\\n".join(p[3] for p in chosen) + "\\n@log@" + json.dumps(log)
"""

TOWNS = ["York", "Leeds", "Bath", "Hull", "Derby", "Newcastle upon Tyne"]
CITIES = ["北京", "南京", "上海", "广州", "成都", "西安"]
PARCEL = (
    "Order{id} update: your parcel has left our warehouse and is now on its way to the collection point in {value}."
)
FOOTER = " ".join(
    f"If you have a question about {topic}, our {team} team will reply within {days} working days of your message."
    for topic, team, days in zip(
        ("returns", "refunds", "damage", "customs", "privacy", "invoices", "vouchers", "delays"),
        ("support", "billing", "claims", "export", "legal", "accounts", "sales", "depot"),
        ("two", "three", "four", "five", "six", "seven", "eight", "nine"),
        strict=True,
    )
)


@dataclass(frozen=True)
class Template:
    text: str
    values: list[str]
    updates: int = 1  # records of each id, each with another value
    copies: int = 1
    per_episode: int = 1
    answered: bool = True  # the expected answer is the value, and not "yes"
    footer: str = ""


TEMPLATES = {
    "ids and towns": Template(PARCEL, TOWNS),
    "ids alone": Template(PARCEL, TOWNS[:1]),
    "numbers": Template(
        "The meter in flat {id} was read today, and showed {value} units.", ["2.5", "25", "250", "52"], 2
    ),
    "updates": Template(PARCEL, TOWNS, updates=3),
    "updates, yes or no": Template(PARCEL, TOWNS, updates=3, answered=False),
    "duplicates": Template(PARCEL, TOWNS, updates=2, copies=2),
    "unspaced": Template("订单{id}更新:您的包裹已离开我们的仓库,正在送往位于{value}的取件点。", CITIES, updates=3),
    "long boilerplate": Template(PARCEL, TOWNS, updates=2, footer=" " + FOOTER),
    "logs of ten": Template(PARCEL, TOWNS, updates=3, per_episode=10),
    "forms": Template("Ticket {id}\nQueue: parcels and letters\nTown: {value}\nStatus: waiting for the courier", TOWNS),
}


@dataclass(frozen=True)
class Scope:
    episodes: list[Episode]
    cases: list[CaseRecord]


def templated(template: Template, seed: int, ids: int = 40) -> Scope:
    draw = random.Random(seed)
    records = [(n, value) for n in range(95, 95 + ids) for value in draw.sample(template.values, template.updates)]
    records *= template.copies
    draw.shuffle(records)
    episodes, cases = [], []
    for start in range(0, len(records), template.per_episode):
        name, text = f"e{start}", ""
        for number, value in records[start : start + template.per_episode]:
            record = template.text.format(id=number, value=value)
            span = Span(name, len(text), len(text) + len(record + template.footer))
            question, answer = (Message("user", f"What of {number}?"),), value if template.answered else "yes"
            extra = {"facts": [[name, span.start, span.start + len(record)]]}
            cases.append(CaseRecord("s", str(len(cases)), question, answer, evidence=(span,), extra=extra))
            text += record + template.footer + "\n"
        episodes.append(Episode(name, text.rstrip(), datetime(2026, 1, 1) + timedelta(hours=7 * start)))
    return Scope(episodes, cases)


def open_scopes(contents: Contents) -> Iterator[Scope]:
    cases = [case for case, sealed in zip(contents.cases, seal(contents.cases), strict=True) if not sealed]
    for name in dict.fromkeys(case.scope for case in cases):
        episodes = [Episode(e.id, e.text, e.time) for e in contents.episodes if e.scope == name]
        yield Scope(episodes, [case for case in cases if case.scope == name and case.evidence])


class PassingAgent:
    """Hands the program its orders as the query."""

    context_chars = LIMIT

    def query(self, declaration, question, earlier, now):
        return {"text": question}, ()


def facts(case: CaseRecord, episodes: list[Episode]) -> list[list[tuple[str, int, int]]]:
    """For each piece of evidence, its place in its episode and in every exact duplicate of that episode."""
    texts = {episode.id: episode.text for episode in episodes}
    spans = case.extra.get("facts") or [(span.episode, span.start, span.end) for span in case.evidence]
    return [[(e.id, start, end) for e in episodes if e.text == texts[name]] for name, start, end in spans]


def true_cause(pieces: list[list[tuple[str, int, int]]], dropped: set[str], log: list[list]) -> Cause:
    def covered(copies, column):
        return any(
            set(range(start, end)) <= {at for row in log if row[0] == name for at in range(row[1], row[column] + 1)}
            for name, start, end in copies
        )

    if any(all(name in dropped for name, _, _ in copies) for copies in pieces):
        return Cause.NOT_STORED
    if not all(covered(copies, 2) for copies in pieces):
        return Cause.NOT_RETRIEVED
    return Cause.WRONG_ANSWER if all(covered(copies, 3) for copies in pieces) else Cause.CUT


def causes(scope: Scope, size: int, seed: int, most: int = 60) -> Iterator[tuple[Cause, Cause | None]]:
    """The true cause of each failure, and the Tracer's."""
    draw, texts = random.Random(seed), {episode.id: episode.text for episode in scope.episodes}
    dropped = set(draw.sample(sorted(texts), len(texts) // 5))
    cases = draw.sample(scope.cases, min(most, len(scope.cases)))
    pieces = [facts(case, scope.episodes) for case in cases]
    orders = [
        {
            "fate": draw.choice(["hide", "hide", "cut", "clip", "show", "show"]),
            "spans": [span for copies in own for span in copies],
            "like": " ".join(texts[s.episode][s.start : s.end] for s in case.evidence),
        }
        for case, own in zip(cases, pieces, strict=True)
    ]
    source = PROGRAM % {"limit": LIMIT, "size": size, "dropped": sorted(dropped)}
    with Memory(source, Models(PassingAgent(), None, None)) as memory:
        written = memory.write(scope.episodes)
        recalls = memory.recall([json.dumps(order) for order in orders])
        stores = memory.snapshot()
    answers, truths = [], []
    for case, own, recall in zip(cases, pieces, recalls, strict=True):
        text, log = recall.outcome.text.split("\n@log@")
        answers.append(Answered(case, Recall(None, replace(recall.outcome, text=text), text[:LIMIT]), WRONG))
        truths.append(true_cause(own, dropped, json.loads(log)))
    ours = [result.cause for result in Tracer(scope.episodes, written, (), stores, {}).results(answers)]
    return zip(truths, ours, strict=True)


def line(name: str, rows: list[tuple]) -> str:
    agreed = sum(row[0] == row[1] for row in rows) / len(rows)
    misses = Counter(f"{row[0]} as {row[1]}" for row in rows if row[0] != row[1])
    listed = ", ".join(f"{count} {miss}" for miss, count in misses.most_common())
    return f"{name:<40}{len(rows):>6} failures  {agreed:6.1%}  {listed}"


def agreement(seed: int) -> None:
    datasets = {
        "sample": {"": list(open_scopes(read_sample()))},
        "LoCoMo": {"": list(open_scopes(read_files(files_at([samples() / "locomo/locomo7.json"]), Options())))},
        "templated": {name: [templated(template, seed)] for name, template in TEMPLATES.items()},
    }
    for dataset, kinds in datasets.items():
        rows = {
            (kind, cutting): [row for n, scope in enumerate(scopes) for row in causes(scope, size, 100 * seed + n)]
            for kind, scopes in kinds.items()
            for cutting, size in CUTTINGS.items()
        }
        print(line(dataset, [row for each in rows.values() for row in each]))
        for part in filter(None, (*CUTTINGS, *kinds)):
            print(line(f"  {part}", [row for key, each in rows.items() if part in key for row in each]), flush=True)


def scale(seed: int) -> None:
    """A memory holds four episodes in five, and returns none of the evidence, so every case searches the copy."""
    beam = read_files(files_at([samples() / "beam/chats/1M/9"]), Options())
    scopes = {"BEAM's 1M chat": next(open_scopes(beam))}
    scopes |= {f"{3 * ids:,} records": templated(TEMPLATES["updates"], seed, ids) for ids in (1_000, 10_000)}
    for name, scope in scopes.items():
        rows = tuple((episode.text,) for number, episode in enumerate(scope.episodes) if number % 5)
        stores = [Store("attribute", "notes", ("value",), rows, len(rows))]
        text = "\n".join(row[0] for row in rows[-30:])[:3_000]
        cases = scope.cases[: max(20, len(scope.cases) // 30)]
        answers = [Answered(case, Recall(None, Outcome(text), text), WRONG) for case in cases]
        started = time.process_time()
        list(Tracer(scope.episodes, (), (), stores, {}).results(answers))
        print(f"{name}, {len(cases):,} cases: {time.process_time() - started:.2f} s")


if __name__ == "__main__":
    seed = next((int(word) for word in sys.argv[1:] if word.isdigit()), 1)
    for name in [word for word in sys.argv[1:] if not word.isdigit()] or ("agreement", "scale"):
        {"agreement": agreement, "scale": scale}[name](seed)
