"""What the sandbox holds against a program, and what it does not."""

from types import SimpleNamespace

import pytest

from mstar_runtime.contract import Episode
from mstar_runtime.errors import LimitExceeded
from mstar_runtime.sandbox import Sandbox
from tests.runtime.sandbox.test_sandbox import echo, read, reading, sandbox
from tests.scripted.models import NOTES

BUGS = [AttributeError, KeyError, OSError, RecursionError, TypeError, ValueError]
EMBEDS = reading("self.toolkit.chroma.create_collection('notes').add(ids='a', documents='a')\nreturn ''")


def raising(kind):
    def fail(argument):
        raise kind("ours")

    return fail


@pytest.mark.parametrize("kind", BUGS)
def test_an_error_behind_the_model_is_raised_as_itself(kind):
    with pytest.raises(kind, match="ours"):
        read("return self.toolkit.llm_completion('a')", complete=raising(kind))


@pytest.mark.parametrize("kind", BUGS)
def test_an_error_in_the_embedder_is_raised_as_itself(kind):
    embedder = SimpleNamespace(embed=raising(kind))
    with Sandbox(EMBEDS, complete=echo, embedder=embedder) as box, pytest.raises(kind, match="ours"):
        box.read([{}])


def test_vectors_that_cannot_be_sent_are_not_the_programs_fault():
    embedder = SimpleNamespace(embed=lambda texts: [["a"]])
    with Sandbox(EMBEDS, complete=echo, embedder=embedder) as box, pytest.raises(TypeError):
        box.read([{}])


def test_an_item_that_cannot_be_sent_is_not_the_programs_fault():
    with sandbox(NOTES) as box, pytest.raises(TypeError, match="not JSON serializable"):
        box.write({"fact": object()}, Episode("1", ""))


@pytest.mark.parametrize(
    "message",
    [
        b"{",
        b"[]",
        b'{"service": 3}',
        b'{"service": "embed", "asked": {"texts": 3}}',
        b'{"service": "chat", "asked": {"messages": [[1, 2]]}}',
        b'{"logs": 3}',
    ],
)
def test_a_malformed_message_breaks_the_protocol(message):
    with pytest.raises(LimitExceeded, match="broke the sandbox's protocol"):
        read(f"self.toolkit._host._wire.socket.sendall({len(message).to_bytes(4) + message})\nreturn ''")
