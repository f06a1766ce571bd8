"""Who belongs to a team, and in which role."""

import secrets
from datetime import timedelta

from django.db import transaction
from django.dispatch import Signal
from django.urls import reverse
from django.utils import timezone

from mstar_runtime.text import clean, one_line
from teams import accounts, audit
from teams.errors import Refused
from teams.models import Invitation, Membership, Role, SignInLink, Team, Token, User

INVITATION_LIFETIME = timedelta(days=7)
access_changed = Signal()  # with `team_id`, so that open sockets can check themselves


@transaction.atomic
def create_team(name: str, by: User) -> Team:
    name = one_line(name)
    if not name or len(name) > 100 or Team.objects.filter(name=name).exists():
        raise Refused("A team needs a name of 1 to 100 characters that no other team has.")
    team = Team.objects.create(name=name)
    Membership.objects.create(team=team, user=by, role=Role.ADMIN)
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
    audit.record(team, by, f"invited a {role.label.lower()}" + f" ({note[:200]})" * bool(note))
    return reverse("invitation", args=[token])


def open_invitation(token: str) -> Invitation | None:
    return Invitation.objects.filter(token_hash=accounts.hash_token(token), expires_at__gte=timezone.now()).first()


@transaction.atomic
def accept(invitation: Invitation, user: User) -> None:
    if not Invitation.objects.filter(pk=invitation.pk).delete()[0]:
        raise Refused("This invitation has just been used. Ask for another.")
    user.save()
    SignInLink.objects.filter(user=user).delete()  # the admin who made one has no say over this team
    Membership.objects.get_or_create(team=invitation.team, user=user, defaults={"role": invitation.role})
    audit.record(invitation.team, user, f"joined as a {invitation.get_role_display().lower()}")


@transaction.atomic
def set_role(membership: Membership, role: Role | None, by: User) -> None:
    """No role removes the person, with their tokens and invitations."""
    team, user = Team.objects.select_for_update(no_key=True).get(pk=membership.team_id), membership.user
    if role != Role.ADMIN:
        if not team.memberships.filter(role=Role.ADMIN).exclude(user=user).exists():
            raise Refused("A team needs an admin. Make someone else one first.")
        Invitation.objects.filter(team=team, by=user).delete()
    if role is None:
        Token.objects.filter(team=team, user=user).delete()
        membership.delete()
    else:
        Membership.objects.filter(pk=membership.pk).update(role=role)
    audit.record(team, by, f"made {user.username} a {role.label.lower()}" if role else f"removed {user.username}")
    access_changed.send(Membership, team_id=team.pk)


def reset_link(membership: Membership, by: User) -> str:
    """The link opens the whole account, so its maker must be an admin of every team that the person is in."""
    governed = by.memberships.filter(role=Role.ADMIN).values("team")
    if membership.user.memberships.exclude(team__in=governed).exists():
        name = membership.user.username
        raise Refused(
            f"{name} is also in a team of which you are no admin. Whoever runs the server can use `mstar link {name}`."
        )
    audit.record(membership.team, by, f"made a password reset link for {membership.user.username}")
    return accounts.sign_in_path(membership.user)
