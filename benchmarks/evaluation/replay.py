"""An outside memory under evaluation. Each piece of work asks it afresh, and replays it only to resume."""

import hashlib
import json
import time
from collections.abc import Callable, Sequence
from dataclasses import astuple, dataclass, replace
from datetime import datetime

from baselines.kinds import KINDS
from baselines.kinds.base import Settling
from baselines.scopes import Scratch
from benchmarks.evaluation.hosting import DatasetHost
from benchmarks.models import Bench
from mstar_runtime.chat import FLEX, Message, Reply, Request, Usage
from mstar_runtime.contract import Episode, Outcome, Refusal
from mstar_runtime.errors import Unavailable
from mstar_runtime.memory import Earlier, MemorySystem, Models, Recall, Written
from mstar_runtime.sandbox.services import embedding_costs
from mstar_runtime.sources import granted
from mstar_runtime.text import clean
from programs.models import Program
from providers.billing import replies
from providers.billing.ledger import Charge
from providers.models import StoredReply

STAGE = "outside"
FAULT = "outside"  # a faults.Loss


@dataclass(frozen=True)
class Spend:
    """The whole time of some writes or recalls, the chat calls that they made through Mstar, and all their cost."""

    seconds: float = 0
    calls: int = 0
    tokens: int = 0
    cost: float = 0
    unpriced: int = 0
    remote_seconds: float = 0  # those of `seconds` that a model or a source took
    flex_calls: int = 0

    def __add__(self, other: "Spend") -> "Spend":
        return Spend(*(ours + theirs for ours, theirs in zip(astuple(self), astuple(other), strict=True)))


