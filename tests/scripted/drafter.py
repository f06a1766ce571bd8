"""A scripted model that drafts cases from any episodes, and checks them. Its cases say nothing of quality.

A question names the longest words of a line, and its answer is the line's last word, as `models.read_off` replies.
"""

import re
import zlib

from tests.scripted.server import Call

TASKS = {
    "about a lasting fact": "fact",
    "something that changed": "change",
    "two or more different episodes": "across",
    "questions about time": "time",
    "the history cannot answer": "unanswerable",
}


def reply(call: Call) -> dict | None:
    """None for a request that is not about drafting."""
    text = call.text
    if text.startswith("You are writing test cases"):
        return {"cases": _cases(text)}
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


def _cases(prompt: str) -> list[dict]:
    """One for each marked passage, with a line of another episode where the kind takes two."""
    lines = [(about, line) for about, text in _tagged(prompt, "passage") if (line := _line(text, prompt))]
    kind, cases = kind_of(prompt), []
    for at, (about, line) in enumerate(lines):
        if not about.endswith(" marked"):
            continue
        if kind not in ("change", "across"):
            cases.append(_case(kind, about, line, line))
        elif others := [n for n, (other, _) in enumerate(lines) if other.split()[0] != about.split()[0]]:
            old, new = sorted((at, min(others, key=lambda n: abs(n - at))))
            cases.append(_case(kind, about, lines[old][1], lines[new][1]))
    return cases


def _case(kind: str, about: str, old: str, new: str) -> dict:
    date = re.search(r"\d{4}-\d\d-\d\d", about)
    question, answer, quotes = {
        "fact": (f"What is known of {_subject(old)}?", _words(old)[-1], [old]),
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
    answer, guess = set(_words(proposed[0][1])), set(_words(_tagged(prompt, "guess")[0][1]))
    verdict = {"reason": "", "supported": answer <= quoted, "current": True, "clear": True, "fits": True}
    return verdict | {"needs_memory": not answer <= guess}
