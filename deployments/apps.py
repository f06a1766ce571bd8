"""Has each deployment follow its production label, whoever moves it."""

from django.apps import AppConfig


class DeploymentsConfig(AppConfig):
    name = "deployments"

    def ready(self) -> None:
        from deployments import building
        from programs import publishing

        publishing.label_moved.connect(building.follow_label)
