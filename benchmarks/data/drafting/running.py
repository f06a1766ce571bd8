"""Pricing a drafting, starting it, and the job that does it a batch at a time."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from typing import Any

from django.db import transaction

from benchmarks.data.drafting import checking, planning, writing
from benchmarks.data.drafting.checking import Asked
from benchmarks.data.drafting.drafts import Draft
from benchmarks.data.drafting.kinds import KINDS, NEEDS, Dropped, Reason
from benchmarks.data.drafting.passages import SHOWN_CHARS, SHOWN_PASSAGES, History, passage_of
from benchmarks.data.drafting.planning import Try
from benchmarks.models import Dataset, Drafting, Episode, Scope
from mstar_runtime.chat import CHARS_A_TOKEN, Usage
from mstar_runtime.door import Door
from mstar_runtime.errors import RequestFault
from providers.billing.caps import Caps, check_caps
from providers.billing.ledger import Charge, open_account
from providers.billing.prices import price_of
from providers.doors import concurrency_of, open_door
from providers.models import Account, ModelChoice
from teams.errors import Refused
from workers import jobs
from workers.lease import Lease
from workers.models import Lane

BATCH = 32
DEFAULT_CASES, MOST_CASES = 100, 900
LIKELY_TRIES = 1.5  # for each case; an assumption


def price(dataset: Dataset, model: ModelChoice, count: int, kinds: Sequence[str] = ()) -> tuple[int, float | None]:
    """The likely calls, and their cost."""
    chars = sum(dataset.scopes.values_list("chars", flat=True))
    episode, scope = chars / max(dataset.episode_count, 1), chars / max(dataset.scope_count, 1)
    if kinds:
        tries = min(math.ceil(count * LIKELY_TRIES), len(planning.mixed(dataset, count, kinds)))
        shown = int(min(SHOWN_CHARS, SHOWN_PASSAGES * episode, scope) / CHARS_A_TOKEN)
        calls, usage = 3, Usage(2 * shown + 1_400, 450)  # to write it, to check it, and to answer with no memory
    else:
        tries = min(count, dataset.episode_count)
        calls, usage = 1, Usage(int(min(episode, writing.EPISODE_CHARS) / CHARS_A_TOKEN) + 300, 150)
    each = price_of(model)(usage)
    return tries * calls, None if each is None else each * tries


def start(dataset: Dataset, model: ModelChoice, count: int, caps: Caps, kinds: Sequence[str] = ()) -> Drafting:
    """With no `kinds`, one fact from each of `count` episodes, of which only the quote is checked."""
    if model.builtin or model.options.get("embedding"):
        raise Refused("Drafting needs a chat model from a connection. Add one on the Models page.")
    check_caps(caps, [model])
    tries = plan(dataset, count, kinds)
    with transaction.atomic():
        account = open_account(
            dataset.team, f"Drafting for {dataset}", dataset_id=dataset.pk, max_cost=caps.cost, max_calls=caps.calls
        )
        wanted = count if kinds else None
        drafting = Drafting.objects.create(
            team=dataset.team, dataset=dataset, model=model, account=account, episodes=tries, wanted=wanted
        )
        jobs.request(account.lane, perform, drafting.pk)
    return drafting


def plan(dataset: Dataset, count: int, kinds: Sequence[str]) -> list[Any]:
    if dataset.environment:
        raise Refused(f"The cases of {dataset} are games, which cannot be drafted.")
    if not dataset.episode_count:
        raise Refused(f"{dataset} has no episodes to draft from. Load some first.")
    if not 1 <= count <= MOST_CASES:
        raise Refused(f"A drafting writes 1 to {MOST_CASES} cases, not {count:,}.")
    if unknown := [kind for kind in kinds if kind not in KINDS]:
        raise Refused(f"There is no kind of question {unknown[0]!r}. The kinds are {', '.join(KINDS)}.")
    if not kinds:
        return planning.plain_facts(dataset, count)
    if not (tries := planning.mixed(dataset, count, kinds)):
        raise Refused(f"{dataset} allows none of these kinds of question. {NEEDS}")
    return [each.to_json() for each in tries]


def like(dataset: Dataset, model: ModelChoice, count: int, kinds: Sequence[str]) -> Drafting | None:
    """An earlier drafting of the same, which has not ended or whose drafts still wait."""
    planned = planning.kinds_in(plan(dataset, count, kinds))
    rows = Drafting.objects.filter(dataset=dataset, model=model, wanted=count).order_by("-pk")
    return next((r for r in rows if planning.kinds_in(r.episodes) == planned and (r.waiting or not r.finished)), None)


@transaction.atomic
def resume(drafting: Drafting, caps: Caps) -> None:
    check_caps(caps, [drafting.model] if drafting.model else [])
    Lane.lock(drafting.account.lane_id)
    Account.objects.filter(pk=drafting.account_id).update(max_cost=caps.cost, max_calls=caps.calls)
    jobs.resume(drafting.account.lane)


def perform(drafting_id: int, lease: Lease) -> None:
    drafting = Drafting.objects.filter(pk=drafting_id).first()
    if drafting is None or drafting.model is None or drafting.finished:
        return
    size = min(BATCH, drafting.wanted - len(drafting.drafts)) if drafting.wanted else BATCH
    tries = [Try.from_json(each) for each in drafting.episodes[drafting.done :][:size]]
    batch = _Batch(drafting, tries)
    with (
        open_door(drafting.model, "agent", Charge(drafting.account, lease)) as door,
        ThreadPoolExecutor(concurrency_of(drafting.model)) as pool,
    ):
        futures = [pool.submit(batch.attempt, door, each) for each in tries]
        wait(futures, return_when=FIRST_EXCEPTION)
        pool.shutdown(cancel_futures=True)
    ended = {place: future for place, future in enumerate(futures) if not future.cancelled()}
    read = {place: batch.unless_repeated(future.result()) for place, future in ended.items() if not future.exception()}
    with lease.saving():  # even if some calls failed, as at a cap: the others are paid for
        _keep(drafting, read)
        if not drafting.finished:
            jobs.request(drafting.account.lane, perform, drafting.pk)
    for future in ended.values():
        future.result()


class _Batch:
    """All that its tries need from the database, so that their threads only call the model."""

    def __init__(self, drafting: Drafting, tries: Sequence[Try]) -> None:
        self._episodes = Episode.objects.select_related("scope").in_bulk([each.episode for each in tries])
        self._checked = drafting.wanted is not None
        scopes = {episode.scope for episode in self._episodes.values()} if self._checked else set[Scope]()
        self._histories = {scope.pk: History(list(scope.episodes.order_by("position"))) for scope in scopes}
        cases = drafting.dataset.versions.latest("version").cases.select_related("scope")
        records = [case.record for case in cases.filter(scope__name__in=[scope.name for scope in scopes])]
        self._asked = Asked([*records, *(draft.with_evidence for draft in planning.waiting_in(drafting.dataset))])

    def attempt(self, door: Door, each: Try) -> Draft | Reason:
        if (episode := self._episodes.get(each.episode)) is None:
            return Reason.GONE
        try:
            if not self._checked:
                return writing.plain_fact(door, episode)
            history = self._histories[episode.scope_id]
            draft = writing.write(door, each.kind, passage_of(episode, each.passage), history)
            if self._asked.repeated_by(draft.with_evidence):
                return Reason.DUPLICATE
            checking.check(door, draft, history)
        except Dropped as dropped:
            return dropped.reason
        except RequestFault:
            return Reason.NO_REPLY
        return draft

    def unless_repeated(self, outcome: Draft | Reason) -> Draft | Reason:
        """Tries that ran side by side could not see each other's drafts."""
        if self._checked and isinstance(outcome, Draft):
            if self._asked.repeated_by(outcome.with_evidence):
                return Reason.DUPLICATE
            self._asked.add(outcome.with_evidence)
        return outcome


def _keep(drafting: Drafting, read: Mapping[int, Draft | Reason]) -> None:
    """The tries that ended move ahead of those that did not."""
    Lane.lock(drafting.account.lane_id)
    drafting.refresh_from_db(fields=["drafts"])  # a person may have edited or reviewed some meanwhile
    before, rest = drafting.episodes[: drafting.done], drafting.episodes[drafting.done :]
    drafting.episodes = [*before, *(rest[at] for at in read), *(each for at, each in enumerate(rest) if at not in read)]
    drafting.done += len(read)
    drafting.drafts += [each.to_json() for each in read.values() if isinstance(each, Draft)]
    reasons = Counter(each.code for each in read.values() if isinstance(each, Reason))
    drafting.dropped = dict(reasons + Counter(drafting.dropped))
    drafting.save(update_fields=["episodes", "done", "drafts", "dropped"])
