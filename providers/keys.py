"""Encrypts API keys under the installation's secret key."""

import base64
import hashlib

from cryptography.fernet import Fernet, InvalidToken
from django.conf import settings

from mstar_runtime.errors import Unavailable
from providers.models import Connection


def encrypt(key: str) -> str:
    return _fernet().encrypt(key.encode()).decode() if key else ""


def decrypt(encrypted: str, what: str) -> str:
    try:
        return _fernet().decrypt(encrypted).decode() if encrypted else ""
    except InvalidToken:
        raise Unavailable(f"{what} was saved under another MSTAR_SECRET_KEY. Enter it again.") from None


def key_of(connection: Connection) -> str:
    return decrypt(connection.encrypted_key, f"The key of the connection {connection}")


def reencrypted(encrypted: str, old_secret_key: str) -> str:
    """Encrypt a secret anew under this installation's key. Return an empty string if the old key does not fit."""
    try:
        return encrypt(_fernet(old_secret_key).decrypt(encrypted).decode())
    except InvalidToken:
        return ""


def _fernet(secret_key: str = "") -> Fernet:
    digest = hashlib.sha256(f"api keys:{secret_key or settings.SECRET_KEY}".encode()).digest()
    return Fernet(base64.urlsafe_b64encode(digest))
