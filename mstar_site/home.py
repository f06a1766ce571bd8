"""The folder that holds a single-process Mstar's database and secret key."""

import secrets
from pathlib import Path

from django.core.exceptions import ImproperlyConfigured
from filelock import FileLock


def open_home(name: str) -> Path:
    home = Path(name).expanduser().resolve()
    try:
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise ImproperlyConfigured(f"Cannot use {home} as MSTAR_HOME: {error.strerror}.") from error
    return home


def stored_secret_key(home: Path) -> str:
    path = home / "secret-key"
    if not path.exists():
        with FileLock(home / "secret-key.lock"):
            if not path.exists():
                draft = path.with_suffix(".new")
                draft.touch(mode=0o600)
                draft.write_text(secrets.token_urlsafe(50))
                draft.replace(path)
    return path.read_text().strip()
