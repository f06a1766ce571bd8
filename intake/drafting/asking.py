"""Makes drafts that ask a person for the right answer, as after a thumbs-down."""

from collections.abc import Sequence

from django.db import transaction

from benchmarks.models import Dataset, Drafting
from formats.records import CaseRecord
from intake.drafting.drafts import REPORTED, Draft, key_of, keys_in
from providers.billing.ledger import open_account
from teams.models import Team
from workers.models import Lane


@transaction.atomic
def ask_for_answers(dataset: Dataset, cases: Sequence[CaseRecord]) -> int:
    """Add a draft for each case, and count the new ones. A question that was ever asked is not asked again.

    One that waits, and that the dataset now has as a case, waits no longer.
    """
    if not (cases or Drafting.objects.filter(dataset__in=dataset.versions, model=None).exists()):
        return 0
    drafting = _locked(dataset)
    answered = {key_of(case.record) for case in dataset.versions.latest("version").cases.select_related("scope")}
    for number, stored in drafting.waiting.items():
        if (key := Draft.from_json(stored).key) in answered:
            drafting.drafts[number - 1] = {"closed": key, "kind": REPORTED}
    known = keys_in(drafting.drafts) | answered
    new = {key: case for case in cases if (key := key_of(case)) not in known}
    drafting.drafts += [Draft(case, REPORTED, key=key).to_json() for key, case in new.items()]
    drafting.save(update_fields=["drafts"])
    return len(new)


def _locked(dataset: Dataset) -> Drafting:
    """Lock or make the one drafting for all versions' questions. It outlives its drafts, to know the reviewed ones."""
    Team.objects.select_for_update(no_key=True).get(pk=dataset.team_id)
    if drafting := Drafting.objects.filter(dataset__in=dataset.versions, model=None).first():
        Lane.lock(drafting.account.lane_id)
        drafting.refresh_from_db()
        return drafting
    account = open_account(dataset.team, f"Questions for {dataset.name}", dataset_id=dataset.pk)
    return Drafting.objects.create(team=dataset.team, dataset=dataset, account=account, episodes=[])
