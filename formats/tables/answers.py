"""The accepted answers in one cell."""

from typing import Any

from formats.tables.cells import structured, text_of


def answers_of(value: Any, *, plural: bool = False) -> list[str]:
    """Each item of a list is an answer, and so is each text in SQuAD's shapes.

    Text that looks like a list is read as one only under a plural header, since `[1, 2]` can be an answer.
    """
    if plural and isinstance(value, str) and isinstance(parsed := structured(value), list) and _all_answers(parsed):
        value = parsed
    entries = value if isinstance(value, list) else [value]
    texts = (_span_texts(entry) if _is_span(entry, plural) else [text_of(entry)] for entry in entries)
    return [text for each in texts for text in each if text]


def _span_texts(span: dict[str, Any]) -> list[str]:
    return [text_of(text) for text in (span["text"] if isinstance(span["text"], list) else [span["text"]])]


def _is_span(entry: Any, plural: bool) -> bool:
    return isinstance(entry, dict) and "text" in entry and (plural or "answer_start" in entry)


def _all_answers(entries: list[Any]) -> bool:
    return all(_is_span(entry, True) or not isinstance(entry, dict) for entry in entries)
