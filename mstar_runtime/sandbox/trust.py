"""Which programs may run where the system has no sandbox. Each is known by the hash of its source."""

import hashlib
import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

APPROVED_SETTING = "MSTAR_APPROVED_PROGRAMS"
UNSAFE_SETTING = "MSTAR_UNSAFE_NO_SANDBOX"
OWN_FILE = Path(__file__).with_name("own.txt")  # only in an export whose program is all Mstar's own code


@dataclass(frozen=True)
class Register:
    """Where approvals are kept. An exported package has none but the setting, and a server puts its own here."""

    holds: Callable[[str], bool] = lambda source: False
    remedy: str = (
        f"Read its source, and to let it run with your own rights, set {APPROVED_SETTING}={{sha256}}. "
        f"{UNSAFE_SETTING}=1 lets every program do so."
    )


register = Register()
_variants: list[tuple[str, str]] = []  # each a source and its parent


def sha256_of(source: str) -> str:
    return hashlib.sha256(source.encode(errors="surrogatepass")).hexdigest()


def trusted(source: str) -> bool:
    pinned = os.environ.get(APPROVED_SETTING, "") + " " + (OWN_FILE.read_text() if OWN_FILE.exists() else "")
    hashes = re.split(r"[\s,]+", pinned.lower())
    parents = [parent for variant, parent in _variants.copy() if variant == source]
    return any(sha256_of(each) in hashes or register.holds(each) for each in (source, *parents))


@contextmanager
def variant_of(parent: str, source: str) -> Iterator[None]:
    """Trust `source` as `parent` is trusted, inside the block. Mstar's own code must have made it from `parent`."""
    _variants.append((source, parent))
    try:
        yield
    finally:
        _variants.remove((source, parent))
