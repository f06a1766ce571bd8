from django.urls import include, path

from mstar_site import api
from mstar_site.web import views

APPS = {
    "evolution": (
        *("runs", "starting", "steering", "reviews", "editor", "cases", "marking", "memories"),
        *("library", "approvals", "playground", "sharing", "comparisons", "verdict", "lessons"),
    ),
    "deployments": ("overview", "canary", "recalls", "feedback", "forgetting"),
    "intake": ("datasets", "uploads", "drafts"),
    "baselines": ("memory_services",),
    "providers": ("connections", "sources", "spend"),
    "teams": ("signing_in", "members", "account"),
}

urlpatterns = [
    path("healthz", views.healthz, name="healthz"),
    path("api/v1/", api.urls),
    path("frame/", views.frame, name="frame"),
    path("status/", views.status, name="status"),
    path("", include("deployments.urls")),
    *(path("", include(f"{app}.views.{module}")) for app, modules in APPS.items() for module in modules),
]
