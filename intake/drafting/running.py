"""Prices a drafting, starts it, and runs it a batch at a time."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import Any

from django.db import transaction

from benchmarks.models import Dataset, Drafting
from intake.drafting import planning
from intake.drafting.batch import Batch
from intake.drafting.kinds import KINDS, NEEDS
from intake.drafting.passages import SHOWN_CHARS, SHOWN_PASSAGES, is_small
from intake.drafting.planning import Try
from mstar_runtime.chat import CHARS_A_TOKEN, Usage
from providers.billing.caps import Caps, check_caps
from providers.billing.ledger import Charge, open_account
from providers.billing.prices import price_of
from providers.doors import concurrency_of, open_door
from providers.models import Account, ModelChoice
from teams.errors import Refused
from workers import jobs
from workers.lease import Lease
from workers.models import Lane

BATCH = 32  # tries
FEWEST_TRIES = 8  # in a batch, so that the last few cases do not take a batch each
DEFAULT_CASES, MOST_CASES = 100, 900
LIKELY_TRIES = 1.5  # for each case; an assumption
CALLS_A_TRY = 3  # to write it, to guess its answer with no memory, and to check it


def price(dataset: Dataset, model: ModelChoice, count: int, kinds: Sequence[str] = ()) -> tuple[int, float | None]:
    """Return the likely calls, and their cost."""
    chars, scopes = sum(dataset.scopes.values_list("chars", flat=True)), max(dataset.scope_count, 1)
    shown = chars / scopes
    if not is_small(shown, dataset.episode_count / scopes):
        shown = min(shown, SHOWN_CHARS, SHOWN_PASSAGES * chars / dataset.episode_count)
    tries = min(math.ceil(count * LIKELY_TRIES), len(planning.mixed(dataset, count, kinds or list(KINDS))))
    each = price_of(model)(Usage(2 * int(shown / CHARS_A_TOKEN) + 1_400, 450))
    return tries * CALLS_A_TRY, None if each is None else each * tries


def start(dataset: Dataset, model: ModelChoice, count: int, caps: Caps, kinds: Sequence[str] = ()) -> Drafting:
    """Start to draft `count` cases. No `kinds` means all of them."""
    if model.builtin or model.options.get("embedding"):
        raise Refused("Drafting needs a chat model from a connection. Add one on the Models page.")
    check_caps(caps, [model])
    tries = plan(dataset, count, kinds)
    with transaction.atomic():
        account = open_account(
            dataset.team, f"Drafting for {dataset}", dataset_id=dataset.pk, max_cost=caps.cost, max_calls=caps.calls
        )
        drafting = Drafting.objects.create(
            team=dataset.team, dataset=dataset, model=model, account=account, episodes=tries, wanted=count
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
    if not (tries := planning.mixed(dataset, count, kinds or list(KINDS))):
        raise Refused(f"{dataset} allows none of these kinds of question. {NEEDS}")
    return [each.to_json() for each in tries]


def like(dataset: Dataset, model: ModelChoice, count: int, kinds: Sequence[str]) -> Drafting | None:
    """Find an earlier drafting with the same settings, which has not ended or whose drafts still wait."""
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
    missing = drafting.wanted - len(drafting.drafts)
    size = min(BATCH, max(2 * missing, FEWEST_TRIES))
    batch = Batch(drafting, [Try.from_json(each) for each in drafting.episodes[drafting.done :][:size]], missing)
    try:
        with open_door(drafting.model, "agent", Charge(drafting.account, lease)) as door:
            batch.run(door, concurrency_of(drafting.model))
    except Exception:
        if batch.kept:  # otherwise all stays as it was, so that going on replays every reply
            _save(drafting, batch, lease)
        raise
    _save(drafting, batch, lease)


def _save(drafting: Drafting, batch: Batch, lease: Lease) -> None:
    """Store the batch's drafts, move its ended tries ahead of the others, and ask for the next batch."""
    ended = batch.kept.keys() | batch.dropped.keys()
    with lease.saving():
        Lane.lock(drafting.account.lane_id)
        drafting.refresh_from_db(fields=["drafts"])  # a person may have edited or reviewed some meanwhile
        before, rest = drafting.episodes[: drafting.done], drafting.episodes[drafting.done :]
        others = [each for place, each in enumerate(rest) if place not in ended]
        drafting.episodes = [*before, *(rest[place] for place in sorted(ended)), *others]
        drafting.done += len(ended)
        drafting.drafts += [draft.to_json() for draft in batch.kept.values()]
        drafting.dropped = dict(Counter(each.code for each in batch.dropped.values()) + Counter(drafting.dropped))
        drafting.save(update_fields=["episodes", "done", "drafts", "dropped"])
        if not drafting.finished:
            jobs.request(drafting.account.lane, perform, drafting.pk)
