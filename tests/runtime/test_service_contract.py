"""What every `Service` of the sandbox's host must do."""

import json
from dataclasses import dataclass, field

import pytest

from mstar_runtime.chat import Reply
from mstar_runtime.errors import Filtered, Unavailable
from mstar_runtime.sandbox.services import Chat, Embed, Lookup, Rerank


@dataclass
class Behind:
    """Stands behind any service."""

    texts: list = field(default_factory=list)
    repeats: list = field(default_factory=list)
    error: Exception | None = None

    def complete(self, request):
        self.repeats.append(request.repeat)
        return Reply(str(self.embed([message.content for message in request.messages])), key="stored")

    def lookup(self, source, query):
        return Reply(json.dumps([str(self.embed([query]))]), key="stored")

    def embed(self, texts):
        if self.error:
            raise self.error
        self.texts += texts
        return [[float(len(text)), 1.0] for text in texts]


SERVICES = {
    "chat": (lambda behind: Chat(behind.complete), lambda text: {"messages": [["user", text]], "temperature": None}),
    "embed": (Embed, lambda text: {"texts": [text]}),
    "rerank": (Rerank, lambda text: {"query": text, "texts": [text, "another"]}),
    "lookup": (Lookup, lambda text: {"source": "wiki", "query": text}),
}


@pytest.fixture(params=SERVICES)
def name(request):
    return request.param


@pytest.fixture
def behind():
    return Behind()


@pytest.fixture
def service(name, behind):
    return SERVICES[name][0](behind)


@pytest.fixture
def work_for(name, service):
    return lambda text: service.accept(SERVICES[name][1](text), {})


def test_only_a_chat_or_a_lookup_counts_against_the_budget(name, service):
    assert service.budgeted == (name in ("chat", "lookup"))


def test_accepting_spends_nothing(work_for, behind):
    work_for("kettle")
    assert behind.texts == []


def test_the_answer_is_json(work_for):
    value = work_for("kettle")().value
    assert json.loads(json.dumps(value)) == value


def test_the_answer_depends_on_the_request_alone(work_for):
    assert work_for("kettle")() == work_for("kettle")() != work_for("a ladder")()


def test_text_that_cannot_be_stored_is_cleaned_first(work_for, behind):
    work_for("ket\0tle\ud800")()
    assert not {"\0", "\ud800"} & set(behind.texts[0])


@pytest.mark.parametrize("asked", [None, "text", {}, {"messages": 3, "texts": 3}])
def test_a_misshapen_message_fails_while_it_is_read(service, asked):
    with pytest.raises((KeyError, TypeError)):
        service.accept(asked, {})


@pytest.mark.parametrize("error", [Filtered, Unavailable])
def test_a_refusal_or_an_outage_comes_out_of_the_work_as_it_is(work_for, behind, error):
    behind.error, work = error("No."), work_for("kettle")
    with pytest.raises(error):
        work()


@pytest.mark.parametrize(("temperature", "repeats"), [(None, [0, 0]), (0, [0, 0]), (0.7, [0, 1])])
def test_a_chat_with_a_temperature_is_sampled_afresh_each_time(behind, temperature, repeats):
    samples = {}
    for _ in repeats:
        Chat(behind.complete).accept({"messages": [["user", "Where?"]], "temperature": temperature}, samples)()
    assert behind.repeats == repeats
