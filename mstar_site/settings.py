from datetime import timedelta
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import django_stubs_ext
import environ
from django.core.exceptions import ImproperlyConfigured

from mstar_site.home import open_home, stored_secret_key

django_stubs_ext.monkeypatch()
env = environ.Env()
_package = Path(__file__).resolve().parent
_assets = _package if (_package / "templates").is_dir() else _package.parent  # a wheel carries them inside


def _count(name: str, default: int) -> int:
    value = env.str(name, "").strip() or str(default)
    if not value.isdecimal() or int(value) < 1:
        raise ImproperlyConfigured(f"{name} must be a whole number of 1 or more, not {value!r}.")
    return int(value)


MSTAR_HOME = open_home(env.str("MSTAR_HOME", "") or "~/.mstar")
MSTAR_URL = env.str("MSTAR_URL", "").rstrip("/")
MSTAR_CONCURRENCY = _count("MSTAR_CONCURRENCY", 16)
MSTAR_STEPS = _count("MSTAR_STEPS", 8)
MSTAR_TIMEOUT = _count("MSTAR_TIMEOUT", 180)
MSTAR_PATIENCE = _count("MSTAR_PATIENCE", 60)
MSTAR_FLEX = env.str("MSTAR_FLEX", "").strip() != "0"
DATABASE_URL = env.str("DATABASE_URL", "")
REDIS_URL = env.str("REDIS_URL", "")
if REDIS_URL.startswith("rediss://") and "ssl_cert_reqs=" not in REDIS_URL:  # Celery would check no certificate
    REDIS_URL += f"{'&' if '?' in REDIS_URL else '?'}ssl_cert_reqs=required"
MSTAR_LORA_MODEL = env.str("MSTAR_LORA_MODEL", "") or "HuggingFaceTB/SmolLM2-135M-Instruct"
MSTAR_LOCAL_HOST = env.str("MSTAR_LOCAL_HOST", "") or "localhost"  # where the presets look for local model servers

if DATABASE_URL and not env.str("MSTAR_SECRET_KEY", ""):
    raise ImproperlyConfigured("DATABASE_URL is set, so set MSTAR_SECRET_KEY too, to the same value in every process.")
SECRET_KEY = env.str("MSTAR_SECRET_KEY", "") or stored_secret_key(MSTAR_HOME)

DEBUG = False
ALLOWED_HOSTS = ["localhost", "127.0.0.1", "[::1]"]
if MSTAR_URL:
    ALLOWED_HOSTS.append(urlsplit(MSTAR_URL).hostname or "")
    CSRF_TRUSTED_ORIGINS = [MSTAR_URL]
if MSTAR_URL.startswith("https://"):  # behind a proxy that ends TLS
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    SECURE_SSL_REDIRECT = SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = True
    SECURE_SSL_HOST = urlsplit(MSTAR_URL).netloc
    SECURE_REDIRECT_EXEMPT = ["^healthz$"]
    SECURE_HSTS_SECONDS = 365 * 24 * 3_600
    SECURE_HSTS_INCLUDE_SUBDOMAINS = SECURE_HSTS_PRELOAD = True

INSTALLED_APPS = [
    "mstar_site",
    "deployments",
    "evolution",
    "benchmarks",
    "programs",
    "providers",
    "workers",
    "teams",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.humanize",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "axes",
    "django_ace",
    "django_htmx",
    "ninja",
]
MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "csp.middleware.CSPMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "mstar_site.web.once.ActOnce",
    "mstar_site.web.middleware.SignInRequired",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "django_htmx.middleware.HtmxMiddleware",
    "mstar_site.web.middleware.Refusals",
    "mstar_site.web.middleware.AuditDownloads",
    "axes.middleware.AxesMiddleware",
]
ROOT_URLCONF = "mstar_site.urls"
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [_assets / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "builtins": [
                "django.contrib.humanize.templatetags.humanize",
                "mstar_site.web.display",
                "mstar_site.web.form_tags",
            ],
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
                "mstar_site.web.frame.frame",
            ],
        },
    }
]
DATA_UPLOAD_MAX_MEMORY_SIZE = 20 * 1024**2  # of a form, apart from its files
DATA_UPLOAD_MAX_NUMBER_FILES = 1_000
STATIC_URL = "/static/"
STATICFILES_DIRS = [_assets / "static"]

