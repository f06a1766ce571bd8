"""Adding, correcting, overruling and excluding cases. Each change makes a new version, so old runs keep theirs."""

import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace

from benchmarks.data import datasets
from benchmarks.data.datasets import Commit
from benchmarks.models import Case, Dataset, Episode
from benchmarks.overrulings import ruling_on, with_ruling, without_rulings
from benchmarks.scorers import scorable
from formats import tool_cases
from formats.ids import CaseIds
from formats.records import TOOL_CALLS, CaseRecord, Span
from formats.tables import cells
from mstar_runtime.chat import Message
from mstar_runtime.text import counted
from teams import audit
from teams.errors import Conflict, Refused
from teams.models import User


def written_case(
    dataset: Dataset,
    scope: str,
    question: str,
    answer: str,
    rubric: str,
    evidence: str,
    category: str,
    origin: str,
    also_accepted: str = "",
) -> CaseRecord:
    """Make a case from a form's fields. `evidence` and `also_accepted` have one item a line."""
    if dataset.environment:
        raise Refused(f"The cases of {dataset} are games, which cannot be written here.")
    if not dataset.scopes.filter(name=scope).exists():
        raise Refused(f"{dataset} has no scope {scope!r}.")
    try:
        criteria = cells.rubric_of(rubric)
    except (ValueError, KeyError, TypeError) as error:
        raise Refused(f"The rubric cannot be read: {error}.") from None
    answers = [cells.text_of(answer), *map(cells.text_of, also_accepted.split("\n"))]
    if not (cells.text_of(question) and (any(answers) or criteria)):
        raise Refused("A case needs a question, and an answer or a rubric.")
    keys = [key.strip() for key in evidence.split("\n") if key.strip()]
    texts = dict(
        Episode.objects.filter(scope__datasets=dataset, scope__name=scope, key__in=keys).values_list("key", "text")
    )
    if missing := [key for key in keys if key not in texts]:
        raise Refused(f"The scope {scope} has no episode {missing[0]!r}.")
    spans = tuple(Span(key, 0, len(texts[key])) for key in keys)
    messages = (Message("user", cells.text_of(question)),)
    case = CaseRecord(scope, "", messages, "", criteria, spans, cells.text_of(category), origin=origin)
    return case.accepting(answers)


class Questions:
    """The questions asked so far. One may be asked again at another time, when its answer may differ."""

    def __init__(self, cases: Iterable[CaseRecord]) -> None:
        self._asked = {(case.scope, case.question, time) for case in cases for time in (case.time, None)}

    def admit(self, case: CaseRecord) -> bool:
        new = (case.scope, case.question, case.time) not in self._asked
        self._asked |= {(case.scope, case.question, time) for time in (case.time, None)}
        return new


def add(dataset: Dataset, new: Sequence[CaseRecord], by: User | None, commit: Commit = datasets.PLAINLY) -> Dataset:
    def added(cases: list[CaseRecord]) -> str:
        asked, ids, count = Questions(cases), CaseIds(), len(cases)
        fresh = [case for case in new if asked.admit(case)]
        if not fresh:
            raise Refused("The scope already has a case with that question.")
        cases += (replace(case, id=f"{ids.of(case.scope, case.question)}.{count}") for case in fresh)
        return f"Added {counted(len(fresh), 'case')}"

    return _next_version(dataset, added, by, commit)


def change(case: Case, corrected: CaseRecord | None, by: User) -> Dataset:
    """Correct the case, or exclude it if `corrected` is None. Refuse one that a later version has changed."""

    def changed(cases: list[CaseRecord]) -> str:
        if problem := outdated(case):
            raise Conflict(problem)
        index = _position(case, cases)
        if corrected and _as_typed(corrected) == _as_typed(cases[index]):
            return ""
        old = cases.pop(index)
        if corrected:
            same_evidence = {span.episode for span in corrected.evidence} == {span.episode for span in old.evidence}
            changes = {name: getattr(corrected, name) for name in ("rubric", "category")}
            changes["origin"] = _corrected_origin(old.origin, by)
            evidence = old.evidence if same_evidence else corrected.evidence
            new = replace(old, messages=(*old.messages[:-1], *corrected.messages), evidence=evidence, **changes)
            cases.insert(index, _with_its_calls(new.accepting(corrected.answers), old))
        return f"{'Corrected' if corrected else 'Excluded'} the case {case.key}"

    return _next_version(case.dataset, changed, by)


