"""Forgets a customer, or one episode, in all that a team has: its deployments' stores, its datasets and its runs."""

from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass
from itertools import product, starmap

from django.db.models import Q

from benchmarks.data import datasets
from benchmarks.data.forgotten import is_numbered, served_id, short, spellings
from benchmarks.models import Episode
from deployments import stores
from deployments.models import Deployment
from formats.tidying import NAME_CHARS
from intake import forgetting as from_datasets
from intake.forgetting.erasing import Erased
from mstar_runtime.errors import Unavailable
from mstar_runtime.serving.failures import JournalError, NotFound
from mstar_runtime.serving.journal import Journal
from mstar_runtime.serving.records import forgetting as from_store
from mstar_runtime.text import clean, counted
from teams import audit
from teams.errors import Conflict
from teams.models import Team, User

Keys = Collection[str | None]  # the ids that a store may have for one episode; None is the whole scope
NOT_REACHED = "Your own files, and stores that are not deployed here, are not touched: forget the customer there too."


@dataclass(frozen=True)
class Held:
    """What one deployment's store holds of it. All of a scope's recalls go with any episode, as they may quote it."""

    deployment: Deployment
    episode_ids: frozenset[str] = frozenset()
    recalls: int = 0
    problem: str = ""  # why the store could not be read

    def __str__(self) -> str:
        counts = f"{counted(len(self.episode_ids), 'episode')} and {counted(self.recalls, 'recall')}"
        return f"{'whatever it holds' if self.problem else counts} from the deployment {self.deployment}"


@dataclass(frozen=True)
class Forgetting:
    datasets: Erased
    deployments: tuple[Held, ...]

    @property
    def found(self) -> bool:
        return bool(self.datasets.names or self.deployments)

    @property
    def notes(self) -> list[str]:
        unread = (
            f"The store of {each.deployment} cannot be read. {each.problem}"
            for each in self.deployments
            if each.problem
        )
        return [*self.datasets.notes, *unread]

    def would_remove(self) -> list[str]:
        erased = self.datasets
        first = [f"{erased.counts} from every version of {', '.join(erased.names)}"] if erased.names else []
        return [*first, *map(str, self.deployments)]

    def removed(self) -> list[str]:
        return list(filter(None, [str(self.datasets), *(f"Removed {each}." for each in self.deployments)]))

    def report(self, erased: bool) -> dict[str, object]:
        """Count an episode once, though both a store and a dataset hold it."""
        served = {key for each in self.deployments for key in each.episode_ids}
        numbered = set(filter(is_numbered, self.datasets.episode_ids))
        only_served = {key for key in served - self.datasets.episode_ids if key.partition("~")[0] not in numbered}
        return self.datasets.report(erased) | {
            "forgotten": self.datasets.to_json() | {"episodes": self.datasets.episodes + len(only_served)},
            "deployments": [
                {"name": str(each.deployment), "episodes": len(each.episode_ids), "recalls": each.recalls}
                for each in self.deployments
            ],
            "warnings": self.notes,
        }


def forget(
    team: Team, by: User | None, scope: str, episode: str | None = None, dataset: str = "", *, confirmed: bool
) -> Forgetting:
    """Forget everywhere, or else only in one dataset. Unless confirmed, only count.

    A store that fails keeps no other from forgetting. Conflict then names it, and asking again finishes the work.
    """
    from_datasets.check_request(team, by, scope, episode)
    scope, episode = clean(scope), episode and clean(episode)
    deployments = [] if dataset else Deployment.objects.filter(team=team).select_related("entry").order_by("pk")
    keys = _keys(team, scope, episode)
    held = _find(deployments, scope, keys)
    erased = from_datasets.forget(team, by, scope, episode, dataset, confirmed=False, known=bool(held))
    if not confirmed:
        return Forgetting(erased, held)
    failures = []
    for each in held:  # before the datasets, which would else take it from a store again
        try:
            erase(each.deployment, by, scope, keys)
        except (JournalError, Unavailable) as error:
            failures.append(f"It is not yet forgotten in the deployment {each.deployment}. {error}")
    erased = from_datasets.forget(team, by, scope, episode, dataset, confirmed=True, known=True)
    for each in _find([each for each in deployments if each.fill_id], scope, keys):  # a fill copied it meanwhile
        if not each.problem:
            erase(each.deployment, by, scope, keys)
    if failures:
        raise Conflict("\n".join([*failures, "It is gone from everywhere else. Forget it again to finish."]))
    return Forgetting(erased, held)


def erase(deployment: Deployment, by: User | None, scope: str, keys: Keys) -> None:
    """Erase it from one store. This needs no model and no program, and each serving process sees it at once."""
    with stores.journal(deployment) as journal:
        for name, episode in product(_names(journal, scope), keys):
            with suppress(NotFound):
                from_store.forget(journal, name, episode)
                from_store.finish(journal, name, episode)
    what = "a scope" if None in keys else "an episode"
    audit.record(deployment.team, by, f"forgot {what} in the deployment {deployment}")


def _keys(team: Team, scope: str, episode: str | None) -> Keys:
    """Return the ids that a store may have for an episode.

    A numbered one is served as `#3~hash`. Once it is corrected in the store, the dataset has it under that id too.
    """
    if episode is None:
        return {None}
    rows = Episode.objects.filter(scope__datasets__in=datasets.latest(team), scope__name__in=spellings(short(scope)))
    corrected = Q(key__startswith=f"{episode}~") if is_numbered(episode) else Q()
    return {episode, *starmap(served_id, rows.filter(Q(key=episode) | corrected).values_list("key", "text"))}


def _find(deployments: Iterable[Deployment], scope: str, keys: Keys) -> tuple[Held, ...]:
    return tuple(filter(None, (_held(each, scope, keys) for each in deployments)))


def _held(deployment: Deployment, scope: str, keys: Keys) -> Held | None:
    ids, recalls = set[str](), 0
    try:
        with stores.journal(deployment) as journal:
            names = _names(journal, scope)
            for name in names:
                rows = journal.run("SELECT episode FROM events WHERE scope = ? AND kind = 'write'", name)
                named = {short(key) for (key,) in rows if None in keys or key in keys}
                if named or None in keys:
                    ids |= named
                    recalls += journal.run("SELECT count(*) FROM recalls WHERE scope = ?", name)[0][0]
            unfinished = names and journal.run("SELECT 1 FROM facts WHERE name LIKE ?", "unfinished %")
            asked = None in keys and any(_has_questions(journal, name) for name in names)
    except (JournalError, Unavailable) as error:
        return Held(deployment, problem=str(error))
    return Held(deployment, frozenset(ids), recalls) if ids or recalls or asked or unfinished else None


def _names(journal: Journal, scope: str) -> list[str]:
    """Return the store's names for a scope. A dataset may spell it in another Unicode form, or have shortened it."""
    names = spellings(scope)
    if len(scope) == NAME_CHARS:
        names |= {name for name in journal.scopes() if short(name) == scope}
    return [name for name in sorted(names) if journal.head(name) or _has_questions(journal, name)]


def _has_questions(journal: Journal, scope: str) -> bool:
    places = ("recalls WHERE", "replies WHERE", "vectors WHERE", "events WHERE kind = 'read' AND")
    return any(journal.run(f"SELECT 1 FROM {place} scope = ? LIMIT 1", scope) for place in places)
