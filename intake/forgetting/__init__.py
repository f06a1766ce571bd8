"""Forgets a customer, or one episode, in a team's datasets and runs.

It starts when an admin names a scope, or loads a store that has forgotten something. `erasing` has the steps.
"""

from datetime import datetime

from django.core.exceptions import PermissionDenied

from benchmarks.data import datasets, forgotten
from benchmarks.data.forgotten import Forgotten, Marks, episode_mark, mark, now, short
from benchmarks.models import Dataset, Episode
from intake.forgetting.affected import Request, find
from intake.forgetting.erasing import Erased, erase
from intake.production.register import entries_of, sources_of
from intake.production.stores import Store
from intake.production.taking import forgettings
from mstar_runtime.text import clean
from teams import audit
from teams.errors import Refused
from teams.models import Role, Team, User

CONSEQUENCES = (
    "Runs on those datasets are stopped, and lose their diagnoses, tool results, the reflector's lessons and public "
    "links that show data. Their programs and overall scores stay. Uploads that wait and the playground's history "
    "are discarded."
)


def forget(
    team: Team,
    by: User | None,
    scope: str,
    episode: str | None = None,
    dataset: str = "",
    *,
    confirmed: bool,
    known: bool = False,
) -> Erased:
    """Forget a scope, or one of its episodes, in all of the team's datasets or in one. Unless confirmed, only count.

    A name that no dataset has had is refused as misspelt, unless it is `known` from elsewhere.
    """
    check_request(team, by, scope, episode)
    if dataset and not Dataset.with_hidden.filter(team=team, name=clean(dataset)).exists():
        raise Refused(f"There is no dataset {dataset!r}. Give its name with no version, or leave it out.")
    scope = short(clean(scope))
    name = forgotten.composed(scope)
    named = forgotten.scope_mark(name) if episode is None else _named(team, dataset, scope, short(clean(episode)))
    request = Request(team, {named: now()}, dataset)
    counted = Erased.of(find(request))
    if not (counted.names or known) and Forgotten(team, dataset).until([named]) == datetime.min:
        what = f"scope {scope!r}" if episode is None else f"episode {episode!r} in the scope {scope!r}"
        raise Refused(f"{dataset or 'The team'} has no {what}. Check its spelling on a dataset's Episodes tab.")
    request.marks[forgotten.recalls_mark(name)] = request.marks[named]
    if not confirmed:
        return Erased.of(find(request))
    return _erase(request, by, "forgot a scope" if episode is None else "forgot an episode")


def check_request(team: Team, by: User | None, scope: str, episode: str | None) -> None:
    _require_admin(team, by, "Only an admin may forget a customer.")
    if not scope.strip() or (episode is not None and not episode.strip()):
        raise Refused("Name the scope to forget. An episode's id may be left out, but may not be empty.")


def follow(store: Store, team: Team, by: User | None) -> Erased:
    """Forget what the store has forgotten since the team last loaded it."""
    request = _new_in(store, team, by)
    return _erase(request, by, "forgot what a served memory had forgotten") if request.marks else Erased()


def due(store: Store, team: Team, by: User | None) -> Erased | None:
    """Count what `follow` would remove."""
    request = _new_in(store, team, by)
    return Erased.of(find(request)) if request.marks else None


def _named(team: Team, dataset: str, scope: str, key: str) -> str:
    """Return an episode's mark. One that a reader numbered is marked with the text that it has today."""
    if not forgotten.is_numbered(key):
        return episode_mark(mark(forgotten.composed(scope), key))
    newest = [each for each in datasets.latest(team) if dataset in ("", each.name)]
    rows = Episode.objects.filter(scope__datasets__in=newest, scope__name__in=forgotten.spellings(scope), key=key)
    held = dict(rows.values_list("scope__datasets__name", "text"))
    if len(texts := set(held.values())) > 1:
        raise Refused(f"{key} is another episode in each of {', '.join(sorted(held))}. Name the dataset that you mean.")
    return episode_mark(mark(forgotten.composed(scope), key, *texts))


def _erase(request: Request, by: User | None, action: str) -> Erased:
    erased = erase(request)
    audit.record(request.team, by, f"{action}: {erased.counts}")  # a scope's name is often the customer's
    return erased


def _new_in(store: Store, team: Team, by: User | None) -> Request:
    known, marks, numbers = Forgotten(team), Marks(), dict[str, int]()
    for event, time in forgettings(store):
        scope = short(event.scope)
        names = [episode_mark(mark(scope, short(episode))) for episode in event.body["episodes"]]
        marks |= {each: time for each in (*names, forgotten.recalls_mark(scope)) if known.until([each]) < time}
        numbers |= dict.fromkeys(names, event.seq)
    present = {event.seq for event in store.events}
    present |= {event.body["seq"] for event in store.events if event.body.get("what") == "version"}
    for source in sources_of(store, team):
        for seq, entry in entries_of(source).items():
            name, here = episode_mark(entry.name), episode_mark(entry.here)  # the dataset may have another id for it
            vanished = not source.recorded and seq <= store.last and seq not in present  # format 1 keeps no record
            if name in marks and seq < numbers.get(name, 0):
                marks[here] = marks[name]
            elif vanished and known.until([here]) == datetime.min:
                marks[name] = marks[here] = now()
    if marks:
        _require_admin(team, by, "This store has forgotten something, which a load erases. Ask an admin to load it.")
    return Request(team, marks)


def _require_admin(team: Team, by: User | None, refusal: str) -> None:
    """Refuse anyone but an admin, and the command line, which is no one."""
    if by and not team.memberships.filter(user=by, role=Role.ADMIN).exists():
        raise PermissionDenied(refusal)
