"""A scripted model that drafts cases from any episodes, and checks them. Its cases say nothing of quality.

A question names the longest words of a line, and its answer is the line's last word, as `models.read_off` replies.
"""

import re
import zlib

from tests.scripted.server import Call

TASKS = {
    "something that changed": "change",
    "two or more different episodes": "across",
    "a question about time": "time",
    "the history cannot answer": "unanswerable",
}


def reply(call: Call) -> dict | None:
    """None for a request that is not about drafting."""
    text = call.text
    if text.startswith("You are writing test cases"):
        return _fact(text)
    if text.startswith("You are writing a test case"):
        return _several(text)
    if text.startswith("You are checking a test case"):
        return _check(text)
    if text.startswith("An assistant was asked something that its history"):
        return {"reason": "", "declined": bool(re.search("unknown|don't know", _tagged(text, "answer")[0][1]))}
    return None


def kind_of(prompt: str) -> str:
    return next((kind for mark, kind in TASKS.items() if mark in prompt.partition("<passage")[0]), "")


def _tagged(text: str, tag: str) -> list[tuple[str, str]]:
    return re.findall(rf"<{tag}( [^>]*)?>\n(.*?)\n</{tag}>", text, re.DOTALL)


def _words(text: str) -> list[str]:
    return re.findall(r"\w+", text)


def _line(text: str, seed: str) -> str:
    lines = [line.strip() for line in text.split("\n") if len(_words(line)) > 2]
    short = [line for line in lines if len(line) < 400] or lines
    return short[zlib.crc32(seed.encode()) % len(short)] if short else ""


def _subject(line: str) -> str:
    *words, answer = _words(line)
    return " ".join(sorted(dict.fromkeys(word for word in words if word != answer), key=len, reverse=True)[:3])


def _fact(prompt: str) -> dict:
    line = _line(_tagged(prompt, "episode")[0][1], prompt)
    if not line:
        return {"question": "", "answer": "", "quote": ""}
    return {"question": f"What is known of {_subject(line)}?", "answer": _words(line)[-1], "quote": line}


def _several(prompt: str) -> dict:
    by_episode = {about: line for about, text in _tagged(prompt, "passage") if (line := _line(text, prompt))}
    kind, passages = kind_of(prompt), list(by_episode.items())
    if len(passages) < (2 if kind in ("change", "across") else 1):
        return {"plan": "", "question": "", "answer": "", "quotes": []}
    at = zlib.crc32(prompt.encode()) % max(len(passages) - 1, 1)
    (about, old), (_, new) = passages[at], passages[min(at + 1, len(passages) - 1)]
    date = re.search(r"\d{4}-\d\d-\d\d", about)
    question, answer, quotes = {
        "change": (f"What is the latest on {_subject(new)}?", _words(new)[-1], [old, new]),
        "across": (
            f"What goes with {_subject(old)}, and with {_subject(new)}?",
            f"{_words(old)[-1]}, {_words(new)[-1]}",
            [old, new],
        ),
        "time": (f"When did we speak of {_subject(old)}?", date[0] if date else "", [old]),
        "unanswerable": (f"Who insured lot {zlib.crc32(old.encode()) % 10_000}?", "I don't know", [old]),
    }[kind]
    return {"plan": "", "question": question, "answer": answer, "quotes": quotes}


def _check(prompt: str) -> dict:
    if not (proposed := _tagged(prompt, "proposed")):
        known = set(_words(" ".join(text for _, text in _tagged(prompt, "passage"))))
        return {"reason": "", "absent": not set(_words(_tagged(prompt, "question")[0][1])[2:]) <= known, "clear": True}
    quoted = set(_words(" ".join(f"{about} {text}" for about, text in _tagged(prompt, "quote"))))
    return {"reason": "", "supported": set(_words(proposed[0][1])) <= quoted, "current": True, "clear": True}
