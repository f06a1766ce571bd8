"""The team's library: programs under a name, in versions, with a label for the one in production."""

import re

from django.db import IntegrityError, transaction
from django.db.models import RestrictedError
from django.dispatch import Signal

from mstar_runtime.text import clean
from programs.approvals import vet_as_allowed
from programs.catalogue import AMBIGUOUS, builtin_sources, numbered, title_of
from programs.models import Entry, MemoryService, Program, Version
from teams import audit
from teams.errors import Conflict, Refused
from teams.models import Team, User

label_moved = Signal()  # with `version`, inside the transaction, so that a deployment cannot miss it


def add(team: Team, source: str, title: str, by: User) -> Program:
    if error := vet_as_allowed(source).error:
        raise Refused(error)
    program = numbered(Program(team=team, title=title[:200] or title_of(source, "Untitled"), source=source, author=by))
    audit.record(team, by, f"added the program {program}")
    return program


@transaction.atomic
def publish(program: Program, name: str, by: User, description: str = "", *, production: bool = False) -> Version:
    program.require_source()
    check_name(name)
    if MemoryService.objects.filter(team=program.team, name=name, removed=False).exists():
        raise Refused(f"The team already has a memory service named {name}. Choose another name.")
    entry = Entry.objects.select_for_update().get_or_create(team=program.team, name=name)[0]
    entry.description = clean(description).strip() or entry.description
    entry.save()
    version = entry.versions.filter(program=program).first()
    if version is None:
        version = Version.objects.create(
            team=entry.team, entry=entry, number=entry.versions.count() + 1, program=program, by=by
        )
        audit.record(entry.team, by, f"published {program} as {version}")
    if production:
        promote(version, by)
    return version


@transaction.atomic
def promote(version: Version, by: User | None) -> None:
    """Move the production label. If the name is deployed, that builds the version, and then serves it."""
    if locked(version.entry).production_id != version.pk:
        Entry.objects.filter(pk=version.entry_id).update(production=version)
        audit.record(version.team, by, f"moved the production label to {version}")
    label_moved.send(Version, version=version)


@transaction.atomic
def rename(entry: Entry, name: str, by: User) -> Entry:
    """Rename an entry, with its versions, their numbers and its label. The old name then finds nothing."""
    entry = locked(entry)
    if name != entry.name:
        check_name(name)
        old, entry.name = entry.name, name
        try:
            entry.save(update_fields=["name"])
        except IntegrityError:
            raise Refused(f"The library already has the name {name}. Choose another.") from None
        audit.record(entry.team, by, f"renamed {old} to {name} in the library")
    return entry


@transaction.atomic
def unpublish(entry: Entry, by: User, versions_seen: int | None = None) -> None:
    """Remove the name, its version numbers and its label. The programs stay, under their own names."""
    entry = locked(entry)
    versions = list(entry.versions.select_related("program").order_by("number"))
    if versions_seen not in (None, len(versions)):
        raise Conflict(f"{versions[-1]} was published since you opened the page. Look at it, and try again.")
    ended = ", ".join(f"{version} was {version.program}" for version in versions)
    audit.record(entry.team, by, f"unpublished {entry} ({ended})")
    try:
        entry.delete()
    except RestrictedError:
        raise Conflict(f"{entry} is deployed. End its deployment first.") from None


def lineage(program: Program) -> list[Program]:
    """Return the program's ancestors from the seed down, and then the program itself."""
    parents = dict(Program.objects.filter(team=program.team_id, parent__isnull=False).values_list("pk", "parent"))
    ids = [program.pk]
    while ids[-1] in parents:
        ids.append(parents[ids[-1]])
    rows = Program.objects.select_related("author").in_bulk(ids)
    return [rows[pk] for pk in reversed(ids)]


def locked(entry: Entry) -> Entry:
    current = Entry.objects.select_for_update().filter(pk=entry.pk, name=entry.name).first()
    if current is None:
        raise Conflict(f"Someone has renamed or unpublished {entry}. Look at the library again.")
    return current


def check_name(name: str, what: str = "A library name") -> None:
    if (
        not re.fullmatch(r"[a-z][a-z0-9_-]{0,59}", name)
        or re.fullmatch(r"r\d+-g\d+|(r\d+-)?best|p\d+", name)
        or name in (*builtin_sources(), AMBIGUOUS)
    ):
        raise Refused(
            f"{what} is up to 60 lower-case letters, digits, - and _. "
            "It cannot be a built-in program's name, or look like r3-g7, best or p12."
        )
