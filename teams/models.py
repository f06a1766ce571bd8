import re
from typing import Any

from django.conf import settings
from django.contrib.auth.models import AbstractUser
from django.db import models
from django.db.models.lookups import IContains, IRegex


@models.CharField.register_lookup
@models.TextField.register_lookup
class ContainsInAnyCase(IContains):
    """Makes `icontains` find "ÉTÉ" by "été" on SQLite too, whose LIKE knows the case of ASCII letters only."""

    def as_sqlite(self, compiler: Any, connection: Any) -> Any:
        if isinstance(self.rhs, str) and not self.rhs.isascii():
            return IRegex(self.lhs, re.escape(self.rhs)).as_sql(compiler, connection)
        return self.as_sql(compiler, connection)


class User(AbstractUser):
    def __str__(self) -> str:
        return self.get_full_name() or self.username


class Installation(models.Model):
    """Choices that hold for every team. It has one row, or none while all are at their defaults."""

    anyone_creates_teams = models.BooleanField(default=False)

    def __str__(self) -> str:
        return "This installation"


class Team(models.Model):
    name = models.CharField(max_length=100, unique=True)
    monthly_cost = models.FloatField(null=True, blank=True)  # caps
    monthly_calls = models.IntegerField(null=True, blank=True)
    encrypted_webhook = models.TextField(default="")  # its address is a secret
    address = models.CharField(max_length=300, default="")  # where its admins reach Mstar, for links in notices
    created_at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return self.name

    def link_to(self, path: str) -> str:
        """Return the full address of a path, for use outside a request."""
        return (settings.MSTAR_URL or self.address or "http://127.0.0.1:8000") + path


class Role(models.IntegerChoices):
    """Each role can do all that the lower ones can."""

    VIEWER = 10
    MEMBER = 20
    ADMIN = 30

    @property
    def with_article(self) -> str:
        return f"{'an' if self is Role.ADMIN else 'a'} {self.label.lower()}"


class Membership(models.Model):
    team = models.ForeignKey(Team, models.CASCADE, related_name="memberships")
    user = models.ForeignKey(User, models.CASCADE, related_name="memberships")
    role = models.IntegerField(choices=Role.choices)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["team", "user"], name="one_membership_a_team")]

    def __str__(self) -> str:
        return f"{self.user} in {self.team}"


class SignInLink(models.Model):
    user = models.ForeignKey(User, models.CASCADE)
    by = models.ForeignKey(User, models.CASCADE, null=True, related_name="+")  # an admin, or else a command made it
    password_stamp = models.CharField(max_length=64, default="")  # changes with the password, however that is set
    token_hash = models.CharField(max_length=64, unique=True)
    expires_at = models.DateTimeField()

    def __str__(self) -> str:
        return f"Sign-in link for {self.user}"


class Owned(models.Model):
    """A row that belongs to a team."""

    team = models.ForeignKey(Team, models.CASCADE, related_name="+")
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        abstract = True

    @property
    def members_only(self) -> bool:
        """Tell whether its pages may quote what customers said to a served memory, which viewers must not read."""
        return False

    def hidden_from(self, role: int) -> bool:
        return role < Role.MEMBER and self.members_only


class Invitation(Owned):
    role = models.IntegerField(choices=Role.choices)
    token_hash = models.CharField(max_length=64, unique=True)
    note = models.CharField(max_length=200, default="")
    by = models.ForeignKey(User, models.CASCADE, related_name="+")
    expires_at = models.DateTimeField()

    def __str__(self) -> str:
        return f"Invitation to {self.team}"

    @property
    def offer(self) -> str:
        return Role(self.role).with_article


class Token(Owned):
    """A person's key to the API, for one team. Only its hash is kept."""

    user = models.ForeignKey(User, models.CASCADE, related_name="tokens")
    name = models.CharField(max_length=100)
    token_hash = models.CharField(max_length=64, unique=True)
    read_only = models.BooleanField(default=False)
    used_at = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return self.name


class AuditEntry(Owned):
    actor = models.CharField(max_length=300)  # by name, so that it outlives the account
    action = models.TextField()

    def __str__(self) -> str:
        return f"{self.actor} {self.action}"
