"""Reads the session files of Claude Code and Codex. A session's scope is the folder in which it began."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from formats.base import reading
from formats.logs.files import records_in
from formats.logs.messages import turns_in
from formats.logs.model import Conversation, Moment, Notes, Reader, Record, Turns, name_in, sittings
from formats.logs.spans import object_in
from formats.source import File

# What these programs put into the user's turns, though nobody typed it.
_TAGS = (
    "system-reminder|local-command-[a-z]+|command-message|task-notification|ide_opened_file|ide_selection|"
    "environment_context|user_instructions|turn_aborted|subagent_notification|skill|bash-stdout|bash-stderr"
)
_NOTES = (
    rf"<({_TAGS})>.*?(</\1>|\Z)",
    r"</?(command-name|command-args|bash-input)>",
    r"<image name=\[Image #\d+\][^>]*>\s*</image>",
    r"\[Request interrupted by user( for tool use)?\]",
    r"\A# AGENTS\.md instructions.*",
    r"\A# (Context from my IDE setup|Files mentioned by the user):.*?## My request for Codex:",
)
_INSERTED = re.compile("|".join(_NOTES), re.DOTALL)
_NOT_SAID = ("isMeta", "isCompactSummary", "isApiErrorMessage")


@dataclass
class _Session:
    project: str = ""
    messages: dict[str, tuple[Moment, Turns]] = field(default_factory=dict)  # by id, since files may overlap
    tools: dict[str, str] = field(default_factory=dict)  # a call's id, to the tool's name

    def add(self, key: str, time: Moment, message: Record, notes: Notes) -> None:
        turns = []
        for turn in turns_in([message], "user", notes):
            self.tools |= {call.id: call.name for call in turn.calls}
            text = _INSERTED.sub("", turn.text) if turn.role == "user" else turn.text
            if text != turn.text:
                notes.leave_out("note by the program", "notes by the program")
            if text.strip() or turn.calls:
                turns.append(replace(turn, text=text.strip(), name=turn.name or self.tools.get(turn.call_id, "")))
        self.messages[key] = (time, tuple(turns))


def _conversations(sessions: dict[str, _Session]) -> Iterator[Conversation]:
    for key, session in sessions.items():
        yield from sittings(session.project, key, session.messages.values())


def _fits_claude_code(records: Sequence[Record]) -> bool:
    return any(_is_said(record) and record.keys() & {"sessionId", "parentUuid"} for record in records)


def _is_said(record: Record) -> bool:
    return record.get("type") in ("user", "assistant") and isinstance(record.get("message"), dict)


def _read_claude_code(files: Sequence[File], notes: Notes) -> Iterator[Conversation]:
    sessions = defaultdict[str, _Session](_Session)
    seen: set[str] = set()  # a resumed session's file begins with a copy of the earlier one
    for place, record in records_in(files):
        key = name_in(record, "uuid") or place
        if key in seen or not _is_said(record):
            continue
        seen.add(key)
        with reading(place):
            if record.get("isSidechain"):
                notes.leave_out("message of a subagent", "messages of subagents")
            elif any(map(record.get, _NOT_SAID)) or record["message"].get("model") == "<synthetic>":
                notes.leave_out("note by the program", "notes by the program")
            else:
                session = sessions[name_in(record, "sessionId")]
                session.project = session.project or name_in(record, "cwd")
                message = {"role": record["type"], "content": record["message"].get("content")}
                session.add(key, Moment.of(record.get("timestamp")), message, notes)
    return _conversations(sessions)


def _fits_codex(records: Sequence[Record]) -> bool:
    return any(record.get("type") in ("session_meta", "response_item") and "payload" in record for record in records)


def _read_codex(files: Sequence[File], notes: Notes) -> Iterator[Conversation]:
    """Read the items that the model was sent or said. The events beside them repeat these for the screen."""
    sessions = defaultdict[str, _Session](_Session)
    for file in files:
        about: Record = {}
        for number, (place, record) in enumerate(records_in([file])):
            with reading(place):
                if record.get("type") == "session_meta":
                    about = about or record["payload"]
                elif record.get("type") != "response_item":
                    continue
                elif "subagent" in object_in(about, "source"):
                    notes.leave_out("message of a subagent", "messages of subagents")
                else:
                    session = sessions[name_in(about, "id") or file.name]
                    session.project = name_in(about, "cwd")
                    session.add(str(number), Moment.of(record.get("timestamp")), record["payload"], notes)
    return _conversations(sessions)


CLAUDE_CODE = Reader(_fits_claude_code, _read_claude_code, is_export=True)
CODEX = Reader(_fits_codex, _read_codex, is_export=True)
