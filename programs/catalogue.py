"""Finding a program by its name or its file."""

import ast
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from mstar_runtime.analysis import tree_of
from mstar_runtime.contract import MAX_SOURCE_BYTES
from programs import species, text_files
from programs.models import Entry, Program, Version
from teams.errors import Refused
from teams.models import Team

NO_MEMORY = "no-memory"
AMBIGUOUS = "mem0"  # it could mean the real Mem0 or our rewrite, so it names neither


@cache
def builtin_sources() -> dict[str, str]:
    files = sorted((Path(__file__).parent / "library").glob("[a-z]*.py"))
    written = {file.stem.replace("_", "-"): file.read_text(encoding="utf-8") for file in files}
    return written | {name: lineage.sources[-1] for name, lineage in species.shipped().items()}


def builtin(team: Team, name: str) -> Program:
    """Return the built-in program's row. A changed source gets a new one, so runs keep the source that they scored."""
    program = _unsaved(team, name, builtin_sources()[name], builtin=True)
    if lineage := evolved_lineage(program):
        program.title = lineage.title
    return keep(program)


def evolved_lineage(program: Program) -> species.Lineage | None:
    """Return how a model evolved the program, if it is a shipped species."""
    lineage = species.shipped().get(program.name)
    return lineage if lineage and program.builtin and program.source == lineage.sources[-1] else None


def builtins(team: Team) -> list[Program]:
    stored = {(p.name, p.source): p for p in Program.objects.filter(team=team, builtin=True).order_by("-pk")}
    return [stored.get((name, source)) or builtin(team, name) for name, source in builtin_sources().items()]


def shelf(team: Team, also: Sequence[Program] = ()) -> dict[Program, str]:
    """Return the programs that a form offers, with their labels."""
    versions = Version.objects.filter(team=team).select_related("entry", "program").order_by("entry__name", "-number")
    labels = {program: f"{program}: {program.title}" for program in also}
    published = {each.program: f"{each.program.name} ({each})" for each in versions}
    return (
        labels
        | {version.program: str(version) for version in versions}
        | {program: published.get(program, program.name) for program in builtins(team)}
    )


def find(team: Team, reference: str) -> Program:
    """Return the program in a file or under a name. A file's is unsaved: `keep` it once it has passed its checks."""
    path = Path(reference)
    if _is_file(path):
        return _unsaved(team, path.name[:100], read_text(path))
    return find_stored(team, reference)


def find_stored(team: Team, reference: str) -> Program:
    """Return a stored program. A library name means its production version, else its newest; `name@2` is exact."""
    if reference == AMBIGUOUS:
        raise Refused("Which Mem0 do you mean? Give mem0ai for the real one, or mem0-style for our rewrite of it.")
    if reference in builtin_sources():
        return builtin(team, reference)
    name, _, label = reference.partition("@")
    if entry := Entry.objects.filter(team=team, name=name).first():
        return entry.version(label).program
    if stored := Program.objects.filter(team=team, name=reference, scratch=False).exclude(name__endswith=".py").last():
        stored.require_source()
        return stored
    newest = Program.objects.filter(team=team, builtin=False, scratch=False, kind="").order_by("-pk")[:5]
    names = [*Entry.objects.filter(team=team).values_list("name", flat=True)[:20], *map(str, newest)]
    own = f" Yours include: {', '.join(names)}." if names else ""
    raise Refused(
        f"{reference!r} is neither a file nor a stored program.{own} Built in: {', '.join(builtin_sources())}."
    )


def keep(program: Program) -> Program:
    program = stored_twin(program)
    if not program.pk:
        program.save()
    return program


def stored_twin(program: Program) -> Program:
    """Return the row with the same name and source, which has the scores, or else the program itself."""
    same = Program.objects.filter(team=program.team, name=program.name, source=program.source)
    return program if program.pk else same.first() or program


def numbered(program: Program) -> Program:
    """Save a program that has no name, and name it after its id."""
    program.save()
    program.name = f"p{program.pk}"
    program.save(update_fields=["name"])
    return program


def read_text(path: Path) -> str:
    """Return the text of a program's or a patch's file."""
    return text_files.read_text(path, 4 * MAX_SOURCE_BYTES)


def title_of(source: str, fallback: str) -> str:
    docstring = ast.get_docstring(tree_of(source))
    return docstring.splitlines()[0].rstrip(".")[:200] if docstring else fallback


def _unsaved(team: Team, name: str, source: str, *, builtin: bool = False) -> Program:
    return Program(team=team, name=name, title=title_of(source, name), source=source, builtin=builtin)


def _is_file(path: Path) -> bool:
    try:
        return path.is_file()
    except OSError:  # a name too long to be a path
        return False
