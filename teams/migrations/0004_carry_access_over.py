import hashlib
from datetime import timedelta
from typing import Any

from django.db import migrations


def keep_team_creation_open(apps: Any, editor: Any) -> None:
    if apps.get_model("teams", "User").objects.exists():
        apps.get_model("teams", "Installation").objects.create(pk=1, anyone_creates_teams=True)


def find_link_makers(apps: Any, editor: Any) -> None:
    """A link did not name its maker, but an admin's was logged just before it was stored. The rest are the server's."""
    links, entries, users = (apps.get_model("teams", name).objects for name in ("SignInLink", "AuditEntry", "User"))
    for link in links.select_related("user"):
        made = link.expires_at - timedelta(days=1)
        logged = entries.filter(
            action=f"made a password reset link for {link.user.username}",
            created_at__range=(made - timedelta(minutes=1), made),
        )
        actors = set(logged.values_list("actor", flat=True))
        link.by = users.filter(username__in=actors).first()
        link.password_stamp = hashlib.sha256(link.user.password.encode()).hexdigest()
        signed_in_since = link.user.last_login and link.user.last_login > made  # and may have set a password
        if actors and (len(actors) > 1 or link.by is None or signed_in_since):
            link.delete()
        else:
            link.save()


class Migration(migrations.Migration):
    dependencies = [("teams", "0003_link_makers_and_installation")]
    operations = [
        migrations.RunPython(keep_team_creation_open, migrations.RunPython.noop),
        migrations.RunPython(find_link_makers, migrations.RunPython.noop),
    ]
