"""A model drafts cases from episodes. Only those that a person accepts enter the dataset, labelled model-written."""

from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from django.db import transaction

from benchmarks.data import curation
from benchmarks.data.datasets import Commit
from benchmarks.data.drafting.asking import ask_for_answers as ask_for_answers
from benchmarks.formats.ids import fingerprint
from benchmarks.models import Dataset, Drafting, Episode
from benchmarks.records import CaseRecord, Span
from mstar_runtime.calls.structured import parse_fields, schema_of
from mstar_runtime.chat import CHARS_A_TOKEN, Message, Request, Usage
from mstar_runtime.contract import Field
from mstar_runtime.door import Door
from mstar_runtime.errors import RequestFault
from mstar_runtime.templates import template_in
from mstar_runtime.text import shorten
from providers.billing.caps import Caps, check_caps
from providers.billing.ledger import Charge, open_account
from providers.billing.prices import price_of
from providers.doors import concurrency_of, open_door
from providers.models import Account, ModelChoice
from teams.errors import Conflict, Refused
from teams.models import User
from workers import jobs
from workers.lease import Lease
from workers.models import Lane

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
    episodes = Episode.objects.filter(pk__in=drafting.episodes[drafting.done :][:BATCH]).select_related("scope")
    with (
        open_door(drafting.model, "agent", Charge(drafting.account, lease)) as door,
        ThreadPoolExecutor(concurrency_of(drafting.model)) as pool,
    ):
        asked = {episode.pk: pool.submit(_draft, door, episode) for episode in episodes.order_by("pk")}
        wait(asked.values(), return_when=FIRST_EXCEPTION)
        pool.shutdown(cancel_futures=True)
    ended = {pk: future for pk, future in asked.items() if not future.cancelled()}
    with lease.saving():  # even if some calls failed, as at a cap: the others are paid for
        _keep(drafting, {pk: future.result() for pk, future in ended.items() if not future.exception()})
        if not drafting.finished:
            jobs.request(drafting.account.lane, perform, drafting.pk)
    for future in ended.values():
        future.result()


@transaction.atomic
def resume(drafting: Drafting, caps: Caps) -> None:
    check_caps(caps, [drafting.model])
    Lane.lock(drafting.account.lane_id)
    Account.objects.filter(pk=drafting.account_id).update(max_cost=caps.cost, max_calls=caps.calls)
    jobs.resume(drafting.account.lane)


def lock(drafting: Drafting) -> None:
    """Until the transaction ends, its drafts get no newer."""
    Lane.lock(drafting.account.lane_id)
    try:
        drafting.refresh_from_db()
    except Drafting.DoesNotExist:
        raise Conflict("Someone has just accepted or discarded these drafts.") from None


def unusable(drafting: Drafting, chosen: Sequence[int]) -> dict[int, str]:
    """Those that the newest version cannot take, each in words."""
    newest, found = drafting.dataset.versions.latest("version"), {}
    asked = set(newest.cases.values_list("scope__name", "question"))
    for number, draft in drafting.waiting.items():
        if number not in chosen:
            continue
        (key, start, end), question = draft["span"], shorten(draft["question"], 120)
        episode = Episode.objects.filter(scope__datasets=newest, scope__name=draft["scope"], key=key).first()
        if episode is None or episode.text[start:end] != draft["quote"]:
            found[number] = f"“{question}”: its evidence is no longer in {newest}."
        elif (draft["scope"], draft["question"]) in asked:
            found[number] = f"“{question}”: a duplicate in {draft['scope']}."
        else:
            asked.add((draft["scope"], draft["question"]))
    return found


def accept(drafting: Drafting, chosen: Sequence[int], by: User, shown: int | None = None) -> Dataset:
    """The first `shown` drafts then go, since some are now sealed. Later ones stay, and the drafting goes on."""

    @contextmanager
    def unreviewed() -> Iterator[None]:
        with transaction.atomic():
            lock(drafting)
            if any(0 < number <= drafting.reviewed for number in chosen):
                raise Conflict("Someone has just reviewed some of these drafts. Those that still wait are below.")
            yield

    def mark_reviewed(dataset: Dataset) -> None:
        drafting.reviewed = reviewed
        drafting.save(update_fields=["reviewed"])
        if drafting.finished and not drafting.waiting:
            Drafting.objects.filter(pk=drafting.pk).delete()

    with unreviewed():
        reviewed = len(drafting.drafts[:shown])
    chosen = [number for number in chosen if number <= reviewed]
    dropped, origin = unusable(drafting, chosen), f"model-written by {drafting.model}, accepted by {by}"[:300]
    cases = [
        CaseRecord(
            d["scope"], "", (Message("user", d["question"]),), d["answer"], (), (Span(*d["span"]),), origin=origin
        )
        for number, d in drafting.waiting.items()
        if number in chosen and number not in dropped
    ]
    if not cases:
        raise Refused("\n".join(["Nothing was added.", *dropped.values()]) if dropped else "Tick at least one case.")
    return curation.add(drafting.dataset, cases, by, Commit(unreviewed, mark_reviewed))


def _keep(drafting: Drafting, read: Mapping[int, dict[str, Any] | None]) -> None:
    """The episodes that were read move ahead of those that were not."""
    before, rest = drafting.episodes[: drafting.done], drafting.episodes[drafting.done :]
    drafting.episodes = [*before, *read, *(pk for pk in rest if pk not in read)]
    drafting.done += len(read)
    drafting.drafts = [*drafting.drafts, *filter(None, read.values())]
    drafting.save(update_fields=["episodes", "done", "drafts"])


def _draft(door: Door, episode: Episode) -> dict[str, Any] | None:
    """One whose quote is not in its episode is dropped: its answer may be invented too."""
    template = template_in(Path(__file__).parents[2] / "prompts", "draft")
    prompt = template.substitute(
        text=episode.text[:EPISODE_CHARS], attributes=f' date="{episode.local_time:%Y-%m-%d}"' if episode.time else ""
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
