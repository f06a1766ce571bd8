"""Edits, accepts and rejects drafts."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from django.db import transaction

from benchmarks.data import curation
from benchmarks.data.datasets import Commit
from benchmarks.models import Dataset, Drafting, Episode
from formats.records import CaseRecord
from intake.drafting.drafts import Draft, Quote
from mstar_runtime.text import clean_lines, shorten
from providers.billing.ledger import delete_accounts
from providers.models import Account
from teams.errors import Conflict, Refused
from teams.models import Team, User
from workers.models import Lane

LONGEST_EDIT = 20_000  # characters
_REVIEWED = "Someone has just reviewed some of these drafts. Look again at those that still wait."


def waiting(drafting: Drafting) -> dict[int, Draft]:
    return {number: Draft.from_json(stored) for number, stored in drafting.waiting.items()}


def lock(drafting: Drafting) -> None:
    """Reload a drafting, and keep others from changing its drafts until the transaction ends."""
    Lane.lock(drafting.account.lane_id)
    try:
        drafting.refresh_from_db()
    except Drafting.DoesNotExist:
        raise Conflict("Someone has just accepted or discarded these drafts.") from None


def check_waiting(drafting: Drafting, numbers: Collection[int]) -> None:
    if unknown := [number for number in numbers if not 0 < number <= len(drafting.drafts)]:
        raise Refused(f"There is no draft {unknown[0]}.")
    if not set(numbers) <= drafting.waiting.keys():
        raise Conflict(_REVIEWED)


@transaction.atomic
def edit(drafting: Drafting, number: int, by: User, question: str | None = None, answer: str | None = None) -> Draft:
    """Change a draft's question or answer. None leaves a part as it is. The quotes stay, and no model checks it."""
    lock(drafting)
    check_waiting(drafting, [number])
    draft = Draft.from_json(drafting.drafts[number - 1])
    if max(len(question or ""), len(answer or "")) > LONGEST_EDIT:
        raise Refused(f"A question or an answer may have at most {LONGEST_EDIT:,} characters.")
    question = draft.case.question if question is None else clean_lines(question).strip()
    answer = draft.case.answer if answer is None else clean_lines(answer).strip()
    if not question or (drafting.model and not answer):
        raise Refused("A draft needs a question and an answer. To be rid of it, reject it.")
    if (question, answer) != (draft.case.question, draft.case.answer):
        draft = replace(draft.saying(question, answer), edited_by=str(by))
        drafting.drafts[number - 1] = draft.to_json()
        drafting.save(update_fields=["drafts"])
    return draft


@transaction.atomic
def reject(drafting: Drafting, numbers: Collection[int]) -> None:
    lock(drafting)
    check_waiting(drafting, numbers)
    _close(drafting, numbers)


@transaction.atomic
def discard(drafting: Drafting) -> None:
    """Discard the drafts, and end a model's drafting. Reported questions are rejected, so as not to be asked again."""
    lock(drafting)
    if drafting.model:
        delete_accounts(Account.objects.filter(pk=drafting.account_id))
    else:
        _close(drafting, drafting.waiting)


def unusable(drafting: Drafting, chosen: Sequence[int]) -> dict[int, str]:
    """Return the reason for each chosen draft that the newest version cannot take, by its number."""
    newest, found = drafting.dataset.versions.latest("version"), {}
    asked = curation.Questions(case.record for case in newest.cases.select_related("scope"))
    for number, draft in waiting(drafting).items():
        if number not in chosen:
            continue
        case, question = draft.case, shorten(draft.case.question, 120)
        if not case.answer:
            found[number] = f"“{question}”: it needs the right answer first."
        elif not all(_holds(newest, case.scope, quote) for quote in draft.quotes):
            found[number] = f"“{question}”: its evidence is no longer in {newest}."
        elif not asked.admit(case):
            found[number] = f"“{question}”: a duplicate in {case.scope}."
    return found


def accept(
    drafting: Drafting, chosen: Sequence[int], by: User | None, shown: int | None = None, *, keep_others: bool = False
) -> Dataset:
    """Add the chosen drafts to the dataset as a new version.

    The rest of a model's first `shown` drafts then go, unless `keep_others`. Later ones stay, and the drafting goes on.
    """
    seen: dict[int, Draft] = {}

    @contextmanager
    def unreviewed() -> Iterator[None]:
        with transaction.atomic():
            Team.objects.select_for_update(no_key=True).get(pk=drafting.team_id)  # first, as a load does
            lock(drafting)
            now = waiting(drafting)
            known = [number for number in chosen if 0 < number <= len(drafting.drafts)]
            if any(number not in now or now[number] != seen.get(number, now[number]) for number in known):
                raise Conflict(_REVIEWED)
            yield

    def mark_reviewed(dataset: Dataset) -> None:
        if drafting.model and not keep_others:
            drafting.reviewed = max(drafting.reviewed, last)
            _close(drafting, seen)
        else:
            _close(drafting, taken)

    with unreviewed():
        last = len(drafting.drafts[:shown])
        seen |= {number: draft for number, draft in waiting(drafting).items() if number <= last}
    dropped = unusable(drafting, [number for number in chosen if number in seen])
    taken = [number for number in seen if number in chosen and number not in dropped]
    if not taken:
        nothing = "Tick at least one case." if drafting.model else "Give at least one answer."
        raise Refused("\n".join(["Nothing was added.", *dropped.values()]) if dropped else nothing)
    cases = [_labelled(drafting, seen[number], by) for number in taken]
    return curation.add(drafting.dataset, cases, by, Commit(unreviewed, mark_reviewed))


def _labelled(drafting: Drafting, draft: Draft, by: User | None) -> CaseRecord:
    if drafting.model:
        edited = f", edited by {draft.edited_by}" if draft.edited_by else ""
        origin = f"model-written by {drafting.model}{edited}, accepted {f'by {by}' if by else 'by a command'}"
    else:
        origin = draft.case.origin or f"reported, answered by {draft.edited_by}"
    return replace(draft.with_evidence, origin=origin[:300])


def _holds(dataset: Dataset, scope: str, quote: Quote) -> bool:
    episode = Episode.objects.filter(scope__datasets=dataset, scope__name=scope, key=quote.span.episode).first()
    return episode is not None and episode.text[quote.span.start : quote.span.end] == quote.text


def _close(drafting: Drafting, numbers: Collection[int]) -> None:
    """Mark drafts as reviewed, and remove their text, since some are now sealed cases."""
    for number in numbers:
        if "closed" not in (stored := drafting.drafts[number - 1]):
            draft = Draft.from_json(stored)
            drafting.drafts[number - 1] = {"closed": draft.key, "kind": draft.kind}
    drafting.save(update_fields=["drafts", "reviewed"])
    if drafting.model and drafting.finished and not drafting.waiting:
        Drafting.objects.filter(pk=drafting.pk).delete()
