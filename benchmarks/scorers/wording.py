"""Scorers that compare words and numbers, with no model. Their first versions are in `matching`."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from benchmarks.scorers.base import Score
from benchmarks.scorers.matching import BestMatch, f1_of
from benchmarks.scorers.numbers import with_digits
from benchmarks.scorers.terms import Term, terms_of

_NUMBERS = "Numbers are compared by value, with their signs and units."


@dataclass(frozen=True)
class _ByTerms(BestMatch):
    spelt_numbers: bool = True  # False in version 2, which reads "two hundred fifty" as 200 and 50

    def terms(self, answer: str, expected: str) -> tuple[list[Term], list[Term]]:
        if self.spelt_numbers:
            answer, expected = with_digits(answer), with_digits(expected)
        return terms_of(answer, expected)


class TokenF1(_ByTerms):
    label = "token F1"
    description = (
        "The F1 of the answer's words against the expected answer's, ignoring case, punctuation and articles. "
        f"Missing words and extra words both lower it. {_NUMBERS} "
        "A wrong number halves the score."
    )

    def compare(self, answer: str, expected: str) -> Score:
        given, wanted = self.terms(answer, expected)
        missing, others = _unmatched(wanted, given)
        score = f1_of(len(wanted) - len(missing), len(given), len(wanted))
        if not score.value or not _any_number(missing):
            return score
        if _any_number(others):  # F1 is below 1 here, so half of it never passes
            return Score(score.value / 2, f"{score.reason} A number is wrong, which halves the score.")
        if sum(term.number for term in missing) == sum(term.number for term in wanted):
            return Score(score.value / 2, f"{score.reason} The number is missing, which halves the score.")
        return score


class ExactMatch(_ByTerms):
    label = "exact match"
    description = (
        f"1 if the answer is the expected one, ignoring case, punctuation and articles, and otherwise 0. {_NUMBERS}"
    )

    def compare(self, answer: str, expected: str) -> Score:
        same = _same(*self.terms(answer, expected))
        return Score(float(same), f"The answer {'matches' if same else 'differs from'} the expected one.")


class Contains(_ByTerms):
    label = "contains"
    description = f"1 if the expected answer's words appear together in the answer, and otherwise 0. {_NUMBERS}"

    def compare(self, answer: str, expected: str) -> Score:
        given, wanted = self.terms(answer, expected)
        found = bool(wanted) and any(_same(given[i : i + len(wanted)], wanted) for i in range(len(given)))
        return Score(float(found), f"The answer {'contains' if found else 'does not contain'} the expected one.")


def _same(given: Sequence[Term], wanted: Sequence[Term]) -> bool:
    return len(given) == len(wanted) and all(map(Term.agrees, given, wanted))


def _any_number(found: Sequence[Term]) -> bool:
    return any(term.number for term in found)


def _unmatched(wanted: Sequence[Term], given: Sequence[Term]) -> tuple[list[Term], list[Term]]:
    """Return the unpaired terms of each side. Equal ones pair first, so a bare 5 does not take another's $5."""
    spare = defaultdict[str, list[Term]](list)
    for term in given:
        spare[term.text].append(term)
    missing = list(wanted)
    for fits in (Term.__eq__, Term.agrees):
        unpaired, missing = missing, []
        for term in unpaired:
            if partner := next((other for other in spare[term.text] if fits(term, other)), None):
                spare[term.text].remove(partner)
            else:
                missing.append(term)
    return missing, [term for left in spare.values() for term in left]
