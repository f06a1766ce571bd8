from django.urls import include, path

PAGES = ("label",)

urlpatterns = [path("", include(f"deployments.views.{module}")) for module in PAGES]
