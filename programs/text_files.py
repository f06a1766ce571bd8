"""Reads a small text file that a person saved: a program, a patch or a system prompt."""

from pathlib import Path

import chardet

from teams.errors import Refused


def encoding_of(data: bytes) -> str:
    """Name the encoding of these bytes. With the obsolete ones on offer, some plain ASCII would be read as UTF-7."""
    detected = chardet.detect(data, encoding_era=chardet.EncodingEra.MODERN_WEB, max_bytes=len(data) + 1)
    return detected["encoding"] or "utf-8"


def read_text(path: Path, max_bytes: int) -> str:
    """Return the file's text, with every line ending as a newline."""
    try:
        with path.open("rb") as file:
            data = file.read(max_bytes + 1)
    except OSError as error:
        raise Refused(f"Cannot read {str(path)[:200]}: {error.strerror}. Name a text file.") from None
    if len(data) > max_bytes:
        raise Refused(f"{path} is too large: it has over {max_bytes // 1000} KB. Shorten it.")
    try:
        text = data.decode(encoding_of(data))
    except UnicodeError:
        raise Refused(f"{path} is not text that can be read. Save it as UTF-8.") from None
    return text.replace("\r\n", "\n").replace("\r", "\n")
