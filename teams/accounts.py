"""Manages accounts and their one-time sign-in links, and finds the team that a command acts for."""

import hashlib
import re
import secrets
import unicodedata
from collections.abc import Iterable
from datetime import timedelta

from django.db import transaction
from django.urls import reverse
from django.utils import timezone

from teams import audit
from teams.errors import Refused
from teams.models import Membership, Role, SignInLink, Team, User

LINK_LIFETIME = timedelta(days=1)
# The Hangul fillers are letters that show as nothing. Folding a dotted capital I leaves a second dot.
_UNSEEN = re.compile("[\u115f\u1160]|(?<=i)\u0307")


@transaction.atomic
def ensure_owner() -> User:
    owner = User.objects.order_by("pk").first()
    if owner is None:
        owner = User.objects.create_user("owner")
        Membership.objects.create(team=Team.objects.create(name="default"), user=owner, role=Role.ADMIN)
    return owner


def hash_token(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()


def register(user: User) -> None:
    """Save a new user, unless the name is taken. Call it in a transaction.

    No constraint can do this, as older accounts may differ by case alone.
    """
    User.objects.select_for_update(no_key=True).order_by("pk").first()  # one registration at a time
    if is_name_taken(user.username, User.objects.values_list("username", flat=True)):
        raise Refused(f"The name {user.username}, or one that reads the same, is taken. Choose another.")
    user.save()


def sign_in_path(user: User, by: User | None = None) -> str:
    SignInLink.objects.filter(expires_at__lt=timezone.now()).delete()
    token = secrets.token_urlsafe(24)
    SignInLink.objects.create(
        user=user,
        by=by,
        token_hash=hash_token(token),
        password_stamp=hash_token(user.password),
        expires_at=timezone.now() + LINK_LIFETIME,
    )
    return reverse("sign-in-link", args=[token])


def governs(admin: User, user: User) -> bool:
    """Return whether `admin` is an admin of all the user's teams. A sign-in link opens them all, so it needs that."""
    teams = set(user.memberships.values_list("team", flat=True))
    return bool(teams) and teams <= set(admin.memberships.filter(role=Role.ADMIN).values_list("team", flat=True))


def open_links(**lookup: object) -> list[SignInLink]:
    links = SignInLink.objects.filter(**lookup).select_related("user", "by").order_by("pk")
    return [link for link in links if _works(link)]


def open_link(token: str) -> SignInLink | None:
    return next(iter(open_links(token_hash=hash_token(token))), None)


def end_lapsed_links() -> None:
    """Delete admins' links that no longer work, so that none works again when its maker regains the role."""
    for link in SignInLink.objects.exclude(by=None).select_related("user", "by"):
        if not _works(link):
            link.delete()


@transaction.atomic
def redeem(token: str, password: str | None = None) -> User | None:
    """Spend a link and return its user. An admin's link needs a new password, so that no one borrows it unnoticed."""
    link = open_link(token)
    if link is None or (link.by and not password) or not link.delete()[0]:  # of two requests, one deletes the row
        return None
    if password:
        link.user.set_password(password)
        link.user.save(update_fields=["password"])
    action = f"set a new password through {link.by.username}'s link" if link.by else "signed in by the server's link"
    for membership in link.user.memberships.select_related("team"):
        audit.record(membership.team, link.user, action)
    return link.user


def _works(link: SignInLink) -> bool:
    return (
        link.expires_at >= timezone.now()
        and link.user.is_active
        and link.password_stamp == hash_token(link.user.password)
        and (link.by is None or governs(link.by, link.user))
    )


def find_team(name: str | None) -> Team:
    teams = {team.name: team for team in Team.objects.order_by("name")}
    if name in teams:
        return teams[name]
    if name is None and len(teams) == 1:
        return next(iter(teams.values()))
    cause = f"There is no team {name!r}" if name else "There are several teams"
    raise Refused(f"{cause}. Pass --team with one of: {', '.join(teams)}.")


def account_name(typed: str) -> str:
    """Return the name of the account that reads the same as `typed`. If several do, it must be exact."""
    folded = _folded(typed)
    alike = [name for name in User.objects.order_by("pk").values_list("username", flat=True) if _folded(name) == folded]
    return typed if len(alike) > 1 else next(iter(alike), folded)


def is_name_taken(name: str, others: Iterable[str]) -> bool:
    """Return whether the name reads the same as one of the others."""
    return _folded(name) in map(_folded, others)


def _folded(name: str) -> str:
    caseless = unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", name).upper().casefold())
    return "".join(each for each in _UNSEEN.sub("", caseless) if unicodedata.category(each) != "Cf")
