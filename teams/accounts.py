"""The first account, one-time sign-in links, and the team that a command acts for."""

import hashlib
import secrets
from datetime import timedelta

from django.db import transaction
from django.urls import reverse
from django.utils import timezone

from teams.errors import Refused
from teams.models import Membership, Role, SignInLink, Team, User

LINK_LIFETIME = timedelta(days=1)


@transaction.atomic
def ensure_owner() -> User:
    owner = User.objects.order_by("pk").first()
    if owner is None:
        owner = User.objects.create_user("owner")
        Membership.objects.create(team=Team.objects.create(name="default"), user=owner, role=Role.ADMIN)
    return owner


def hash_token(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()


def sign_in_path(user: User) -> str:
    SignInLink.objects.filter(expires_at__lt=timezone.now()).delete()
    token = secrets.token_urlsafe(24)
    SignInLink.objects.create(user=user, token_hash=hash_token(token), expires_at=timezone.now() + LINK_LIFETIME)
    return reverse("sign-in-link", args=[token])


def redeem(token: str) -> User | None:
    links = SignInLink.objects.filter(token_hash=hash_token(token), expires_at__gte=timezone.now())
    link = links.select_related("user").first()
    if link is None or not links.delete()[0]:  # of two requests at once, only one deletes the row
        return None
    return link.user


def find_team(name: str | None) -> Team:
    teams = {team.name: team for team in Team.objects.order_by("name")}
    if name in teams:
        return teams[name]
    if name is None and len(teams) == 1:
        return next(iter(teams.values()))
    cause = f"There is no team {name!r}" if name else "There are several teams"
    raise Refused(f"{cause}. Pass --team with one of: {', '.join(teams)}.")
