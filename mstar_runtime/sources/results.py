"""The texts in a source's reply: a JSON list of them, or MediaWiki's search result."""

import html
import json
import re
from typing import Any

from ..errors import ModelError, Rejected, Transient, Unavailable
from ..text import clean, one_line


def texts_in(data: bytes, name: str) -> list[str]:
    try:
        reply = json.loads(data)
    except (ValueError, RecursionError):
        raise Unavailable(f"The source {name} did not answer with JSON. Check its address.") from None
    match reply:
        case list() if all(isinstance(text, str) for text in reply):
            return [clean(text) for text in reply]
        case {"query": {"search": list(pages)}} | {"pages": list(pages)} if all(map(_is_page, pages)):
            return [_page(page) for page in pages]
        case {"error": {"code": str(code)}}:
            raise _failure(name, one_line(code)[:60])
    raise Unavailable(
        f"The source {name} answered with neither a list of texts nor MediaWiki's search result. Check its address."
    )


def _is_page(page: Any) -> bool:
    return isinstance(page, dict) and bool(page.keys() & {"title", "snippet", "excerpt"})


def _page(page: dict[str, Any]) -> str:
    """Return a wiki page's title and snippet as plain text. The snippet is HTML, and the title is not."""
    snippet = html.unescape(re.sub(r"<[^<>]*>", "", str(page.get("snippet") or page.get("excerpt") or "")))
    return ": ".join(filter(None, map(one_line, [str(page.get("title") or ""), snippet])))


def _failure(name: str, code: str) -> ModelError:
    """Return the error for one of MediaWiki's error codes, which come with the status 200."""
    words = f"The source {name} answered with the error {code}."
    if re.search("too.long|syntax|regex", code):
        return Rejected(words)
    return Transient(words) if re.search("ratelimited|maxlag|busy|backend|internal", code) else Unavailable(words)
