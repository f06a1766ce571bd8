"""Tells the launcher where this server keeps its approvals."""

from django.apps import AppConfig


class ProgramsConfig(AppConfig):
    name = "programs"

    def ready(self) -> None:
        from mstar_runtime.sandbox import trust
        from programs import approvals

        trust.register = trust.Register(approvals.holds, approvals.REMEDY)
