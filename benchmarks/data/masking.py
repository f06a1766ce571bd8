"""Masks a dataset's contents, and moves each case's evidence with the text that it marks."""

import json
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from formats.records import TOOL_TURNS, CaseRecord, Contents, Span
from mstar_runtime.chat import Message
from mstar_runtime.masking import CREDENTIAL, EMAIL, LEVELS, Hit, Masker, is_masked
from mstar_runtime.text import counted
from teams.errors import Refused

Hits = Mapping[tuple[str, str], Sequence[Hit]]  # by an episode's scope and id


def checked_level(level: str) -> str:
    if level not in LEVELS:
        raise Refused(f"{level!r} is no kind of masking. Choose secrets, personal or none.")
    return level


def masked(contents: Contents, level: str, beside: Contents | None = None) -> Contents:
    """Return the contents masked, with a count and a note. Their cases may cite the episodes that are `beside` them."""
    masker, hits = Masker(level), dict[tuple[str, str], list[Hit]]()
    if beside:
        cited = {(case.scope, span.episode) for case in contents.cases for span in case.evidence}
        hits = {(e.scope, e.id): masker.hits(e.text) for e in beside.episodes if (e.scope, e.id) in cited}
    hits |= {(each.scope, each.id): masker.hits(each.text) for each in contents.episodes}
    known = defaultdict[str, list[str]](list)
    for (scope, _), found in hits.items():
        known[scope] += [hit.value for hit in found if hit.kind == CREDENTIAL]
    episodes = tuple(
        replace(
            e,
            text=masker.apply(e.text, hits[e.scope, e.id]),
            outcome=e.outcome and masker.text(e.outcome),
            metadata=masker.json(e.metadata, known[e.scope]) if e.metadata else {},
        )
        for e in contents.episodes
    )
    cases = tuple(_case(case, masker, hits, known[case.scope]) for case in contents.cases)
    unanswered = tuple(_case(case, masker, hits, known[case.scope]) for case in contents.unanswered)
    notes = [Masker(level).text(warning) for warning in contents.warnings]  # they may quote the files
    if masker.counts:
        notes.append(f"Masked {_in_words(masker.counts)}.")
    if hidden := sum(is_masked(case.answer) for case in cases):
        notes.append(
            f"{counted(hidden, 'case expects', 'cases expect')} an answer that is masked. Check or exclude them."
        )
    contents = replace(contents, episodes=episodes, cases=cases, unanswered=unanswered, warnings=tuple(notes))
    return replace(contents, mask=level, masked=masker.counts.total())


def masked_alike(old: Contents, new: Contents, level: str) -> tuple[Contents, Contents]:
    """Mask a dataset's contents and what is appended to them at one level, so that the same text is known again."""
    notes, strictest = [], max(old.mask, level, key=LEVELS.index)
    if strictest != level:
        notes.append(f"The dataset masks more than was asked ({strictest}), and so does this append.")
    new, old = masked(new, strictest, beside=old), masked(old, strictest)
    if old.masked:
        notes.append(
            f"Masked {counted(old.masked, 'value')} that the dataset already held. Its earlier versions keep them "
            "until the dataset is deleted."
        )
    return replace(old, masked=old.masked + new.masked), replace(new, warnings=(*new.warnings, *notes))


def masked_case(case: CaseRecord, level: str) -> CaseRecord:
    """Mask a case that is only to be compared with others. Its evidence stays where it was."""
    return _case(case, Masker(level), {}, ())


def _in_words(counts: Counter[str]) -> str:
    return ", ".join(counted(count, kind, f"{kind}es" if kind == EMAIL else "") for kind, count in counts.most_common())


def _case(case: CaseRecord, masker: Masker, hits: Hits, known: Sequence[str]) -> CaseRecord:
    extra, known = dict(case.extra), [*known, *_credentials(case, masker)]
    for key, value in extra.items():
        if key == TOOL_TURNS:
            extra[key] = [masker.message(Message.from_json(turn), known).to_json() for turn in value]
        else:
            extra[key] = masker.json(value, known, key)
    return replace(
        case,
        messages=tuple(masker.message(message, known) for message in case.messages),
        answer=masker.text(case.answer, known),
        rubric=tuple(replace(criterion, text=masker.text(criterion.text, known)) for criterion in case.rubric),
        evidence=tuple(_moved(span, hits.get((case.scope, span.episode), ())) for span in case.evidence),
        extra=extra,
    )


def _credentials(case: CaseRecord, masker: Masker) -> list[str]:
    """Find those that the question or the expected calls label. Were only one of them masked, no answer could pass."""
    texts = [message.content for message in case.messages]
    texts += [json.dumps(call["arguments"], ensure_ascii=False) for call in case.expected_calls]
    return [hit.value for text in texts for hit in masker.hits(text) if hit.kind == CREDENTIAL]


def _moved(span: Span, hits: Sequence[Hit]) -> Span:
    """Shift a span into the masked text. One that ends or starts inside a hit takes in the whole placeholder."""
    start, end = span.start, span.end
    for hit in hits:
        growth = len(hit.placeholder) - (hit.end - hit.start)
        if hit.end <= span.start:
            start += growth
        elif hit.start < span.start:
            start -= span.start - hit.start
        if hit.start < span.end:
            end += growth + max(hit.end - span.end, 0)
    return replace(span, start=start, end=end)
