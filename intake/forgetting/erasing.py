"""Takes what is forgotten out of every version of a team's datasets. Nothing else ever changes a version."""

import time
from dataclasses import astuple, dataclass, field
from datetime import timedelta

from django.conf import settings
from django.db import connection, transaction
from django.db.models import Sum

from benchmarks.data import datasets, forgotten
from benchmarks.data.digest import digest_of
from benchmarks.data.fingerprints import history_of
from benchmarks.data.forgotten import Marks
from benchmarks.data.staging import delete_rows
from benchmarks.models import Case, Dataset, Drafting, Episode, Scope
from formats.logs.cuts import case_after
from formats.records import Contents
from intake.drafting.drafts import Draft
from intake.forgetting import runs, traces
from intake.forgetting.affected import Affected, Request, find
from mstar_runtime.sqlite_log import empty_log
from mstar_runtime.text import counted
from providers.billing.ledger import in_flight
from teams.errors import Conflict
from teams.models import Team
from workers.models import Job, Lane

PATIENCE = 60.0  # seconds, for model calls that are under way


@dataclass(frozen=True)
class Erased:
    episodes: int = 0
    cases: int = 0
    drafts: int = 0
    names: tuple[str, ...] = ()  # of datasets
    notes: tuple[str, ...] = ()
    episode_ids: frozenset[str] = field(default=frozenset(), compare=False, repr=False)

    @classmethod
    def of(cls, found: Affected, notes: tuple[str, ...] = ()) -> "Erased":
        """Count each episode and case once, however many versions and datasets hold it."""
        episodes, cases = ({(row.scope.name, row.key) for row in rows} for rows in (found.episodes, found.cases))
        versions = Dataset.with_hidden.filter(pk__in=[*found.versions, *(each.dataset_id for each in found.drafts)])
        names = sorted(set(versions.values_list("name", flat=True)))
        drafts, ids = sum(map(len, found.drafts.values())), frozenset(key for _, key in episodes)
        return cls(len(episodes), len(cases), drafts, tuple(names), notes, ids)

    @property
    def counts(self) -> str:
        return f"{counted(self.episodes, 'episode')}, {counted(self.cases, 'case')} and {counted(self.drafts, 'draft')}"

    def to_json(self) -> dict[str, int]:
        return {"episodes": self.episodes, "cases": self.cases, "drafts": self.drafts}

    def report(self, erased: bool) -> dict[str, object]:
        return {"forgotten": self.to_json(), "erased": erased, "datasets": self.names, "warnings": self.notes}

    def __str__(self) -> str:
        if not self.names:
            return ""
        where = ", ".join(self.names)
        return f"Removed {self.counts} from every version of {where}, with their traces and stored replies."


def erase(request: Request) -> Erased:
    """Remove the rows last, so that asking again finds them and finishes an erasure that was cut short."""
    found = find(request)
    notes = traces.discard_uploads(found)
    if found.versions or found.drafts:
        _stop_drafting(found)
        traces.delete_inspections(found)
        notes += runs.stop_work(found)
        _wait_for_calls(found)
        traces.remove_traces(found)
        notes += runs.clear_runs(found)
    found = _remove_rows(request)
    if not _scrub_database():
        notes.append("The database's log was being read, so the removed text stays in that file until it is reused.")
    for copy in sorted(settings.MSTAR_HOME.glob("before-upgrade-*.sqlite3")):
        notes.append(f"{copy.name}, in Mstar's folder, is a backup from before an upgrade. Delete it if you can.")
    return Erased.of(found, tuple(notes))


def _stop_drafting(found: Affected) -> None:
    """End each drafting on such a version, with the drafts that it has."""
    for drafting in Drafting.objects.filter(dataset__in=found.versions).select_related("account"):
        with transaction.atomic():
            Lane.lock(drafting.account.lane_id)
            drafting.refresh_from_db()
            Job.objects.filter(lane=drafting.account.lane_id).delete()
            drafting.episodes = drafting.episodes[: drafting.done]
            drafting.save(update_fields=["episodes"])


