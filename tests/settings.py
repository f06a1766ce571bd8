"""Django's settings for the tests. No test may touch the user's own home, keys or servers."""

import atexit
import gc
import os
import shutil
import tempfile

gc.set_threshold(50_000)  # the usual 700 spends a tenth of the suite's time on walking imported modules

for name in list(os.environ):
    ours = name.startswith(("MSTAR_", "OPENAI_")) or name in ("DATABASE_URL", "REDIS_URL")
    if ours and not name.startswith(("MSTAR_SAMPLES", "MSTAR_MODELS", "MSTAR_TEST_")):
        del os.environ[name]
os.environ["MSTAR_CHECK_MODELS"] = "0"  # most tests count every request; those of the models' list turn it on
os.environ["MSTAR_HOME"] = tempfile.mkdtemp(prefix="mstar-tests-")
atexit.register(shutil.rmtree, os.environ["MSTAR_HOME"], ignore_errors=True)
if os.environ.get("MSTAR_TEST_DATABASE_URL"):  # the team server's mode
    os.environ["DATABASE_URL"] = os.environ["MSTAR_TEST_DATABASE_URL"]
    os.environ["MSTAR_SECRET_KEY"] = "only for the tests, and long enough to pass the deployment checks"

from mstar_site.settings import *  # noqa: E402, F403

MSTAR_PATIENCE = 1
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
if not DATABASE_URL:  # noqa: F405
    DATABASES["default"]["OPTIONS"]["init_command"] = "PRAGMA journal_mode=WAL; PRAGMA synchronous=OFF"  # noqa: F405
