"""The web application: pages, static files and the socket that carries live hints."""

import os
from typing import Any

from channels.auth import AuthMiddlewareStack
from channels.routing import ProtocolTypeRouter, URLRouter
from django.apps import apps
from django.conf import settings
from django.core.asgi import get_asgi_application
from servestatic import ServeStaticASGI

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "mstar_site.settings")


def _pages() -> ServeStaticASGI:
    django: Any = get_asgi_application()
    from mstar_site.web.once import ignoring_disconnects
    from mstar_site.web.reloads import QueuedReloads

    # Static files are revalidated, so an upgrade never meets an old script.
    pages = ServeStaticASGI(QueuedReloads(ignoring_disconnects(django)), max_age=0)
    folders = [os.path.join(apps.get_app_config(app).path, "static") for app in ("django_htmx", "django_ace", "ninja")]  # noqa: PTH118
    for folder in [*folders, *settings.STATICFILES_DIRS]:
        pages.add_files(folder, prefix=settings.STATIC_URL)
    return pages


def _sockets() -> URLRouter:
    from evolution.views.consumers import socket_patterns

    return AuthMiddlewareStack(URLRouter(socket_patterns))


application = ProtocolTypeRouter({"http": _pages(), "websocket": _sockets()})
