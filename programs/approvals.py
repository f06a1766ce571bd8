"""Which programs may run where the system has no sandbox, and who says so. The launcher enforces it."""

from django.db import transaction
from django.db.models import QuerySet

from mstar_runtime.contract import CEILING, Limits
from mstar_runtime.sandbox import may_run
from mstar_runtime.sandbox.trust import sha256_of
from programs.catalogue import builtin_sources
from programs.checks import check
from programs.models import Approval, Program
from programs.trial import Report, vet
from teams import audit
from teams.accounts import ensure_owner
from teams.errors import Refused
from teams.models import Team, User

REMEDY = "The server's owner can approve it with `mstar approve PROGRAM`, or on the Approvals page once it is stored."
MEANING = (
    "The code runs with the server's own rights. It can read the server's files, keys and every team's data, "
    "and reach the network."
)


def holds(source: str) -> bool:
    """Tell whether the source is approved. Any team's approval counts, since unconfined code is bound by no team."""
    return _built_in(source) or _of(source).exists()


def is_own(source: str) -> bool:
    """Tell whether the source is a built-in program, or came from one by rules and tuning alone."""
    return _built_in(source) or _of(source).filter(approver="").exists()


def approval_of(source: str) -> Approval | None:
    return _of(source).first()


def may_approve(user: User) -> bool:
    """Tell whether the user owns the server. A team's admin lacks the server's rights, and so cannot give them."""
    return user == ensure_owner()


def approve(team: Team, source: str, title: str, by: User) -> None:
    _require_owner(by)
    if error := Report(tuple(check(source))).error:
        raise Refused(f"It fails its checks, so there is nothing to approve: {error}")
    with transaction.atomic():
        made = Approval.objects.get_or_create(
            team=team, sha256=sha256_of(source), basis=None, approver=str(by), defaults={"title": title[:200]}
        )[1]
        if made:
            audit.record(team, by, f"approved “{title}” to run with no sandbox (SHA-256 {sha256_of(source)})")


def approve_and_try(program: Program, by: User) -> Report:
    approve(program.team, program.source, f"{program}: {program.title}", by)
    return vet(program.source)


def withdraw(sha256: str, by: User) -> None:
    """Withdraw a program's approval, and with it that of whatever rules made from the program."""
    _require_owner(by)
    with transaction.atomic():
        approvals = list(Approval.objects.filter(sha256=sha256).exclude(approver="").select_related("team"))
        if not approvals:
            raise Refused("No person has approved that program, so there is nothing to withdraw.")
        for each in approvals:
            audit.record(each.team, by, f"withdrew the approval of “{each.title}” (SHA-256 {sha256})")
            each.delete()


def inherit(team: Team, source: str, parent: str, title: str) -> None:
    """Pass a parent's approval to what rules or the tuner made of it, even under a sandbox, as the data may move."""
    basis = None if is_own(parent) else approval_of(parent)
    if (basis or is_own(parent)) and not holds(source):
        approver = basis.approver if basis else ""
        Approval.objects.create(team=team, sha256=sha256_of(source), title=title[:200], basis=basis, approver=approver)


def given_in(team: Team) -> QuerySet[Approval]:
    return Approval.objects.filter(team=team, basis=None).exclude(approver="").order_by("-pk")


def lacking_in(team: Team) -> list[Program]:
    approved = set(Approval.objects.values_list("sha256", flat=True))
    programs = Program.objects.filter(team=team, builtin=False, scratch=False, kind="").order_by("-pk")
    return [each for each in programs if sha256_of(each.source) not in approved and not may_run(each.source)]


def vet_as_allowed(source: str, ceiling: Limits = CEILING) -> Report:
    """Check a program. One that may not run yet gets the static checks alone, and so has no `declaration`."""
    return vet(source, ceiling) if may_run(source) else Report(tuple(check(source)))


def _of(source: str) -> QuerySet[Approval]:
    return Approval.objects.filter(sha256=sha256_of(source)).order_by("pk")


def _built_in(source: str) -> bool:
    """Return whether Mstar ships this source, or did when it stored the program."""
    return source in builtin_sources().values() or Program.objects.filter(builtin=True, source=source).exists()


def _require_owner(user: User) -> None:
    if not may_approve(user):
        raise Refused(f"Only the server's owner, {ensure_owner()}, decides what runs with no sandbox. Ask them.")
