"""A model drafts cases from episodes. Only those that a person accepts enter the dataset, labelled model-written."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

from django.db import transaction

from benchmarks.data import curation
from benchmarks.formats.ids import fingerprint
from benchmarks.models import Dataset, Drafting, Episode
from benchmarks.records import CaseRecord, Span
from mstar_runtime.calls.structured import parse_fields, schema_of
from mstar_runtime.chat import CHARS_A_TOKEN, Message, Request, Usage
from mstar_runtime.contract import Field
from mstar_runtime.door import Door
from mstar_runtime.errors import RequestFault
from mstar_runtime.templates import template_in
from providers.billing.caps import Caps, check_caps
from providers.billing.ledger import Charge, open_account
from providers.billing.prices import price_of
from providers.doors import concurrency_of, open_door
from providers.models import ModelChoice
from teams.errors import Conflict, Refused
from teams.models import User
from workers import jobs
from workers.lease import Lease

EPISODE_CHARS = 12_000
BATCH = 32
_FIELDS = tuple(Field(name, {"type": "string"}) for name in ("question", "answer", "quote"))


def price(dataset: Dataset, model: ModelChoice, count: int) -> tuple[int, float | None]:
    """The calls, and their likely cost."""
    calls = min(count, dataset.episode_count)
    chars = sum(dataset.scopes.values_list("chars", flat=True)) / max(dataset.episode_count, 1)
    each = price_of(model)(Usage(int(min(chars, EPISODE_CHARS) / CHARS_A_TOKEN) + 300, 150))
    return calls, None if each is None else each * calls


@transaction.atomic
def start(dataset: Dataset, model: ModelChoice, count: int, caps: Caps) -> Drafting:
    if model.builtin or not dataset.episode_count:
        raise Refused("Drafting needs episodes, and a model from a connection. Add one on the Models page.")
    check_caps(caps, [model])
    rows = Episode.objects.filter(scope__datasets=dataset).values_list("pk", "scope__name", "key")
    chosen = [pk for pk, *_ in sorted(rows, key=lambda row: fingerprint(str(dataset.version), *row[1:]))[:count]]
    account = open_account(
        dataset.team, f"Drafting for {dataset}", dataset_id=dataset.pk, max_cost=caps.cost, max_calls=caps.calls
    )
    drafting = Drafting.objects.create(
        team=dataset.team, dataset=dataset, model=model, account=account, episodes=chosen
    )
    jobs.request(account.lane, perform, drafting.pk)
    return drafting


def perform(drafting_id: int, lease: Lease) -> None:
    drafting = Drafting.objects.filter(pk=drafting_id).first()
    if drafting is None or drafting.finished:
        return
    episodes = list(
        Episode.objects.filter(pk__in=drafting.episodes[drafting.done :][:BATCH]).select_related("scope").order_by("pk")
    )
    with (
        open_door(drafting.model, "agent", Charge(drafting.account, lease)) as door,
        ThreadPoolExecutor(concurrency_of(drafting.model)) as pool,
    ):
        drafts = list(filter(None, pool.map(partial(_draft, door), episodes)))
    with lease.saving():
        drafting.drafts, drafting.done = [*drafting.drafts, *drafts], min(drafting.done + BATCH, len(drafting.episodes))
        drafting.save()
        if not drafting.finished:
            jobs.request(drafting.account.lane, perform, drafting.pk)


@transaction.atomic
def accept(drafting: Drafting, chosen: Sequence[int], by: User) -> Dataset:
    """The drafts then go, since some are now sealed."""
    origin = f"model-written by {drafting.model}, accepted by {by}"[:300]
    cases = [
        CaseRecord(
            d["scope"], "", (Message("user", d["question"]),), d["answer"], (), (Span(*d["span"]),), origin=origin
        )
        for number, d in enumerate(drafting.drafts, 1)
        if number in chosen
    ]
    if not cases:
        raise Refused("Tick at least one case.")
    if not Drafting.objects.filter(pk=drafting.pk).delete()[0]:
        raise Conflict("Someone has just accepted these drafts.")
    return curation.add(drafting.dataset, cases, by)


def _draft(door: Door, episode: Episode) -> dict[str, Any] | None:
    """One whose quote is not in its episode is dropped: its answer may be invented too."""
    template = template_in(Path(__file__).parents[1] / "prompts", "draft")
    prompt = template.substitute(
        text=episode.text[:EPISODE_CHARS], attributes=f' date="{episode.time:%Y-%m-%d}"' if episode.time else ""
    )
    try:
        values, _ = door.ask_for(
            Request((Message("user", prompt),), "draft", schema_of("Case", _FIELDS)),
            partial(parse_fields, fields=_FIELDS),
        )
    except RequestFault:
        return None
    question, answer, quote = (values.get(field.name, "").strip() for field in _FIELDS)
    if not (question and answer and quote and quote in episode.text):
        return None
    start = episode.text.index(quote)
    return {
        "scope": episode.scope.name,
        "question": question,
        "answer": answer,
        "quote": quote,
        "span": [episode.key, start, start + len(quote)],
    }
