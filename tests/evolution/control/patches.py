from evolution.models import Patch


def waiting():
    return Patch.objects.get(status="waiting")
