"""Turns the traces of Langfuse and OpenTelemetry into conversations. A trace is one request's steps and scores."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from formats.logs.feedback import is_liked, is_on_a_scale
from formats.logs.history import spoken
from formats.logs.messages import decoded, read_turns, report
from formats.logs.model import Call, Complaint, Conversation, Moment, Notes, Turns, last_reply
from formats.logs.repeated_calls import distinct_calls
from formats.tables.cells import text_of
from formats.tables.outcomes import FAILURE, SUCCESS
from mstar_runtime.conversation import turns_of
from mstar_runtime.message_shapes import LeftOut, is_part


@dataclass(frozen=True)
class LoggedCall(Call):
    """A call, with what its turns leave out. That of a tool or of the application is told only if it is used."""

    left_out: tuple[LeftOut, ...] = field(default=(), compare=False)


@dataclass(frozen=True)
class Step:
    began: Moment
    call: Call
    tool: str = ""  # where a tool ran, and no model


@dataclass(frozen=True)
class Rating:
    name: str
    value: Any
    given: Moment = field(default_factory=Moment)
    step: str = ""
    corrects: bool = False  # its value is then the right answer
    by_model: bool = False
    comment: str = ""


@dataclass
class Trace:
    """One request's steps and scores, filled in row by row, in any order."""

    user: str = ""
    session: str = ""
    times: list[Moment] = field(default_factory=list)
    whole: Call | None = None  # the application's own input and output
    steps: dict[str, Step] = field(default_factory=dict)
    ratings: list[Rating] = field(default_factory=list)

    def note(self, user: str, session: str, time: Moment) -> None:
        self.user, self.session = self.user or user, self.session or session
        if time.time:
            self.times.append(time)


def call_of(sent: Any, reply: Any, notes: Notes) -> Call | None:
    """Read a logged input and output as a call, or return None if they hold no turn."""
    left_out: list[LeftOut] = []
    asked, said = read_turns(sent, "user", notes, left_out), read_turns(reply, "assistant", notes, left_out)
    report(left_out, notes)
    if asked and said[: len(asked)] == asked:  # a graph returns its whole state
        said = said[len(asked) :]
    elif asked and asked[-1].role == "user" and asked[-1] in said:  # which may begin before this input
        end = len(said) - said[::-1].index(asked[-1])
        asked, said = said[:end], said[end:]
    return LoggedCall(asked, said, tuple(left_out)) if asked or said else None


def tool_step(began: Moment, name: str, arguments: Any, result: Any) -> Step:
    result, left_out = decoded(result), list[LeftOut]()
    if isinstance(result, list) and not any(map(is_part, result)):
        result = text_of(result)
    call = {"type": "tool_use", "name": name or "tool", "input": decoded(arguments)}
    turns = turns_of([call, {"type": "tool_result", "name": name, "content": result}], left_out)
    return Step(began, LoggedCall((), turns, tuple(left_out)), name or "tool")


def conversations_of(traces: dict[str, Trace], notes: Notes) -> Iterator[Conversation]:
    scales = {each.name for trace in traces.values() for each in trace.ratings if is_on_a_scale(each.value)}
    for key, trace in traces.items():
        if not (calls := _calls(trace, notes)):
            if trace.times or not trace.ratings:
                notes.leave_out("trace with no messages", "traces with no messages")
            notes.leave_out(
                "score of a trace that is not here", "scores of traces that are not here", len(trace.ratings)
            )
            continue
        outcome, complaints = _verdict(trace, calls, scales, notes)
        began = min(trace.times, key=lambda moment: moment.order, default=Moment())
        yield Conversation(trace.user, key, began, (), calls, trace.session, outcome, complaints)


def _calls(trace: Trace, notes: Notes) -> tuple[Call, ...]:
    """Return what the models were sent and said. The tools and the application only fill in what those lack."""
    steps = sorted(trace.steps.values(), key=lambda step: step.began.order)
    logged = [step for step in steps if not step.tool]
    models = [logged[number] for number in distinct_calls([step.call for step in logged])]
    notes.leave_out("call that is traced twice", "calls that are traced twice", len(logged) - len(models))
    if not models and not trace.whole:
        return ()
    calls = list(_with_tools(steps, models, notes))
    if not trace.whole:
        return tuple(calls)
    if not models:
        report(_left_out_of(trace.whole), notes)
    question, answer = _from_the_application(trace.whole, [step.call for step in models], notes)
    before = [Call(question)] if question else []
    after = [Call((), answer[-1:] if calls else answer)] if answer else []
    return (*before, *calls, *after)