class OutsideMemory:
    """Times an outside memory, and stores each recall under all that was written before it. No failure is stored."""

    def __init__(self, program: Program, bench: Bench, models: Models, charge: Charge) -> None:
        kind = KINDS[program.kind]
        self.metered, self.computes = kind.metered, kind.computes
        self.writing, self.recalling = Spend(), Spend()
        self.shown = 0  # recalls that had any text
        self._program, self._bench, self._charge = program, bench, charge
        self._complete, self._models = models.complete, replace(models, complete=self._counted)
        self._scratch: Scratch | None = None
        self._unsent: list[Episode] = []  # their writes were replayed
        self._calls: list[Spend] = []
        self._waited = 0.0  # for those calls
        self._history = _digest(STAGE, charge.work, program.pk, bench.pk)

    def write(self, episodes: Sequence[Episode]) -> list[Written]:
        if not episodes:
            return []
        key = _digest(self._history, [astuple(each)[:5] for each in episodes])  # it is sent no metadata
        if stored := StoredReply.objects.filter(key=key).first():
            self._unsent += episodes
            outcomes, spend = [Outcome()] * len(episodes), Spend(**stored.usage)
        else:
            self._catch_up()
            results = [self._write(episode) for episode in episodes]
            outcomes, spend = [each[0] for each in results], sum((each[1] for each in results), self._settle())
            if not any(outcome.refusals for outcome in outcomes):
                self._store(key, [], "", spend)
        self.writing += spend
        self._history = _digest(key, [bool(outcome.refusals) for outcome in outcomes])
        return [Written(episode, None, outcome) for episode, outcome in zip(episodes, outcomes, strict=True)]

    def recall(self, questions: Sequence[str], now: datetime | None = None, earlier: Earlier = ()) -> list[Recall]:
        pairs = zip(questions, earlier or [()] * len(questions), strict=True)
        outcomes = [self._recall(question, now, turns) for question, turns in pairs]
        self.shown += sum(bool(outcome.text.strip()) for outcome in outcomes)
        return [Recall(None, outcome) for outcome in outcomes]

    def close(self) -> None:
        scratch, self._scratch = self._scratch, None
        if scratch:
            scratch.close()

    def _opened(self) -> Scratch:
        if self._scratch is None:
            lease = self._charge.lease
            self._scratch = Scratch(self._program, self._models, lease, DatasetHost(self._program, self._bench, lease))
        return self._scratch

    def _write(self, episode: Episode) -> tuple[Outcome, Spend]:
        outcome, spend = self._timed(lambda system: system.write([episode])[0].outcome)
        if not outcome.refusals:
            self._opened().note_written()
        return outcome, spend

    def _settle(self) -> Spend:
        return Spend(self._opened().use(lambda system: system.settle() if isinstance(system, Settling) else 0))

    def _recall(self, question: str, now: datetime | None, earlier: Sequence[Message]) -> Outcome:
        key = _digest(self._history, question, now, [message.to_json() for message in earlier])
        if stored := StoredReply.objects.filter(key=key).first():
            self.recalling += Spend(**stored.usage)
            return Outcome(stored.text)
        self._catch_up()
        outcome, spend = self._timed(lambda system: system.recall([question], now, [earlier])[0].outcome)
        if not outcome.refusals:
            self.recalling += spend
            self._store(key, [{"role": "user", "content": question}], outcome.text, spend)
        return outcome

    def _catch_up(self) -> None:
        for episode in self._unsent:
            if refusals := self._write(episode)[0].refusals:
                raise Unavailable(f"{self._program} failed on an episode that it took before. {refusals[0].words}")
        self._unsent.clear()

    def _timed(self, work: Callable[[MemorySystem], Outcome]) -> tuple[Outcome, Spend]:
        """Run and time one call. Its failure loses the case, since a zero would flatter the rival program."""

        def timed(system: MemorySystem) -> tuple[Outcome, Spend]:
            self._calls.clear()
            self._waited = 0
            started = time.monotonic()
            outcome = work(system)
            own = outcome.seconds or time.monotonic() - started - self._waited  # it may have timed itself
            costs = [*outcome.embedded, *embedding_costs(self._models.embedder)]
            vectors = Spend(cost=sum(cost or 0 for cost in costs), unpriced=costs.count(None))
            return outcome, sum([*self._calls, *_other_calls(outcome), vectors], Spend(own))

        try:
            outcome, spend = self._opened().use(timed)
        except Unavailable as error:
            if self._program.service:  # it calls no model of ours, so the outage is its own
                raise Unavailable(f"{self._program}: {error}") from None
            raise
        refusals = outcome.refusals or ((Refusal(FAULT, clean(outcome.error)),) if outcome.error else ())
        return Outcome(clean(outcome.text), refusals=refusals), replace(spend, seconds=max(spend.seconds, 0))

    def _counted(self, request: Request) -> Reply:
        """Make a model call, and count the time that the model took, without any wait at the door or replay."""
        started = time.monotonic()
        reply = self._complete(request)
        self._waited += time.monotonic() - started
        self._calls.append(_spend_of(reply.usage))
        return reply

    def _store(self, key: str, messages: list[dict[str, str]], text: str, spend: Spend) -> None:
        row = StoredReply(
            key=key,
            team_id=self._bench.team_id,
            dataset_id=self._bench.dataset_id,
            model=self._program.name,
            stage=STAGE,
            messages=messages,
            text=text,
            usage=vars(spend),
        )
        replies.store([row], self._charge.lease)


def _other_calls(outcome: Outcome) -> list[Spend]:
    """Return the cost of an inner program's items, queries and lookups, which do not go through `complete`.

    A lookup is no model call, and the program's own time already holds it.
    """
    replies = StoredReply.objects.filter(key__in=outcome.calls).exclude(stage="toolkit")
    return [
        Spend(remote_seconds=usage["seconds"]) if stage == granted.STAGE else _spend_of(Usage(**usage))
        for stage, usage in replies.values_list("stage", "usage")
    ]


def _spend_of(usage: Usage) -> Spend:
    tokens = usage.input_tokens + usage.output_tokens
    return Spend(usage.seconds, 1, tokens, usage.cost or 0, usage.cost is None, usage.seconds, usage.tier == FLEX)


def _digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, default=str, sort_keys=True).encode()).hexdigest()
