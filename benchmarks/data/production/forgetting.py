"""Follows a store's forgetting, in every dataset of the team that took from it."""

from django.db import transaction

from benchmarks.data.production.erasing import Erased, erase, foreseen
from benchmarks.data.production.register import Register, sources_of
from benchmarks.data.production.stores import Store
from benchmarks.models import Source
from teams import audit
from teams.models import Team, User


def follow(store: Store, team: Team, by: User | None) -> Erased:
    """The register keeps each entry until it has been erased, so the next load finishes one that was cut short."""
    total = Erased()
    for source in sources_of(store, team):
        register = _learn(source, store)
        episodes, recalls = register.due_episodes(), register.due_recalls()
        if not (episodes or recalls):
            continue
        own = {entry.here for entry in episodes.values() if entry.own}
        erased = erase(source.dataset, own, recalls, len({e.here for e in episodes.values()} - own))
        _strike_off(source, set(episodes), recalls)
        audit.record(team, by, f"removed from {source.dataset.name} what a served memory had forgotten")
        total += erased
    return total


def due(store: Store, team: Team) -> Erased | None:
    """What `follow` would remove."""
    total = Erased()
    for source in sources_of(store, team):
        (register := Register.of(source)).learn(store, source.recorded)
        own, recalls = {entry.here for entry in register.due_episodes().values() if entry.own}, register.due_recalls()
        if own or recalls:
            total += foreseen(source.dataset, own, recalls)
    return total if total.names else None


@transaction.atomic
def _learn(source: Source, store: Store) -> Register:
    register = _locked(source)
    register.learn(store, source.recorded)
    if register != Register.of(source):
        register.save_in(source)
    return register


@transaction.atomic
def _strike_off(source: Source, episodes: set[int], recalls: set[str]) -> None:
    register = _locked(source)
    register.episodes = {seq: entry for seq, entry in register.episodes.items() if seq not in episodes}
    register.recalls = {key: asked for key, asked in register.recalls.items() if key not in recalls}
    register.save_in(source)


def _locked(source: Source) -> Register:
    Team.objects.select_for_update(no_key=True).get(pk=source.team_id)
    source.refresh_from_db()
    return Register.of(source)