def _corrected_origin(origin: str, by: User) -> str:
    """Name the last person to correct a case after its first writer, so that a model-written one stays labelled."""
    first = re.sub(r"(^|, )corrected by .*", "", origin)
    return ", ".join(filter(None, [first, f"corrected by {by}"]))[:300]


def newly_sealed(version: Dataset) -> str:
    """Say how many of the cases that this version added or corrected were sealed, or return "" for none."""
    before = version.versions.filter(version__lt=version.version).last()
    count = version.cases.filter(sealed=True).count() - (before.cases.filter(sealed=True).count() if before else 0)
    if count <= 0:
        return ""
    return (
        f"{counted(count, 'case was', 'cases were')} sealed for the final test, and will not show in the list. "
        "Mstar keeps about a third of the cases unseen, so that a gain can be proved."
    )


def overrule(case: Case, answer: str, *, right: bool, by: User) -> Dataset:
    """Make the version in which this answer to an open case is right, or wrong, whichever program gives it."""

    def overruled(cases: list[CaseRecord]) -> str:
        if outdated(case):
            raise Conflict(
                f"This case was changed or excluded after version {case.dataset.version}. "
                "Score the program on the newest version, and overrule the answer there."
            )
        index = _position(case, cases)
        if ruling_on(cases[index], answer) == right:
            raise Conflict(f"The team has already ruled that this answer is {'right' if right else 'wrong'}.")
        cases[index] = with_ruling(cases[index], answer, right=right)
        return f"Overruled a score of the case {case.key}"

    return _next_version(case.dataset, overruled, by)


def _as_typed(case: CaseRecord) -> object:
    """Return what the form holds of a case, so that a form sent back untouched compares equal."""
    others = [answer.split() for answer in case.answers[1:]]
    rubric = [(each.text.split(), f"{each.weight:g}") for each in case.rubric]
    texts = [cells.text_of(text) for text in (case.question, case.answer, case.category)]
    return texts, others, rubric, {span.episode for span in case.evidence}


def _position(case: Case, cases: Sequence[CaseRecord]) -> int:
    return next(i for i, each in enumerate(cases) if (each.scope, each.id) == (case.scope.name, case.key))


def _with_its_calls(new: CaseRecord, old: CaseRecord) -> CaseRecord:
    """Update a corrected case's expected calls from its answer, which is where people edit them."""
    if new.answer == old.answer or not (old.expected_calls or old.tools):
        return new
    try:
        calls = tool_cases.calls_in(new.answer)
    except ValueError as error:
        raise Refused(f'The answer cannot be read: {error}. Write a call as [calls NAME {{"key": "value"}}].') from None
    extra = {key: value for key, value in new.extra.items() if key != TOOL_CALLS}
    return replace(new, extra=extra | ({TOOL_CALLS: calls} if calls else {}))


def changed_key(version: Dataset) -> str:
    """Return the key of the one case whose change made this version, or nothing for any other version."""
    return version.note.partition(" the case ")[2]


def removes_a_case(version: Dataset) -> bool:
    """Tell whether the version was made by correcting or excluding a case."""
    return version.note.startswith(("Corrected", "Excluded"))


def successor(case: Case) -> Case | None:
    """Return the same case in the newest version, if it is open there."""
    cases = case.dataset.versions.latest("version").cases
    return cases.filter(scope__name=case.scope.name, key=case.key, sealed=False).first()


def outdated(case: Case) -> str:
    """Say why the case cannot be changed from its version, or return "" if it can."""
    now = successor(case)
    if now is None:
        return "The newest version of the dataset no longer has this among its open cases."
    if replace(without_rulings(now.record), origin="") != replace(without_rulings(case.record), origin=""):
        return f"This case was changed after version {case.dataset.version}, and saving here would undo that."
    return ""


def _next_version(
    dataset: Dataset, edit: Callable[[list[CaseRecord]], str], by: User | None, commit: Commit = datasets.PLAINLY
) -> Dataset:
    """Store the newest version's cases as `edit` changes them, and with its note. Retry if a teammate comes first.

    An edit that changes nothing returns no note, and makes no version.
    """
    while True:
        newest = dataset.versions.last()
        if newest is None:
            raise Conflict(f"{dataset.name} has been deleted.")
        contents = datasets.contents_of(newest)
        cases = list(contents.cases)
        note = edit(cases)
        if not note:
            return newest
        with suppress(datasets.Superseded):
            row = Dataset(team=dataset.team, name=dataset.name, author=by, note=note)
            stored = datasets.store_after(newest, row, scorable(replace(contents, cases=tuple(cases))), commit)
            audit.record(dataset.team, by, f"made {stored}: {note}")
            return stored
