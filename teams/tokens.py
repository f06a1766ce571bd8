"""Issues, revokes and checks personal tokens for the API."""

import secrets
from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from mstar_runtime.text import clean, counted
from teams import audit
from teams.accounts import hash_token
from teams.models import Membership, Role, Team, Token, User


def issue(team: Team, user: User, name: str, *, read_only: bool) -> str:
    secret = f"mstar_{secrets.token_urlsafe(30)}"
    name = clean(name).strip()[:100] or "token"
    Token.objects.create(team=team, user=user, name=name, token_hash=hash_token(secret), read_only=read_only)
    kind = "read-only token" if read_only else "token"
    audit.record(team, user, f"made the {kind} {name}")
    return secret


def revoke(token: Token, by: User) -> None:
    if token.delete()[0]:
        whose = "the" if by == token.user else f"{token.user.username}'s"
        audit.record(token.team, by, f"revoked {whose} token {token}")


class EndWithPassword:
    """End a person's tokens when their password changes. Django tells its validators of every way to change one."""

    def validate(self, password: str, user: User | None = None) -> None:
        pass

    def get_help_text(self) -> str:
        return "A new password ends all of your API tokens."

    @transaction.atomic
    def password_changed(self, password: str, user: User) -> None:
        for membership in user.memberships.select_related("team"):
            ended, _ = user.tokens.filter(team=membership.team).delete()
            effect = f", which ended {counted(ended, 'API token')}" if ended else ""
            audit.record(membership.team, user, f"changed their password{effect}")


def bearer(secret: str) -> Membership | None:
    """Return the membership that a token acts for, with no more than the role that its holder has now."""
    token = Token.objects.filter(token_hash=hash_token(secret), user__is_active=True).first()
    memberships = Membership.objects.select_related("team", "user")
    if token is None or (membership := memberships.filter(team=token.team_id, user=token.user_id).first()) is None:
        return None
    if token.used_at is None or timezone.now() - token.used_at > timedelta(minutes=1):
        Token.objects.filter(pk=token.pk).update(used_at=timezone.now())
    if token.read_only:
        membership.role = Role.VIEWER
    return membership
