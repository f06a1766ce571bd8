"""What a program can ask of its toolkit, beside a model and its stores."""

from types import SimpleNamespace

import pytest

from mstar_runtime.chat import Message
from mstar_runtime.memory import Memory, Models
from tests.runtime.sandbox.test_sandbox import Words, echo, read, reading

SHORTEST_FIRST = SimpleNamespace(rerank=lambda query, texts: [-float(len(text)) for text in texts])


def memory(body, reranker=None):
    """Its agent can fill no query, so the program must take the question as it is."""
    source = reading(body, "VERBATIM_QUERY = True").replace("item.fact", "raw_text")
    return Memory(source, Models(SimpleNamespace(context_chars=3_000), echo, Words(), reranker=reranker))


def test_a_verbatim_query_is_the_question_itself():
    with memory("return query.text") as opened:
        assert opened.recall(["Where, then?"])[0].context == "Where, then?"


def test_each_of_several_overlapping_reads_sees_its_own_conversation():
    with memory(
        "self.toolkit.llm_completion('x')\nreturn str([m['content'] for m in self.toolkit.messages])"
    ) as opened:
        recalls = opened.recall(["Yes.", "No."], None, [[Message("assistant", "Cancel it?")], []])
    assert [each.context for each in recalls] == ["['Cancel it?', 'Yes.']", "['No.']"]


def test_embed_gives_a_vector_for_each_text():
    assert read("return str([len(v) for v in self.toolkit.embed(['a', 'b'])])").text == "[64, 64]"


@pytest.mark.parametrize("call", ["embed('one text')", "rerank('q', [1])", "rerank('q', ['a'] * 201)"])
def test_a_wrong_call_is_an_error_of_the_program_that_it_can_read(call):
    assert "takes a" in read(f"self.toolkit.{call}").error


def test_rerank_scores_each_text_and_uses_none_of_the_budget():
    with memory("return str([self.toolkit.rerank(query.text, ['a', 'bcd']) for _ in 'ab'])", SHORTEST_FIRST) as opened:
        assert opened.recall(["which?"])[0].context == "[[-1.0, -3.0], [-1.0, -3.0]]"


def test_a_query_in_another_script_is_reranked_by_its_embedding():
    with memory(
        "a, b = self.toolkit.rerank(query.text, ['x', '钥匙 在 这里'])\nreturn str(b > a)", SHORTEST_FIRST
    ) as opened:
        assert opened.recall(["钥匙"])[0].context == "True"
