"""Checks a source's name and address, and builds its URLs. An address may hold a key, so no message quotes one."""

import json
import os
import re
from urllib.parse import quote, urlsplit

QUERY = "{query}"
MAX_ADDRESS_CHARS = 2_000
_MEDIAWIKI_SEARCH = f"?action=query&list=search&format=json&srsearch={QUERY}"
_DOTS = re.compile(r"(?<![^/\\])\.+(?![^/\\;])")  # a server may read them as a step up, even where they are encoded


class BadSource(ValueError):
    """A name, an address or a setting that cannot be used."""


def checked_name(name: str) -> str:
    if not re.fullmatch(r"\w[\w .-]{0,59}", name):
        raise BadSource(f"A source's name is up to 60 letters, digits, dots and dashes, not {name[:70]!r}.")
    return name


def checked_address(address: str) -> str:
    """Return a usable address, or raise BadSource. A wiki's `api.php` becomes the address of its search."""
    address = address.strip()
    if address.endswith("/api.php") and "?" not in address:
        address += _MEDIAWIKI_SEARCH
    if QUERY in re.split(r"[/?#]", address.partition("//")[2])[0]:
        raise BadSource(f"A program may not choose the host. Move {QUERY} to a parameter, as in ?q={QUERY}.")
    if not _is_well_formed(address):
        raise BadSource(f"A source's address must be like https://example.com/search?q={QUERY}, with no space or #.")
    if QUERY not in address:
        raise BadSource(f"A source's address needs {QUERY} where the query goes. For a wiki, end it with /api.php.")
    if any(QUERY in parameter.partition("=")[0] for parameter in urlsplit(address).query.split("&")):
        raise BadSource(f"A program may not name a parameter. Make {QUERY} the value of one, as in ?q={QUERY}.")
    return address


def from_environment() -> dict[str, str]:
    """Return the addresses in MSTAR_SOURCES, by the names of their sources."""
    try:
        named = json.loads(os.environ.get("MSTAR_SOURCES", "").strip() or "{}")
    except (ValueError, RecursionError):
        named = None
    if not (isinstance(named, dict) and all(isinstance(address, str) for address in named.values())):
        raise BadSource('MSTAR_SOURCES must be JSON like {"wiki": "https://example.com/search?q={query}"}.')
    checked = {}
    for name, address in named.items():
        try:
            checked[checked_name(name)] = checked_address(address)
        except BadSource as error:
            raise BadSource(f"MSTAR_SOURCES, {name[:60]}: {error}") from None
    return checked


def host_of(address: str) -> str:
    return urlsplit(address).netloc.rpartition("@")[2]


def url_for(address: str, query: str) -> str:
    path, mark, parameters = address.partition("?")
    in_path = quote(_DOTS.sub(" ", query), safe="")
    return path.replace(QUERY, in_path) + mark + parameters.replace(QUERY, quote(query, safe=""))


def _is_well_formed(address: str) -> bool:
    if len(address) > MAX_ADDRESS_CHARS or not address.isprintable() or re.search(r"[ #\\]", address):
        return False
    try:
        parts = urlsplit(address)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False
