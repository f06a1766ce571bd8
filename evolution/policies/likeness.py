"""How alike programs or questions are, and what in a patch deserves a person's eye."""

import ast
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from difflib import SequenceMatcher
from functools import lru_cache

from mstar_runtime.analysis import lookups_in, parse, parse_quietly
from programs.stages import asked_limits, normalized, touched_stages

NEAR_TOKENS = 4
LARGE_SHARE, LARGE_LINES = 0.5, 40
_COMMON = {"not mentioned", "yes", "no", "none", "unknown", "true", "false", "user", "assistant", "error", "text"}
_CALENDAR = re.compile(
    r"(january|february|march|april|may|june|july|august|september|october|november|december|\w+day)s?"
)
FEWEST_ALIKE = 3
_ASKING = r"\b(?:how (?:many|much|long|often)|what (?:kind|type)|when|where|why|who|which)\b"
_FILLER = re.compile(
    r"what|that|this|these|those|with|from|have|does|were|been|their|they|them|there|about|would|into|your|some"
)


def duplicate_of(source: str, others: Mapping[str, str]) -> str:
    """Name a program that differs from the source only in comments, layout or local names, or return ""."""
    return next((name for name, other in others.items() if _shape(other) == _shape(source)), "")


def flags(
    source: str, parent: str, others: Mapping[str, str], questions: Iterable[str], answers: Iterable[str]
) -> list[str]:
    return [
        *_copied(source, parent, questions, answers),
        *_only_wording(source, parent),
        *_raised(source, parent),
        *first_lookups(source, parent),
        *_near(source, parent, others),
        *_large(source, parent),
    ]


@lru_cache(maxsize=1_024)
def _shape(source: str) -> str:
    tree = parse_quietly(normalized(source))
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


def wordings(questions: Sequence[str]) -> list[frozenset[str]]:
    """Return each question's asking phrase and longer words.

    Names are left out, since they say nothing of what is hard.
    """
    names = {name.lower() for name in telling(questions, [])}
    found = (re.findall(rf"{_ASKING}|\b[^\W\d]{{4,}}\b", question[:1_000].lower()) for question in questions)
    return [frozenset(word for word in words if not _FILLER.fullmatch(word)) - names for words in found]


def alike(failed: Sequence[frozenset[str]], passed: Sequence[frozenset[str]]) -> Iterator[tuple[str, list[int]]]:
    """Group failed wordings by a phrase that is twice as common in them as in passed ones. The rest have no phrase.

    A group is positions in `failed`, the most typical first.
    """
    usual, left = Counter(phrase for wording in passed for phrase in wording), list(range(len(failed)))
    while left:
        counts = Counter(phrase for place in left for phrase in failed[place])
        expected = len(left) / max(len(passed), 1)
        marked = [p for p, count in counts.items() if count >= max(FEWEST_ALIKE, 2 * expected * usual[p])]
        phrase = max(marked, key=lambda p: (counts[p] - expected * usual[p], p), default="")
        group = [place for place in left if not phrase or phrase in failed[place]]
        left = [place for place in left if phrase and phrase not in failed[place]]
        yield phrase, _typical_first(group, failed)


def _typical_first(group: list[int], wordings: Sequence[frozenset[str]]) -> list[int]:
    counts = Counter(phrase for place in group for phrase in wordings[place])
    return sorted(group, key=lambda place: -sum(map(counts.__getitem__, wordings[place])) / (len(wordings[place]) + 1))


def telling(questions: Iterable[str], answers: Iterable[str]) -> list[str]:
    """Return the answers, and the names in the questions, that a program would not hold by chance."""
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


def _only_wording(source: str, parent: str) -> Iterator[str]:
    if touched_stages(parent, source) == ["answer"]:
        yield "Changes only how the agent is told to answer, and not what is recalled"


def _raised(source: str, parent: str) -> Iterator[str]:
    before = asked_limits(parent)
    for name, value in asked_limits(source).items():
        if value > before[name]:
            yield f"Raises the limit {name} from {before[name]:,} to {value:,}"


def first_lookups(source: str, parent: str) -> Iterator[str]:
    """Yield a flag for each new source. Compare object by object, since the parent's `lookup` may be its own."""
    before = lookups_in(parent)
    for name in sorted({name for owner, name in lookups_in(source) - before if (owner, "") not in before}):
        which = f"the source {name[:60]}" if name else "any granted source"
        yield f"Starts to use {which}: its queries can carry the dataset's text out"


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
    total = max(len(old), len(new))
    changed = total - kept
    if changed >= LARGE_LINES and changed > LARGE_SHARE * total:
        yield f"Large rewrite: {changed} of {total} lines"
