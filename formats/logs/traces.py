"""Turns the traces of Langfuse and OpenTelemetry into conversations. A trace is one request's steps and scores."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from formats.logs.feedback import is_liked, is_on_a_scale
from formats.logs.history import spoken
from formats.logs.messages import decoded, turns_in
from formats.logs.model import Call, Complaint, Conversation, Moment, Notes, Turns, last_reply
from formats.tables.cells import text_of
from formats.tables.outcomes import FAILURE, SUCCESS
from mstar_runtime.chat import ToolCall
from mstar_runtime.conversation import Turn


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
    call = Call(turns_in(sent, "user", notes), turns_in(reply, "assistant", notes))
    if call.sent and call.reply[: len(call.sent)] == call.sent:  # a graph returns its whole state
        call = replace(call, reply=call.reply[len(call.sent) :])
    return call if call.sent or call.reply else None


def tool_step(began: Moment, name: str, arguments: Any, result: Any) -> Step:
    call = Turn("assistant", calls=(ToolCall("", name, text_of(decoded(arguments))),))
    returned = (Turn("tool", text, name),) if (text := text_of(decoded(result))) else ()
    return Step(began, Call((), (call, *returned)), name or "tool")


def conversations_of(traces: dict[str, Trace], notes: Notes) -> Iterator[Conversation]:
    scales = {each.name for trace in traces.values() for each in trace.ratings if is_on_a_scale(each.value)}
    for key, trace in traces.items():
        if not (calls := _calls(trace)):
            if trace.times or not trace.ratings:
                notes.leave_out("trace with no messages", "traces with no messages")
            notes.leave_out(
                "score of a trace that is not here", "scores of traces that are not here", len(trace.ratings)
            )
            continue
        outcome, complaints = _verdict(trace, calls, scales, notes)
        began = min(trace.times, key=lambda moment: moment.order, default=Moment())
        yield Conversation(trace.user, key, began, (), calls, trace.session, outcome, complaints)


def _calls(trace: Trace) -> tuple[Call, ...]:
    """Return the models' calls, and whatever the tools and the application add to them."""
    steps = sorted(trace.steps.values(), key=lambda step: step.began.order)
    models = [step for step in steps if not step.tool]
    told = [step.began.order for step in models if any(turn.role == "tool" for turn in step.call.sent)]
    called = {call.name for step in models for turn in step.call.reply for call in turn.calls}
    calls = [
        Call((), step.call.reply[1:] if step.tool in called else step.call.reply) if step.tool else step.call
        for step in steps
        if not (step.tool and told and told[-1] >= step.began.order)
    ]
    if not (whole := trace.whole):
        return tuple(calls) if models else ()
    texts = [turn.text for call in calls for turn in (*call.sent, *call.reply)]
    asked, answered = (
        not turns or any(turns[-1].text in text for text in texts) for turns in (whole.sent, whole.reply)
    )
    before = [] if asked and models else [Call(whole.sent)]
    after = [] if answered and models else [Call((), whole.reply[-1:] if calls else whole.reply)]
    return (*before, *calls, *after)


def _verdict(
    trace: Trace, calls: Sequence[Call], scales: set[str], notes: Notes
) -> tuple[str | None, tuple[Complaint, ...]]:
    """Return the outcome and the complaint that the newest correction gives, or else the newest thumb."""
    corrections, thumbs = [], []
    for rating in sorted(trace.ratings, key=lambda rating: rating.given.order):
        liked = None if rating.by_model or rating.name in scales else is_liked(rating.name, rating.value)
        if rating.corrects and (answer := last_reply(turns_in(rating.value, "assistant", Notes()))):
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


def _as_the_user_saw_it(whole: Call | None, calls: Sequence[Call]) -> Call:
    """Rebuild the user's exchange. A prompt may wrap the question, and an application's input lack earlier turns."""
    reply = (whole and whole.reply) or next((call.reply for call in reversed(calls) if call.reply), ())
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
