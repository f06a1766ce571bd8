"""Who belongs to a team, and in which role."""

import secrets
from datetime import timedelta

from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.dispatch import Signal
from django.urls import reverse
from django.utils import timezone

from mstar_runtime.text import clean, one_line
from teams import accounts, audit, installation, names
from teams.errors import Conflict, Refused
from teams.models import Invitation, Membership, Role, SignInLink, Team, Token, User

INVITATION_LIFETIME = timedelta(days=7)
access_changed = Signal()  # with `team_id`, so that open sockets can check themselves


@transaction.atomic
def create_team(name: str, by: User) -> Team:
    if not installation.may_create_team(by):
        raise PermissionDenied("Only this installation's owner may create a team. Ask whoever runs the server.")
    name = one_line(name)
    if not name or len(name) > 100 or names.is_among(name, Team.objects.values_list("name", flat=True)):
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
    audit.record(team, by, f"invited {role.with_article}" + f" ({note[:200]})" * bool(note))
    return reverse("invitation", args=[token])


def open_invitation(token: str) -> Invitation | None:
    return Invitation.objects.filter(token_hash=accounts.hash_token(token), expires_at__gte=timezone.now()).first()


def withdraw(invitation: Invitation, by: User) -> None:
    if invitation.delete()[0]:
        note = f" ({invitation.note})" * bool(invitation.note)
        audit.record(invitation.team, by, f"withdrew the invitation of {invitation.offer}{note}")


@transaction.atomic
def accept(invitation: Invitation, user: User) -> None:
    """It raises the role of someone who is in the team. One that would change nothing is not spent."""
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
    change = f"rose from {held.label.lower()} to {invitation.get_role_display().lower()}" if held else ""
    audit.record(team, user, f"{change or f'joined as {invitation.offer}'}, invited by {invitation.by.username}")
    access_changed.send(Membership, team_id=team.pk)


def role_in(team: Team, user: User) -> Role | None:
    membership = team.memberships.filter(user=user).first()
    return Role(membership.role) if membership else None


@transaction.atomic
def set_role(membership: Membership, role: Role | None, by: User) -> None:
    """No role removes the person, with their tokens. An admin's invitations and reset links end with that role."""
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
