"""Finds images, recordings and files in a message, so that their bytes are never remembered as text."""

import re
from collections.abc import Mapping
from typing import Any

_TYPES = (
    *("image", "image_url", "image_file", "image-data", "image-url", "screenshot", "audio", "video", "video_url"),
    *("file", "file-data", "document", "blob", "uri", "media", "binary"),
)
_HOLDERS = ("inline_data", "inlineData", "file_data", "fileData", "image", "image_url", "video", "document")
_PAYLOADS = ("data", "source", "base64", "blob", "bytes", "image", "image_url", "file_data", "file_id")
_MIME_KEYS = ("mimeType", "mime_type", "mediaType", "media_type")

# How base64 begins for PNG, JPEG, GIF, SVG, WebP or WAV, MP3, Ogg and PDF.
_SIGNATURES = ("iVBORw0KGg", "/9j/", "R0lGOD", "PHN2Zy", "UklGR", "SUQz", "T2dnUw", "JVBERi0")
_DIGITS = r"(?:[A-Za-z0-9+/_-]|\\/)"
_BREAK = r"(?:\r?\n|\\n)"
_MORE_LINES = rf"(?:{_BREAK}{_DIGITS}{{60,}}+)*+(?:{_BREAK}{_DIGITS}++(?==))?=*"
_ENCODINGS = (
    rf"data:[\w/+.=;-]{{0,100}};base64,{_DIGITS}++{_MORE_LINES}",
    rf"(?<![A-Za-z0-9+])(?:{'|'.join(_SIGNATURES)}){_DIGITS}{{50,}}+{_MORE_LINES}",
    r"@@@langfuseMedia:[^@]*@@@",
    r"b'(?:\\x89PNG|\\xff\\xd8\\xff)(?:[^'\\]|\\.)*+'",  # Python's bytes
)
_ENCODED = re.compile("|".join(_ENCODINGS))
_HINTS = (";base64,", "@@@langfuse", "b'\\x", *_SIGNATURES)


def is_media_part(part: Mapping[str, Any]) -> bool:
    """Tell whether a part of a speaker's message is an image, a recording or a file."""
    return _has_media_type(part) or any(part.get(key) for key in _HOLDERS) or holds_media(part)


def holds_media(data: Mapping[str, Any]) -> bool:
    """Tell whether an object in a tool's result has a file's bytes. One that only describes a file is data."""
    if data.get("inline_data") or data.get("inlineData"):
        return True
    if not any(data.get(key) is not None for key in _PAYLOADS):
        return False
    mime = next((str(data[key]) for key in _MIME_KEYS if data.get(key)), "")
    is_binary = mime.startswith(("image/", "audio/", "video/", "application/pdf")) or data.get("type") == "Buffer"
    is_text = data.get("text") or data.get("content")
    return is_binary or (_has_media_type(data) and not is_text)


def without_encoded_media(text: str) -> tuple[str, int]:
    """Return the text without the files that are encoded in it, and how many there were."""
    for hint in _HINTS:  # far quicker than the pattern, and most texts have none
        if hint in text:
            return _ENCODED.subn("", text)
    return text, 0


def _has_media_type(part: Mapping[str, Any]) -> bool:
    kind = str(part.get("type"))
    return kind in _TYPES or kind.rpartition("_")[2] in _TYPES