# WAL alone fails most concurrent writes; IMMEDIATE makes a transaction wait for its turn instead.
_sqlite: dict[str, Any] = {
    "ENGINE": "django.db.backends.sqlite3",
    "NAME": MSTAR_HOME / "mstar.sqlite3",
    "OPTIONS": {
        "transaction_mode": "IMMEDIATE",
        "timeout": 20,
        "init_command": "PRAGMA synchronous=NORMAL; PRAGMA secure_delete=ON",
    },
    "TEST": {"NAME": str(MSTAR_HOME / "test.sqlite3")},
}
DATABASES = {"default": env.db_url_config(DATABASE_URL) if DATABASE_URL else _sqlite}
DATABASES["default"]["DISABLE_SERVER_SIDE_CURSORS"] = True  # they live in a session, which a pooler may swap
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

# redis-py and channels-redis both give up after 5 s by default, which would drop idle sockets.
# With publish and subscribe, a hint crosses Redis once for each process, and not once for each socket.
_redis_layer = {
    "BACKEND": "channels_redis.pubsub.RedisPubSubChannelLayer",
    "CONFIG": {"hosts": [{"address": REDIS_URL, "socket_timeout": 30}]},
}
CHANNEL_LAYERS = {"default": _redis_layer if REDIS_URL else {"BACKEND": "channels.layers.InMemoryChannelLayer"}}

# A job's row holds its name. A handler may move, but its name never changes.
MSTAR_JOBS = {
    "conduct-run": "evolution.search.conductor.conduct",
    "choose-cases": "evolution.search.preparing.choose_cases",
    "choose-species": "evolution.search.seeding.choose_species",
    "choose-rotating-cases": "evolution.search.preparing.choose_rotating",
    "reflect": "evolution.search.reflecting.reflect",
    "try-approved-patch": "evolution.search.vetting.try_approved",
    "expire-review": "evolution.search.deadlines.expire",
    "play": "evolution.library.playground.perform",
    "evaluate-step": "benchmarks.evaluation.evaluations.perform_step",
    "retry-step": "benchmarks.evaluation.evaluations.retry_step",
    "inspect-memory": "benchmarks.evaluation.inspections.perform",
    "draft-cases": "intake.drafting.running.perform",
    "import-upload": "intake.uploads.perform",
    "build-version": "deployments.building.perform",
    "delete-scratch-scopes": "baselines.scopes.delete_left_over",
    "flow-feedback": "deployments.flow.perform",
    "deliver-notice": "providers.webhooks.deliver",
}

AUTH_USER_MODEL = "teams.User"
AUTHENTICATION_BACKENDS = ["axes.backends.AxesStandaloneBackend", "django.contrib.auth.backends.ModelBackend"]
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator", "OPTIONS": {"min_length": 10}},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
    {"NAME": "teams.tokens.EndWithPassword"},
]
AXES_FAILURE_LIMIT = 5
AXES_COOLOFF_TIME = timedelta(minutes=15)
AXES_LOCKOUT_PARAMETERS = [["username", "ip_address"]]
AXES_LOCKOUT_TEMPLATE = "teams/locked.html"
AXES_RESET_ON_SUCCESS = True
AXES_DISABLE_ACCESS_LOG = True
MESSAGE_STORAGE = (
    "django.contrib.messages.storage.session.SessionStorage"  # a double click drops the first answer's cookies
)
LOGIN_URL = "sign-in"
SESSION_COOKIE_NAME = "mstar_session"  # cookies ignore ports, and other apps on localhost use Django's names
CSRF_COOKIE_NAME = "mstar_csrf"
CONTENT_SECURITY_POLICY = {
    "DIRECTIVES": {
        "default-src": ["'none'"],
        "script-src": ["'self'"],
        "style-src": ["'self'"],
        "img-src": ["'self'"],
        "connect-src": ["'self'"],
        "form-action": ["'self'"],
        "base-uri": ["'none'"],
        "frame-ancestors": ["'none'"],
    }
}

TIME_ZONE = "UTC"
USE_I18N = False
LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"plain": {"format": "{asctime} {levelname} {name}: {message}", "style": "{"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "plain"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {"django.request": {"level": "ERROR"}},
}
