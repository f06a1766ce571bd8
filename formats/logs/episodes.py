"""Turns conversations into a dataset: an episode for each, and a case for each complaint."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace

from formats.ids import fingerprint
from formats.logs.history import SessionHistory, spoken
from formats.logs.model import Complaint, Conversation, Moment, Notes, Turns
from formats.logs.traces import up_to_the_question
from formats.logs.trails import THREAD, Trail
from formats.records import COMMENT, DEFAULT_SCOPE, REPORTED, CaseRecord, Contents, EpisodeRecord
from formats.tables.cells import text_of
from formats.tables.columns import loose
from mstar_runtime.conversation import chat_of, transcript
from mstar_runtime.text import counted


def contents_of(name: str, conversations: Iterable[Conversation], notes: Notes, held: Collection[str]) -> Contents:
    """Build the episodes and cases. In an append, `held` names the dataset's scopes."""
    episodes, cases, kept, ids = list[EpisodeRecord](), list[CaseRecord](), Counter[str](), _Ids()
    distinct = _distinct((_in_its_scope(each, held) for each in conversations), notes)
    for conversation, turns, trail in _without_repeats(distinct, notes):
        text = _text(turns)
        scope, began = conversation.user or DEFAULT_SCOPE, conversation.began
        key = ids.of(scope, conversation.id, text, began) if text else conversation.id
        if text:
            episodes.append(EpisodeRecord(scope, key, text, began.time, conversation.outcome, began.utc_offset, trail))
            kept.update(turns=len(turns), calls=sum(len(turn.calls) for turn in turns))
        else:
            notes.leave_out("record with nothing new", "records with nothing new")
        for complaint in conversation.complaints:
            if case := _case(conversation, complaint):
                cases.append(case)
            else:
                notes.leave_out("complaint with no question", "complaints with no question")
    cases = list({(case.scope, case.id): case for case in cases}.values())
    answered = tuple(case for case in cases if case.answer)
    unanswered = tuple(case for case in cases if not case.answer)
    warnings = (*_kept_and_left_out(kept, notes), *_without_user(distinct), *_without_time(cases), *notes.remarks)
    warnings += tuple(_spelt_alike({*held, *(each.scope for each in episodes)}))
    return Contents(name, tuple(episodes), answered, warnings=warnings, unanswered=unanswered)


def _in_its_scope(conversation: Conversation, held: Collection[str]) -> Conversation:
    """Spell the user's id in one Unicode form, as tables do, unless the dataset has it as it is."""
    user = text_of(conversation.user)
    return conversation if user == conversation.user or conversation.user in held else replace(conversation, user=user)


def _can_be_told_apart(conversation: Conversation) -> bool:
    """Tell whether a record just like this one is a copy. With no id, time or history, it may have happened twice."""
    has_history = any(turn.role == "assistant" for call in conversation.calls for turn in call.sent)
    return bool(conversation.id or conversation.began.time or has_history)


def _distinct(conversations: Iterable[Conversation], notes: Notes) -> list[Conversation]:
    """Drop the repeats of overlapping exports, and sort the rest by time if all have one."""
    listed = list(conversations)
    distinct = list({each if _can_be_told_apart(each) else number: each for number, each in enumerate(listed)}.values())
    notes.leave_out("record that is here twice", "records that are here twice", len(listed) - len(distinct))
    if all(each.began.time for each in distinct):
        distinct.sort(key=lambda each: each.began.order)
    return distinct


def _without_repeats(conversations: Sequence[Conversation], notes: Notes) -> Iterator[tuple[Conversation, Turns, str]]:
    """Yield each conversation with its new turns and their trail."""
    histories = defaultdict[tuple[str, str], SessionHistory](SessionHistory)
    for each in conversations:
        given = [*each.turns, *(turn for call in each.calls for turn in call.sent)]
        notes.leave_out("system prompt", count=sum(turn.role == "system" for turn in given))
        if each.calls:
            new = histories[each.user, each.session].new_in(each.calls)
            session, depth = fingerprint(each.session)[:12], len(each.calls[0].sent)
            yield each, new.to_the_log, str(Trail.of(session, depth, new.to_the_log, new.marks))
        else:
            yield each, spoken(each.turns), str(Trail.of(THREAD, 0, each.turns, each.stamps)) if each.stamps else ""
    repeats = sum(history.repeats for history in histories.values())
    notes.leave_out("turn that a later call repeats", "turns that later calls repeat", repeats)


def _text(turns: Turns) -> str:
    return text_of(turns[0].text if turns and not turns[0].role else transcript(turns))


class _Ids:
    def __init__(self) -> None:
        self._unnamed, self._taken, self._alike = Counter[str](), set[tuple[str, str]](), Counter[str]()

    def of(self, scope: str, given: str, text: str, began: Moment) -> str:
        """Return a free id: a number where the log gives none, and a hash of the text after one that is taken."""
        self._unnamed[scope] += not given
        key = given or f"#{self._unnamed[scope]}"
        while (scope, key) in self._taken:  # use only the content, so that an overlapping export gives the same id
            content = fingerprint(scope, given, text, str(began.time))
            self._alike[content] += 1
            key = f"{given}~{fingerprint(content, str(self._alike[content]))[:8]}"
        self._taken.add((scope, key))
        return key


def _case(conversation: Conversation, complaint: Complaint) -> CaseRecord | None:
    """Make a case, asked when the conversation began, so that the memory does not yet hold the wrong reply."""
    if not (asked := up_to_the_question(complaint.asked)):
        return None
    messages = chat_of(asked)
    began = conversation.began
    return CaseRecord(
        conversation.user or DEFAULT_SCOPE,
        f"r{fingerprint(conversation.id, str(began.time), *(message.content for message in messages))[:12]}",
        tuple(replace(message, content=unicodedata.normalize("NFC", message.content)) for message in messages),
        text_of(complaint.correction),
        category="feedback",
        time=began.time,
        extra={REPORTED: complaint.given or True}
        | ({COMMENT: text_of(complaint.comment)} if complaint.comment else {}),
        origin="a correction in the logs" if complaint.correction else "a thumbs-down in the logs",
        utc_offset=began.utc_offset,
    )


def _kept_and_left_out(kept: Counter[str], notes: Notes) -> Iterator[str]:
    if notes.left_out:
        calls = f", with {counted(kept['calls'], 'tool call')}" if kept["calls"] else ""
        yield f"Kept: {counted(kept['turns'], 'turn')}{calls}. Left out: {notes.left_out}."


def _without_time(cases: Sequence[CaseRecord]) -> Iterator[str]:
    if count := sum(case.time is None for case in cases):
        yield (
            f"{counted(count, 'reported question has', 'reported questions have')} no time, so the memory will hold "
            "the whole log when asked, with any later turn that gives the answer away. Export the logs with times."
        )


def _spelt_alike(scopes: Iterable[str]) -> Iterator[str]:
    spellings = defaultdict[str, list[str]](list)
    for scope in sorted(scopes):
        spellings[loose(scope)].append(scope)
    if alike := next((names for names in spellings.values() if len(names) > 1), None):
        yield f"The scopes {alike[0]!r} and {alike[1]!r} are spelt almost alike, but have separate memories."


def _without_user(conversations: Sequence[Conversation]) -> Iterator[str]:
    if count := sum(not each.user for each in conversations):
        yield f"{counted(count, 'record names', 'records name')} no user, and went to the scope {DEFAULT_SCOPE!r}."
