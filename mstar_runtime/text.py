"""Cleans, joins and shortens text from users, models and programs."""

import re

_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")


def clean(text: str) -> str:
    """Drop NUL, which PostgreSQL refuses, and lone surrogates, which UTF-8 cannot encode."""
    return _UNSTORABLE.sub("", text)


def clean_lines(text: str) -> str:
    """Clean the text, and turn the CR LF of browsers and Windows into LF."""
    return clean(text).replace("\r\n", "\n")


def one_line(text: str) -> str:
    return " ".join(clean(text).split())


def paragraphs(*parts: str) -> str:
    """Join the parts that are not blank, with an empty line between them."""
    return "\n\n".join(part.strip() for part in parts if part.strip())


def counted(count: int, one: str, many: str = "") -> str:
    """Return a count with its noun, as in "1 row" and "1,200 rows". Give `many` where an s will not do."""
    return f"{count:,} {one if count == 1 else many or one + 's'}"


def shorten(text: str, limit: int) -> str:
    """Keep the start of a long text, and say how much is left out."""
    if len(text) <= limit:
        return text
    return f"{text[:limit]} [… {len(text) - limit:,} more characters]"