def _with_tools(steps: Sequence[Step], models: Sequence[Step], notes: Notes) -> Iterator[Call]:
    """Yield the models' calls, and among them each tool's run whose result no later model was sent."""
    told = [step.began.order for step in models if any(turn.role == "tool" for turn in step.call.sent)]
    called = {call.name for step in models for turn in step.call.reply for call in turn.calls}
    kept = set(map(id, models))
    for step in steps:
        if id(step) in kept:
            yield Call(step.call.sent, step.call.reply)
        elif step.tool and not (told and told[-1] >= step.began.order):
            report(_left_out_of(step.call), notes)
            yield Call((), step.call.reply[1:] if step.tool in called else step.call.reply)


def _from_the_application(whole: Call, models: Sequence[Call], notes: Notes) -> tuple[Turns, Turns]:
    """Return the application's input if no model was sent a question, and its output if no model gave the answer."""
    question, answer = whole.sent, _in_words(whole.reply)
    if not models:
        report([LeftOut.unread(turn.text) for turn in whole.reply if turn not in answer], notes)
        return question, answer
    turns = [turn for call in models for turn in (*call.sent, *call.reply)]
    is_asked = any(turn.role == "user" for turn in turns)
    is_answered = any(turn.text and not turn.calls for turn in models[-1].reply[-1:])
    is_new_question, is_new_answer = (
        bool(side) and not any(side[-1].text in turn.text for turn in turns) for side in (question, answer)
    )
    notes.leave_out(
        "input or output of the application that no model saw",
        "inputs or outputs of the application that no model saw",
        (is_asked and is_new_question) + (is_answered and is_new_answer),
    )
    return () if is_asked else question, answer if is_new_answer and not is_answered else ()


def _in_words(turns: Turns) -> Turns:
    """Drop the data that an application returns, which is nothing that it said."""
    return tuple(turn for turn in turns if turn.role == "tool" or not isinstance(decoded(turn.text), dict | list))


def _left_out_of(call: Call) -> tuple[LeftOut, ...]:
    return call.left_out if isinstance(call, LoggedCall) else ()


def _verdict(
    trace: Trace, calls: Sequence[Call], scales: set[str], notes: Notes
) -> tuple[str | None, tuple[Complaint, ...]]:
    """Return the outcome and the complaint that the newest correction gives, or else the newest thumb."""
    corrections, thumbs = [], []
    for rating in sorted(trace.ratings, key=lambda rating: rating.given.order):
        liked = None if rating.by_model or rating.name in scales else is_liked(rating.name, rating.value)
        if rating.corrects and (answer := _corrected(rating.value)):
            corrections.append((rating, answer))
        elif liked is not None:
            thumbs.append((rating, liked))
        else:
            name = repr(rating.name[:40])
            notes.leave_out(f"score {name}, which is no thumb", f"scores {name}, which are no thumbs")
    if not corrections and (not thumbs or thumbs[-1][1]):
        return SUCCESS if thumbs else None, ()
    rating, answer = corrections[-1] if corrections else (thumbs[-1][0], "")
    step = trace.steps.get(rating.step)
    call = step.call if step and not step.tool else _as_the_user_saw_it(trace.whole, calls)
    complaints = [*(each for each, liked in thumbs if not liked), rating]
    comment = next((each.comment for each in reversed(complaints) if each.comment), "")
    return FAILURE, (Complaint(call.sent, last_reply(call.reply), answer, comment),)


def _corrected(value: Any) -> str:
    """Return the answer that a correction gives. One that is data, and no message, is the answer as it stands."""
    left_out: list[LeftOut] = []
    answer = last_reply(read_turns(value, "assistant", Notes(), left_out))
    is_data = not answer and any(each.kind == "unread" for each in left_out)
    return text_of(decoded(value)) if is_data else answer


def _as_the_user_saw_it(whole: Call | None, calls: Sequence[Call]) -> Call:
    """Rebuild the user's exchange. A prompt may wrap the question, and an application's input lack earlier turns."""
    reply = (whole and _in_words(whole.reply)) or next((call.reply for call in reversed(calls) if call.reply), ())
    asked = spoken(whole.sent) if whole else ()
    if len(asked) > 1:
        return Call(asked, reply)
    prompts = [prompt for call in calls if (prompt := up_to_the_question(call.sent))]
    if not asked:
        return Call(prompts[-1] if prompts else (), reply)
    earlier = max((prompt[:-1] for prompt in prompts if asked[0].text in prompt[-1].text), key=len, default=())
    return Call((*earlier, *asked), reply)


def up_to_the_question(turns: Turns) -> Turns:
    turns = spoken(turns)
    return turns[: max((number for number, turn in enumerate(turns, 1) if turn.role == "user"), default=0)]
