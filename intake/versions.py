"""Undoes a version of a dataset: goes back to an earlier one, or deletes one that nothing uses."""

from dataclasses import replace
from itertools import takewhile

from django.db import transaction
from django.db.models import SET_NULL, ManyToOneRel, QuerySet
from django.utils import timezone

from benchmarks.data import curation, datasets, exposure, masking, replacing, staging
from benchmarks.data.forgotten import Forgotten
from benchmarks.models import Case, Dataset, Drafting, Evaluation, Opening, Source, Upload
from evolution.models import Run
from formats.records import Contents
from intake import changes
from mstar_runtime.local import vector_cache
from mstar_runtime.masking import LEVELS
from providers.billing.ledger import delete_accounts
from providers.models import Account
from teams import audit
from teams.errors import Conflict, Refused
from teams.models import Team, User


def go_back(version: Dataset, newest: Dataset, by: User | None) -> Dataset:
    """Store an earlier version's contents as the one after `newest`. What is masked or sealed there stays so."""
    if not changes.between(newest, version):
        raise Refused(f"{newest} already holds what version {version.version} holds, so no version was made.")
    forgotten = Forgotten(version.team, version.name)  # before the text is read, which a forgetting may then erase
    contents = _with_seals(datasets.contents_of(version), version, newest)
    if LEVELS.index(newest.mask) > LEVELS.index(version.mask):
        contents = masking.masked(contents, newest.mask)

    def require_unchanged(stored: Dataset) -> None:
        if not version.versions.filter(pk=version.pk).exists():
            raise Conflict(f"Version {version.version} was deleted meanwhile.")

    row = Dataset(team=version.team, name=version.name, author=by, note=f"{replacing.WENT_BACK}{version.version}")
    loaded = version.versions.filter(version__lte=version.version, columns__isnull=False)
    row.columns = loaded.values_list("columns", flat=True).last() or {}
    stored = datasets.store_after(newest, row, contents, datasets.Commit(also=require_unchanged).heeding(forgotten))
    if stored == newest:
        raise Refused(f"{newest} differs from version {version.version} only in what is masked or sealed, which stays.")
    audit.record(version.team, by, f"made {stored}: {stored.note}")
    return stored


def _with_seals(contents: Contents, version: Dataset, newest: Dataset) -> Contents:
    """Name as sealed each case that is so in either version, where another version's split could open it."""
    sealed_then = set(version.cases.filter(sealed=True).values_list("scope__name", "key"))
    sealed_now = set(newest.cases.filter(sealed=True).values_list("scope__name", "question"))
    open_now = set(newest.cases.filter(sealed=False).values_list("scope__name", "key", "question"))
    ever_open = set(Case.objects.filter(dataset__in=version.versions, sealed=False).values_list("scope__name", "key"))
    cases = []
    for case in contents.cases:
        name = (case.scope, case.id)
        sealed_since = (case.scope, case.question) in sealed_now and (*name, case.question) not in open_now
        at_risk = name in ever_open and (name in sealed_then or sealed_since)
        cases.append(replace(case, sealed=True) if at_risk else case)
    return replace(contents, cases=tuple(cases))


def runs_on(versions: list[Dataset]) -> QuerySet[Run]:
    return Run.objects.filter(bench__dataset__in=versions).order_by("pk")


def reason_to_keep(version: Dataset) -> str:
    """Say why the version cannot be deleted, or return "" if it can."""
    if version == version.versions.last():
        return "It is the newest version. To undo it, go back to an earlier one first."
    if runs := list(runs_on([version])):
        return f"It is used by {', '.join(map(str, runs))}. Delete {'those runs' if runs[1:] else 'that run'} first."
    if Evaluation.objects.filter(bench__dataset=version).exists():
        return "It holds the scores of a comparison or of a published program."
    if any(each.waiting or not each.finished for each in Drafting.objects.filter(dataset=version).exclude(model=None)):
        return "Cases are being drafted from it. Accept or reject the drafts first."
    for edit in datasets.curated(version.team, version.name):
        if curation.removes_a_case(edit) and version.version in (edit.version, edit.version - 1):
            return (
                f"It records a case that version {edit.version} corrected or excluded, "
                "so that appending old files does not bring that case back."
            )
    history = list(version.versions.reverse())
    if differing := _removals(history) ^ _removals([each for each in history if each != version]):
        return f"It decides whether an append heeds the case that version {min(differing)} corrected or excluded."
    return ""


def _removals(newest_first: list[Dataset]) -> set[int]:
    """Return the versions whose corrections and exclusions an append would heed."""
    since_the_load = takewhile(lambda each: each.note, replacing.in_force(newest_first))
    return {each.version for each in since_the_load if curation.removes_a_case(each)}


def delete(version: Dataset, by: User | None) -> None:
    """Delete one version, with its stored replies and the episodes that no other version holds."""
    exposure.catch_up(version.team_id)
    with transaction.atomic():
        Team.objects.select_for_update(no_key=True).get(pk=version.team_id)
        abandoned = timezone.now() - staging.ABANDONED_AFTER
        hidden = Dataset.with_hidden.filter(team=version.team_id, name=version.name, version__lt=0)
        if hidden.filter(created_at__gt=abandoned).exists():  # it may be about to share this version's scopes
            raise Conflict(f"A new version of {version.name} is being stored. Try again when it is there.")
        if not version.versions.filter(pk=version.pk).exists():
            return
        if reason := reason_to_keep(version):
            raise Conflict(f"Version {version.version} cannot be deleted. {reason}")
        accounts = Account.objects.filter(dataset_id=version.pk)
        questions = Drafting.objects.filter(dataset=version, model=None)  # they ask people, and embed nothing
        worked_on = accounts.exclude(pk__in=questions.values("account")).exists()
        _hand_over(version, version.versions.latest("version"))
        delete_accounts(accounts)
        Dataset.objects.filter(pk=version.pk).update(version=staging.hidden_version(), created_at=abandoned)
        audit.record(version.team, by, f"deleted version {version.version} of {version.name}")
    if worked_on:
        vector_cache.clear()
    staging.discard([version.pk])


def _hand_over(version: Dataset, heir: Dataset) -> None:
    """Move to later versions the column choices and the rows that belong to the whole dataset."""
    if version.columns is not None:
        following = version.versions.filter(version__gt=version.version).earliest("version")
        Dataset.objects.filter(pk=following.pk, columns__isnull=True).update(columns=version.columns)
    drafting = Drafting.objects.filter(dataset=version)
    Account.objects.filter(pk__in=drafting.values("account")).update(dataset_id=heir.pk)
    for model in (Drafting, Opening, Source, Upload):
        model.objects.filter(dataset=version).update(dataset=heir)
    for link in Dataset._meta.get_fields(include_hidden=True):  # such as a deployment's, which would else be cut
        if isinstance(link, ManyToOneRel) and link.on_delete is SET_NULL:
            link.field.model._base_manager.filter(**{link.field.name: version}).update(**{link.field.name: heir})
