"""Which cases are sealed. It depends on the data alone, never on a run or its seed."""

from collections import defaultdict
from collections.abc import Sequence

from formats.ids import fingerprint
from formats.records import CaseRecord

SCOPES_TO_SEAL_WHOLE = 4


def seal(cases: Sequence[CaseRecord], earlier: Sequence[CaseRecord] = ()) -> list[bool]:
    """Decide whether each case is sealed: as the data says, else as an earlier version did, else to fill a third."""
    by_id = {(case.scope, case.id): case.sealed for case in earlier}
    by_question = {(case.scope, case.question): case.sealed for case in earlier}
    same = {(case.scope, case.id, case.question): case.sealed for case in earlier}
    known = [
        _first(
            c.sealed,
            same.get((c.scope, c.id, c.question)),
            by_question.get((c.scope, c.question)),
            by_id.get((c.scope, c.id)),
        )
        for c in cases
    ]
    if any(case.sealed for case in cases):
        return [bool(sealed) for sealed in known]
    units = _units(cases, earlier)
    fates: dict[tuple[str, str], bool | None] = dict.fromkeys(units)
    for unit, sealed in zip(units, known, strict=True):
        fates[unit] = _first(fates[unit], sealed)
    lacking = round(len(fates) / 3) - sum(map(bool, fates.values()))
    undecided = sorted((unit for unit, fate in fates.items() if fate is None), key=lambda unit: fingerprint(*unit))
    fates |= dict.fromkeys(undecided[: max(lacking, 0)], True)
    return [bool(_first(sealed, fates[unit])) for unit, sealed in zip(units, known, strict=True)]


def _units(cases: Sequence[CaseRecord], earlier: Sequence[CaseRecord]) -> list[tuple[str, str]]:
    """Return the group that each case is sealed with: its scope, or else the cases that ask the same question."""
    fates = defaultdict[str, set[bool | None]](set)
    for case in earlier:
        fates[case.scope].add(case.sealed)
    many = len({case.scope for case in cases}) >= SCOPES_TO_SEAL_WHOLE
    return [(case.scope, "" if many and len(fates[case.scope]) < 2 else case.question) for case in cases]


def _first(*choices: bool | None) -> bool | None:
    return next((choice for choice in choices if choice is not None), None)
