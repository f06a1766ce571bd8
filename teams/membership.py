"""Creates teams, and changes who belongs to one and in which role."""

import secrets
from datetime import timedelta

from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.dispatch import Signal
from django.urls import reverse
from django.utils import timezone

from mstar_runtime.text import clean, one_line
from teams import accounts, audit
from teams.errors import Conflict, Refused
from teams.models import Installation, Invitation, Membership, Role, SignInLink, Team, Token, User

INVITATION_LIFETIME = timedelta(days=7)
access_changed = Signal()  # with `team_id`, so that open sockets can check themselves


def anyone_creates_teams() -> bool:
    return Installation.objects.filter(anyone_creates_teams=True).exists()


def let_anyone_create_teams(*, allowed: bool) -> None:
    Installation.objects.update_or_create(pk=1, defaults={"anyone_creates_teams": allowed})


def may_create_team(user: User) -> bool:
    """Apply the installation's choice, which matters as a team's admin can aim a connection at the server's network."""
    if anyone_creates_teams():
        return True
    return user == accounts.ensure_owner() and user.memberships.filter(role=Role.ADMIN).exists()


@transaction.atomic
def create_team(name: str, by: User) -> Team:
    if not may_create_team(by):
        raise PermissionDenied("Only this installation's owner may create a team. Ask whoever runs the server.")
    name = one_line(name)
    if not name or len(name) > 100 or accounts.is_name_taken(name, Team.objects.values_list("name", flat=True)):
        raise Refused("A team needs a name of 1 to 100 characters that no other team has.")
    team = Team.objects.create(name=name)
    Membership.objects.create(team=team, user=by, role=Role.ADMIN)
    accounts.end_lapsed_links()
    audit.record(team, by, "created the team")
    return team


def invite(team: Team, role: Role, note: str, by: User) -> str:
    token, expires_at = secrets.token_urlsafe(24), timezone.now() + INVITATION_LIFETIME
    Invitation.objects.create(
        team=team,
        role=role,
        token_hash=accounts.hash_token(token),
        note=clean(note)[:200],
        by=by,
        expires_at=expires_at,
    )
    remark = f" ({note[:200]})" if note else ""
    audit.record(team, by, f"invited {role.with_article}{remark}")
    return reverse("invitation", args=[token])


def open_invitation(token: str) -> Invitation | None:
    return Invitation.objects.filter(token_hash=accounts.hash_token(token), expires_at__gte=timezone.now()).first()


def withdraw(invitation: Invitation, by: User) -> None:
    if invitation.delete()[0]:
        note = f" ({invitation.note})" if invitation.note else ""
        audit.record(invitation.team, by, f"withdrew the invitation of {invitation.offer}{note}")


@transaction.atomic
def accept(invitation: Invitation, user: User) -> None:
    """Add the user to the team, or raise their role. An invitation that would change nothing is not spent."""
    team = Team.objects.select_for_update(no_key=True).get(pk=invitation.team_id)
    if not Invitation.objects.filter(pk=invitation.pk).delete()[0]:
        raise Refused("This invitation has just been used. Ask for another.")
    if user.pk is None:
        accounts.register(user)
    held = role_in(team, user)
    if held and held >= invitation.role:
        raise Refused(f"You are already {held.with_article} of {team}. The invitation is still open for someone else.")
    Membership.objects.update_or_create(team=team, user=user, defaults={"role": invitation.role})
    accounts.end_lapsed_links()
    if held:
        change = f"rose from {held.label.lower()} to {invitation.get_role_display().lower()}"
    else:
        change = f"joined as {invitation.offer}"
    audit.record(team, user, f"{change}, invited by {invitation.by.username}")
    access_changed.send(Membership, team_id=team.pk)


def role_in(team: Team, user: User) -> Role | None:
    membership = team.memberships.filter(user=user).first()
    return Role(membership.role) if membership else None


@transaction.atomic
def set_role(membership: Membership, role: Role | None, by: User) -> None:
    """Change a role, or with None remove the person and their tokens. A former admin's invitations and links end."""
    team, user = Team.objects.select_for_update(no_key=True).get(pk=membership.team_id), membership.user
    held = role_in(team, user)
    if held is None:
        raise Conflict(f"{user.username} is no longer in the team.")
    if held == role:
        return
    if role != Role.ADMIN:
        if not team.memberships.filter(role=Role.ADMIN).exclude(user=user).exists():
            raise Refused("A team needs an admin. Make someone else one first.")
        Invitation.objects.filter(team=team, by=user).delete()
    if role is None:
        Token.objects.filter(team=team, user=user).delete()
        Invitation.objects.filter(team=team).delete()  # any that the person has seen would let them back in
        membership.delete()
    else:
        Membership.objects.filter(pk=membership.pk).update(role=role)
    accounts.end_lapsed_links()
    audit.record(team, by, f"made {user.username} {role.with_article}" if role else f"removed {user.username}")
    access_changed.send(Membership, team_id=team.pk)


@transaction.atomic
def reset_link(membership: Membership, by: User) -> str:
    if not accounts.governs(by, membership.user):
        name = membership.user.username
        raise Refused(
            f"{name} is also in a team of which you are no admin. Whoever runs the server can use `mstar link {name}`."
        )
    audit.record(membership.team, by, f"made a password reset link for {membership.user.username}")
    return accounts.sign_in_path(membership.user, by)


def revoke_link(link: SignInLink, team: Team, by: User) -> None:
    if link.delete()[0]:
        audit.record(team, by, f"revoked a {'password reset' if link.by else 'sign-in'} link for {link.user.username}")
