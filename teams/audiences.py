"""Renders pages that are the same for everyone with one role in one team, so that one rendering serves them all."""

from collections.abc import Iterable
from typing import Any

from django.contrib.auth import HASH_SESSION_KEY, SESSION_KEY
from django.contrib.sessions.models import Session
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils import timezone

from teams import access
from teams.models import User

AUDIENCE_HEADER = "X-Audience"


def render_for_audience(request: HttpRequest, template: str, context: dict[str, Any]) -> HttpResponse:
    """Render a page whose address settles its team. A live reload leaves out the person's name and CSRF token."""
    membership = access.current_membership(request)
    if "X-Live" not in request.headers or membership is None:
        return render(request, template, context)
    response = render(request, template, context | {"impersonal": True, "csrf_token": "unset"})
    response[AUDIENCE_HEADER] = f"{membership.team_id} {membership.role}"
    return response


def sessions_in(audience: str, keys: Iterable[str]) -> set[str]:
    """Return the keys of the sessions that are signed in now with the audience's team and role, by Django's checks."""
    team, role = map(int, audience.split())
    sessions = {
        row.pk: row.get_decoded() for row in Session.objects.filter(pk__in=keys, expire_date__gt=timezone.now())
    }
    people = User.objects.filter(is_active=True, memberships__team=team, memberships__role=role)
    signed_in = people.filter(pk__in=[data[SESSION_KEY] for data in sessions.values() if SESSION_KEY in data])
    valid = {(str(user.pk), user.get_session_auth_hash()) for user in signed_in}
    return {key for key, data in sessions.items() if (data.get(SESSION_KEY), data.get(HASH_SESSION_KEY)) in valid}
