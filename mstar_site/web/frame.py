"""Gives templates what every page shows around its own content."""

from typing import Any

from django.http import HttpRequest

from deployments import reported
from evolution.control import reviews
from mstar_runtime.local.downloads import model_states
from mstar_runtime.sandbox import sandbox_problem, unconfined
from mstar_site.web import loop
from programs import approvals
from teams import access
from teams.models import Role, Team

SECTIONS = (
    ("Runs", "home", ("runs", "evaluations", "results", "overlay")),
    ("Inbox", "inbox", ("inbox", "patches")),
    ("Datasets", "datasets", ("datasets", "uploads", "cases", "draftings")),
    ("Programs", "library", ("library", "programs", "playground", "approvals")),
    ("Compare", "comparisons", ("comparisons",)),
    ("Deployments", "deployments", ("deployments",)),
    ("Models", "connections", ("connections",)),
    ("Spend", "spend", ("spend",)),
)


def frame(request: HttpRequest) -> dict[str, Any]:
    user = getattr(request, "user", None)
    membership = access.current_membership(request) if user and user.is_authenticated else None
    section = request.path.split("/")[1] or "runs"
    return {
        "membership": membership,
        "may_edit": bool(membership and membership.role >= Role.MEMBER),
        "is_admin": bool(membership and membership.role >= Role.ADMIN),
        "sections": [(label, name, section in paths) for label, name, paths in SECTIONS],
        "inbox_count": lambda: _in_inbox(membership.team) if membership else 0,
        "reported_failures": lambda: reported.waiting(membership.team) if membership else [],
        "loop": lambda: loop.of_team(membership.team) if membership else None,
        "downloads": lambda: [state for state in model_states() if state.downloading],
        "sandbox_problem": sandbox_problem(),
        "unconfined": unconfined(),
        "may_approve": lambda: bool(membership and approvals.may_approve(membership.user)),
        "approving_means": approvals.MEANING,
    }


def _in_inbox(team: Team) -> int:
    return reviews.waiting(team).count() + reported.count_asking(team)