def _wait_for_calls(found: Affected) -> None:
    """Wait for the calls in flight, since a reply that came later would be stored with its request."""
    calls = in_flight().filter(account__dataset_id__in=found.versions)
    begun, deadline = list(calls.values_list("pk", flat=True)), time.monotonic() + PATIENCE
    while calls.filter(pk__in=begun).exists():
        if time.monotonic() > deadline:
            raise Conflict("A model is still answering about that text, so it is not yet removed. Try again.")
        time.sleep(0.2)


@transaction.atomic
def _remove_rows(request: Request) -> Affected:
    """Find the rows again under the lock, remember them and delete them. A load under way then starts again."""
    Team.objects.select_for_update(no_key=True).get(pk=request.team.pk)
    found = find(request)
    forgotten.remember(request.team, request.marks | _marks_of(found, request), request.dataset)
    for drafting, gone in found.drafts.items():
        Lane.lock(drafting.account.lane_id)
        drafting.refresh_from_db()
        drafting.drafts = [{"closed": "forgotten"} if i in gone else each for i, each in enumerate(drafting.drafts)]
        drafting.save(update_fields=["drafts"])
    delete_rows(Case, sorted(found.case_ids))
    delete_rows(Episode, [each.pk for each in found.episodes])
    _cut_histories(found)
    for scope in Scope.objects.filter(pk__in=found.scopes):
        if scope.episodes.exists() or scope.cases.exists():
            _update_totals(scope)
        else:
            scope.delete()
    for version in Dataset.with_hidden.filter(pk__in=found.versions):
        Dataset.with_hidden.filter(pk=version.pk).update(
            digest=digest_of(datasets.contents_of(version)) if version.version > 0 else "",
            scope_count=version.scopes.count(),
            episode_count=version.scopes.aggregate(all=Sum("episode_count"))["all"] or 0,
            case_count=version.cases.count(),
            sealed_count=version.cases.filter(sealed=True).count(),
        )
    return found


def _cut_histories(found: Affected) -> None:
    """Shorten the episodes that held the words as their history, and move the evidence that rests on them."""
    for scope, cuts in found.cuts.items():
        for (_, key), cut in cuts.items():
            Episode.objects.filter(scope=scope, key=key).update(text=cut.rest.text, trail=cut.rest.trail)
        for case in Case.objects.filter(scope=scope).select_related("scope"):
            if (moved := case_after(case.record, cuts)) and moved != case.record:
                case.evidence = [astuple(span) for span in moved.evidence]
                case.save(update_fields=["evidence"])


def _marks_of(found: Affected, request: Request) -> Marks:
    """Return the marks by which the erased records are known again, where their time does not tell."""
    drafts = (Draft.from_json(each.drafts[index]).case for each, gone in found.drafts.items() for index in gone)
    cases = [*(case.record for case in found.cases), *drafts]
    marks = dict.fromkeys(map(forgotten.mark_of_case, cases), max(request.marks.values()))
    for row, until in found.episodes.items():
        episode = datasets.episode_record(row.scope.name, row)
        if episode.time and episode.time >= until:  # the data's clock is ahead of ours
            until = episode.time + timedelta(microseconds=1)
        for each in forgotten.marks_of_episode(episode):
            marks[each] = max(until, marks.get(each, until))
    return marks


def _update_totals(scope: Scope) -> None:
    episodes = tuple(datasets.episode_record(scope.name, each) for each in scope.episodes.order_by("position"))
    texts = [each.text for each in episodes]
    scope.digest, scope.history = digest_of(Contents("", episodes, ())), history_of(texts)
    scope.episode_count, scope.chars = len(texts), sum(map(len, texts))
    scope.save()


def _scrub_database() -> bool:
    """Clear the old copies that SQLite keeps of deleted rows, and say if all went. PostgreSQL has its own vacuum."""
    if connection.vendor != "sqlite" or connection.in_atomic_block:
        return True
    with connection.cursor() as cursor:
        cursor.execute("VACUUM")
    return empty_log(connection.settings_dict["NAME"], connection.settings_dict["OPTIONS"]["timeout"])
