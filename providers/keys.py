"""API keys at rest, encrypted under the installation's secret key."""

import base64
import hashlib

from cryptography.fernet import Fernet, InvalidToken
from django.conf import settings

from mstar_runtime.errors import Unavailable
from providers.models import Connection


def seal(key: str) -> str:
    return _fernet().encrypt(key.encode()).decode() if key else ""


def key_of(connection: Connection) -> str:
    try:
        return _fernet().decrypt(connection.sealed_key).decode() if connection.sealed_key else ""
    except InvalidToken:
        raise Unavailable(
            f"The key of the connection {connection} was saved under another MSTAR_SECRET_KEY. Enter the key again."
        ) from None


def _fernet() -> Fernet:
    return Fernet(base64.urlsafe_b64encode(hashlib.sha256(f"api keys:{settings.SECRET_KEY}".encode()).digest()))
