"""The door, while another process asks for the same thing."""

from mstar_runtime.calls.call_store import NoStore, Superseded
from mstar_runtime.calls.throttle import Throttle
from mstar_runtime.chat import Message, Reply, Request
from mstar_runtime.door import Door
from mstar_runtime.errors import Rejected


class Overtaken(NoStore):
    """Gets the other process's reply once our first attempt has ended."""

    reply = None

    def find(self, key, request):
        return self.reply

    def reserve(self, key, request, worst):
        if self.reply:
            raise Superseded
        return 0

    def settle(self, *arguments, **details):
        self.reply = Reply("theirs")


class Refusing:
    identity, max_tokens = "refusing", 100

    def send(self, request):
        raise Rejected("Not this one.")


def test_a_refused_request_takes_the_reply_that_another_process_stored_meanwhile():
    assert Door(Refusing(), Overtaken(), Throttle(1)).ask(Request((Message("user", "Hi"),), "answer")).text == "theirs"
