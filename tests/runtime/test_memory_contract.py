"""What every `MemorySystem` must do, alone and under evaluation."""

from contextlib import ExitStack, closing
from dataclasses import replace
from datetime import datetime
from types import SimpleNamespace

import pytest

from baselines.kinds import KINDS
from baselines.kinds.base import Place
from baselines.kinds.lora.memory import JoinedMemory
from benchmarks.evaluation.attempts import Task
from benchmarks.evaluation.stream import Stream
from benchmarks.scorers import SCORERS
from formats.records import CaseRecord
from mstar_runtime.calls.call_store import NoStore
from mstar_runtime.calls.throttle import Throttle
from mstar_runtime.chat import Message, Reply, Request
from mstar_runtime.contract import Episode, Limits, Outcome
from mstar_runtime.door import Door
from mstar_runtime.errors import Unavailable
from mstar_runtime.memory import Memory, MemorySystem, Models, ProgramMemory, Recall, Written
from tests.runtime.server.libraries import need_library
from tests.scripted.memory_service import ScriptedMemory
from tests.scripted.models import LEAN, read_off
from tests.scripted.server import Call

KETTLE = Episode("a", "The kettle is in the attic.", datetime(2026, 1, 1))
LADDER = Episode("b", "The ladder is in the shed.", datetime(2026, 1, 3))
BLANK, REMOTE = Episode("c", ""), Episode("d", "remote")  # one that both fail on, and one that both ask a model about
PROGRAM = LEAN.replace(
    "        self.notes.append(raw_text)\n",
    """        if not raw_text:
            raise ValueError("no text")
        if raw_text == "remote":
            self.toolkit.llm_completion([{"role": "user", "content": raw_text}])
        self.notes.append(raw_text)
""",
)


class DictMemory:
    def __init__(self, models):
        self.models, self.texts = models, {}

    def write(self, episodes):
        return [Written(episode, None, self._keep(episode)) for episode in episodes]

    def recall(self, questions, now=None, earlier=()):
        return [Recall(None, Outcome("\n".join(self.texts.values()))) for _ in questions]

    def close(self):
        self.texts.clear()

    def _keep(self, episode):
        if not episode.text:
            return Outcome(error="ValueError: no text")
        if episode.text == "remote":
            self.models.complete(Request((Message("user", episode.text),), "toolkit"))
        self.texts[episode.id] = episode.text
        return Outcome()


def send(request):
    if request.stage == "toolkit":
        raise Unavailable("The provider is down.")
    return Reply(read_off(Call("", {}, {"messages": [vars(message) for message in request.messages]})))


BACKEND = SimpleNamespace(identity="scripted", max_tokens=100, send=send)
MODELS = Models.behind(Door(BACKEND, NoStore(), Throttle(2)), None, builtin=False, concurrency=2)
FAULTS = {"": (400, {"error": {"message": "no text"}}), "remote": (403, {"error": {"message": "It is down."}})}


class Embedder:
    """It fails as the others do. Its vectors are all alike, so Mem0 finds all that it holds."""

    def embed(self, texts):
        if "remote" in texts:
            raise Unavailable("The provider is down.")
        return [[1.0, 0.0] for _ in texts]


def served(stack):
    service = stack.enter_context(ScriptedMemory())
    service.fault = lambda request: FAULTS.get(request.body.get("text"))
    return KINDS["http"].open(Place("scope", address=service.url), MODELS)


def mem0(stack):
    need_library("mem0")
    return KINDS["mem0ai"].open(Place("scope", {"infer": False, "top_k": 20}), replace(MODELS, embedder=Embedder()))


def lora(stack):
    return KINDS["lora"].open(Place("scope", {**KINDS["lora"].options, "steps": 60}), MODELS)


SYSTEMS = {
    "program": lambda stack: ProgramMemory(PROGRAM, MODELS),
    "dict": lambda stack: DictMemory(MODELS),
    "service": served,
    "mem0": mem0,
    "lora": lora,
    "joined": lambda stack: JoinedMemory(lora(stack), ProgramMemory(PROGRAM, MODELS)),
}
OF_TEXT = [
    "program",
    "dict",
    "service",
    pytest.param("mem0", marks=pytest.mark.servers),
    pytest.param("joined", marks=pytest.mark.models),
]
of_text = pytest.mark.parametrize("system", OF_TEXT, indirect=True)  # an adapter calls no one, and recalls one line


@pytest.fixture(params=[*OF_TEXT, pytest.param("lora", marks=pytest.mark.models)])
def system(request):
    if request.param in ("lora", "joined"):
        request.getfixturevalue("base_model")
    with ExitStack() as stack, closing(SYSTEMS[request.param](stack)) as system:
        yield system


def test_it_is_a_memory_system(system):
    assert isinstance(system, MemorySystem)


def test_each_episode_gets_a_result_in_order(system):
    assert [written.episode for written in system.write([KETTLE, LADDER])] == [KETTLE, LADDER]


def test_each_question_gets_what_was_written(system):
    system.write([KETTLE])
    assert [recall.outcome.text.endswith(KETTLE.text) for recall in system.recall(["Where?", "What?"])] == [True] * 2


def test_nothing_in_gives_nothing_out(system):
    assert system.write([]) == []
    assert system.recall([]) == []


def test_a_failure_on_one_episode_is_that_episodes_alone(system):
    assert ["no text" in each.outcome.error for each in system.write([KETTLE, BLANK, LADDER])] == [False, True, False]


@of_text
def test_an_outage_is_raised(system):
    with pytest.raises(Unavailable, match="down"):
        system.write([REMOTE])


@of_text
def test_the_agent_is_shown_no_more_than_the_limit(system):
    with Memory(system, MODELS) as memory:
        memory.write([Episode("long", "word " * 1_000)])
        assert len(memory.recall(["Where?"])[0].context) == Limits.read_chars


def test_a_stream_scores_each_case_on_the_episodes_before_it(system):
    question = (Message("user", "Where is the ladder?"),)
    cases = [CaseRecord("house", str(day), question, "shed", time=datetime(2026, 1, day)) for day in (2, 4)]
    with Memory(system, MODELS) as memory:  # which closes the system, as the fixture then does again
        answered = Stream(memory, Task(SCORERS["exact-match"]), [KETTLE, LADDER]).run(cases)
    assert [each.attempt.score.value for each in answered] == [0, 1]
