"""Finds outside memories by name: `mem0ai:infer=false`, a plugin's name, an address, or a team's service."""

import re
import sys

from baselines import services
from baselines.kinds import KINDS, SERVICE
from baselines.kinds.base import MemoryKind, Option
from programs import catalogue, needs
from programs.models import Entry, MemoryService, Program
from teams.errors import Refused
from teams.membership import role_in
from teams.models import Role, Team, User

UNLIMITED = sys.maxsize
COMMON: dict[str, Option] = {"read_chars": UNLIMITED}  # options that every kind has


def is_address(reference: str) -> bool:
    return reference.lower().startswith(("http://", "https://"))


def find(team: Team, reference: str, *, may_name_address: bool = False, token: str = "") -> Program | None:
    """Return the outside memory that a reference names, or None. Options follow `:`, or `#` after an address."""
    if is_address(reference):
        if not may_name_address:
            raise Refused("Only an admin may name a memory by its address. Ask one to add it on the Models page.")
        address, _, options = reference.partition("#")
        return _program_for(team, SERVICE, options, services.at_address(team, address, token))
    name, _, options = reference.partition(":")
    if Entry.objects.filter(team=team, name=name).exists():
        return None
    if service := services.offered(team).filter(name=name).first():
        return _program_for(team, SERVICE, options, service)
    return _program_for(team, name, options) if name != SERVICE and name in KINDS.names() else None


def find_offered(team: Team, reference: str) -> Program:
    """Return the stored program, or the team's outside memory, that a link names."""
    service = services.offered(team).filter(name=reference).first()
    return of_service(service) if service else find(team, reference) or catalogue.find_stored(team, reference)


def of_service(service: MemoryService) -> Program:
    return _program_for(service.team, SERVICE, "", service)


def shelf(team: Team) -> list[Program]:
    """List the outside memories that a form offers. A plugin that cannot be loaded says why only when named."""
    programs = [of_service(service) for service in services.offered(team)]
    for name in KINDS.names():
        try:
            programs += (_program_for(team, name, variant) for variant in KINDS[name].variants)
        except Refused:
            continue
    return programs


def options_of(program: Program) -> dict[str, Option]:
    """Return the options of the program's kind, with defaults for those that it does not set."""
    return {name: program.options.get(name, default) for name, default in KINDS[program.kind].options.items()}


def read_chars_of(program: Program) -> int:
    """Return how much of an outside memory's recall the agent is shown: all, unless its name sets a limit."""
    return int(program.options.get("read_chars", UNLIMITED))


def unmet_need(program: Program, *, builtin_reader: bool) -> str:
    """Say why a program or an outside memory cannot be scored here, or return nothing if it can."""
    if not program.kind:
        return needs.unmet_need(program.source, builtin_reader=builtin_reader)
    if program.service and program.service.removed:
        return f"An admin has removed {program.service} from the team's outside memories."
    try:
        return KINDS[program.kind].unmet_need(options_of(program), builtin_reader=builtin_reader)
    except Refused as error:
        return str(error)


def require_may_score(program: Program, by: User | None) -> None:
    """Refuse a memory that would start a download, unless an admin or a command asks for it."""
    if not program.kind or by is None or role_in(program.team, by) == Role.ADMIN:
        return
    if download := KINDS[program.kind].download(options_of(program)):
        raise Refused(f"{program} would download {download}, which only an admin may start. Ask one to score it once.")


def public_name(program: Program) -> str:
    """Return a name for people outside the team, to whom an address must not show."""
    return "the team's memory service" if is_address(program.name) else program.name


def _program_for(team: Team, kind: str, text: str, service: MemoryService | None = None) -> Program:
    name = service.name if service else kind
    options = _parse_options(name, text, KINDS[kind])
    written = ",".join(
        f"{key}={str(value).lower() if isinstance(value, bool) else value}" for key, value in options.items()
    )
    name += f"{'#' if is_address(name) else ':'}{written}" if written else ""
    name = name[:100]
    same = Program.objects.filter(team=team, name=name, kind=kind, service=service).order_by("pk")
    return next((each for each in same if each.options == options), None) or Program.objects.create(
        team=team, name=name, title=KINDS[kind].title[:200], kind=kind, options=options, service=service
    )


def _parse_options(name: str, text: str, kind: MemoryKind) -> dict[str, Option]:
    known, options = {**kind.options, **COMMON}, {}
    for item in filter(None, map(str.strip, text.split(","))):
        key, equals, value = map(str.strip, item.partition("="))
        if key not in known or not equals:
            raise Refused(f"An option of {name} is NAME=VALUE, with one of {', '.join(known)}, not {item!r}.")
        options[key] = _value(key, value, known[key])
    return dict(sorted(options.items()))


def _value(key: str, text: str, default: Option) -> Option:
    if isinstance(default, bool):
        if text.lower() not in ("true", "false"):
            raise Refused(f"{key} must be true or false, not {text!r}.")
        return text.lower() == "true"
    if isinstance(default, int):
        if not re.fullmatch(r"[1-9][0-9]{0,8}", text):
            raise Refused(f"{key} must be a whole number of 1 or more, not {text!r}.")
        return int(text)
    return text
