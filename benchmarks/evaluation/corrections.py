"""Finds the evidence for a case that came from a correction or from feedback, since nobody marked any.

Its answer is often a whole reply, with an apology and a sign-off. What counts is what it says that neither the
question nor the wrong answer did. Where the earlier episodes do not say that, the case has no evidence.
"""

import re
from collections.abc import Iterator, Sequence, Set
from dataclasses import replace

from benchmarks.evaluation.word_index import words_of
from benchmarks.scorers.declining import is_unanswerable
from formats.records import RECALL, REPORTED, CaseRecord, Span
from mstar_runtime.contract import Episode

VERDICT_WORDS = {"yes", "no", "true", "false"}
_SENTENCE = re.compile(r"\S.*?(?:[.!?](?=\s)|[。！？]|$)", re.MULTILINE)  # noqa: RUF001
_SHORT_WORD = 3  # letters; most words that short are grammar


def is_feedback(case: CaseRecord) -> bool:
    return REPORTED in case.extra or RECALL in case.extra


def with_evidence(case: CaseRecord, episodes: Sequence[Episode]) -> CaseRecord:
    """Return a feedback case with a sentence of evidence for each new fact in its answer. Others are unchanged."""
    if case.evidence or not is_feedback(case) or is_unanswerable(case):
        return case
    seen = _before(case, episodes)
    context = set(words_of(f"{case.question} {case.answer}"))
    spans = (_best_sentence(seen, fact, context) for fact in _facts(case))
    return replace(case, evidence=tuple(dict.fromkeys(filter(None, spans))))


def mentions(case: CaseRecord, episodes: Sequence[Episode]) -> list[Span]:
    """Return the earlier sentences that hold the whole answer, newest first, or none for a very short answer."""
    answer = case.answer.strip(" .")
    if len(answer) <= _SHORT_WORD or answer.casefold() in VERDICT_WORDS or is_unanswerable(case):
        return []
    whole = re.compile(rf"(?<![a-z0-9]){re.escape(answer)}(?![a-z0-9])", re.IGNORECASE)
    holding = [each for each in _before(case, episodes) if answer.lower() in each.text.lower()]
    sentences = ((each.id, sentence) for each in holding for sentence in _SENTENCE.finditer(each.text))
    return [Span(episode, *sentence.span()) for episode, sentence in sentences if whole.search(sentence[0])][::-1]


def _before(case: CaseRecord, episodes: Sequence[Episode]) -> list[Episode]:
    return [each for each in episodes if not (case.time and each.instant and each.instant >= case.time)]


def _facts(case: CaseRecord) -> list[set[str]]:
    """Return the new words of each sentence of the answer: its names and numbers, if the answer has any."""
    known = {*words_of(case.question), *words_of(case.wrong_answer), *VERDICT_WORDS}
    sentences = _SENTENCE.findall(case.answer)
    if values := [new for sentence in sentences if (new := set(_names_and_numbers(sentence)) - known)]:
        return values
    statements = [sentence for sentence in sentences if not sentence.endswith(("!", "?"))] or sentences
    new = set(words_of(" ".join(statements))) - known
    return [{word for word in new if len(word) > _SHORT_WORD} or new]


def _names_and_numbers(sentence: str) -> Iterator[str]:
    words = re.findall(r"\w+", sentence)
    capitals = [len(word) > 1 and word[0].isupper() for word in words]
    if capitals:
        capitals[0] &= any(capitals[1:2])  # every sentence starts with one
    for word, capital in zip(words, capitals, strict=True):
        if capital or any(map(str.isdigit, word)):
            yield from words_of(word)


def _best_sentence(episodes: Sequence[Episode], fact: Set[str], context: Set[str]) -> Span | None:
    """Find the sentence with most of the fact's words, if over half. Ties go by the context, then to the latest."""
    best, best_rank = None, (0, 0)
    for episode in episodes:
        folded = episode.text.casefold()
        if not any(word in folded for word in fact):
            continue
        for sentence in _SENTENCE.finditer(episode.text):
            words = set(words_of(sentence[0]))
            rank = len(words & fact), sum(len(word) > _SHORT_WORD for word in words & context)
            if 2 * rank[0] > len(fact) and rank >= best_rank:
                best, best_rank = Span(episode.id, *sentence.span()), rank
    return best
