"""How alike two programs are, and what in a patch deserves a person's eye."""

import ast
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from difflib import SequenceMatcher
from functools import lru_cache

from mstar_runtime.analysis import parse
from programs.stages import asked_limits, normalized

NEAR_TOKENS = 4
LARGE_SHARE, LARGE_LINES = 0.5, 40
_COMMON = {"not mentioned", "yes", "no", "none", "unknown", "true", "false", "user", "assistant", "error", "text"}
_CALENDAR = re.compile(
    r"(january|february|march|april|may|june|july|august|september|october|november|december|\w+day)s?"
)


def duplicate_of(source: str, others: Mapping[str, str]) -> str:
    """The program that differs only in comments, layout, or the names of its local variables."""
    return next((name for name, other in others.items() if _shape(other) == _shape(source)), "")


def flags(
    source: str, parent: str, others: Mapping[str, str], questions: Iterable[str], answers: Iterable[str]
) -> list[str]:
    return [
        *_copied(source, parent, questions, answers),
        *_raised(source, parent),
        *_near(source, parent, others),
        *_large(source, parent),
    ]


@lru_cache(maxsize=1_024)
def _shape(source: str) -> str:
    tree = ast.parse(normalized(source))
    for function in (node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)):
        names = [node for node in ast.walk(function) if isinstance(node, ast.Name)]
        local = list(dict.fromkeys(node.id for node in names if isinstance(node.ctx, ast.Store)))
        for node in (node for node in names if node.id in local):
            node.id = f"local_{function.name}_{local.index(node.id)}"
    return ast.unparse(tree)


def _literals(source: str) -> str:
    nodes = ast.walk(parse(normalized(source)) or ast.Module([], []))
    return "\n".join(
        node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)
    ).lower()


def telling(questions: Iterable[str], answers: Iterable[str]) -> list[str]:
    """The answers, and the names in the questions, that a program would not hold by chance."""
    names = (name for question in questions for name in re.findall(r"(?<=[a-z,] )[A-Z][a-z]{2,}", question))
    texts = dict.fromkeys(text.strip() for text in (*answers, *names))
    return [
        text
        for text in texts
        if len(text) > 3 and text.lower() not in _COMMON and not _CALENDAR.fullmatch(text.lower())
    ]


def _copied(source: str, parent: str, questions: Iterable[str], answers: Iterable[str]) -> Iterator[str]:
    new, old = _literals(source), _literals(parent)
    patterns = {text: re.compile(rf"(?<!\w){re.escape(text.lower())}(?!\w)") for text in telling(questions, answers)}
    if copied := [text for text, pattern in patterns.items() if pattern.search(new) and not pattern.search(old)]:
        yield f"Copies from the examples: {', '.join(text[:60] for text in copied[:6])}"


def _raised(source: str, parent: str) -> Iterator[str]:
    before = asked_limits(parent)
    for name, value in asked_limits(source).items():
        if value > before[name]:
            yield f"Raises the limit {name} from {before[name]:,} to {value:,}"


@lru_cache(maxsize=1_024)
def _tokens(source: str) -> Counter[str]:
    return Counter(re.findall(r"\w+", _shape(source).lower()))


def _near(source: str, parent: str, others: Mapping[str, str]) -> Iterator[str]:
    ours = _tokens(source)
    for name, other in others.items():
        apart = ((ours - _tokens(other)) + (_tokens(other) - ours)).total()
        if apart <= (0 if other == parent else NEAR_TOKENS):
            yield f"Nearly the same as {name}"
            return


def _large(source: str, parent: str) -> Iterator[str]:
    old, new = ([line for line in text.split("\n") if line.strip()] for text in (parent, source))
    kept = sum(block.size for block in SequenceMatcher(None, old, new, autojunk=False).get_matching_blocks())
    if (changed := max(len(old), len(new)) - kept) >= LARGE_LINES and changed > LARGE_SHARE * max(len(old), len(new)):
        yield f"Large rewrite: {changed} of {max(len(old), len(new))} lines"
