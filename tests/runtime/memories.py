"""Small programs, and models that answer them without a server."""

import hashlib
import json

from mstar_runtime.calls.call_store import NoStore
from mstar_runtime.calls.throttle import Throttle
from mstar_runtime.chat import Reply, Request, Usage
from mstar_runtime.door import Door
from mstar_runtime.memory import Models
from tests.runtime.sandbox.test_sandbox import Words

PROGRAM = """from dataclasses import dataclass
INSTRUCTION_KNOWLEDGE_ITEM = INSTRUCTION_QUERY = "Fill it in."
INSTRUCTION_RESPONSE, ALWAYS_ON_KNOWLEDGE = "Be brief.", "Parcels go by rail."
{top}
@dataclass
class KnowledgeItem:
    fact: str
@dataclass
class Query:
    text: str
class KnowledgeBase:
    def __init__(self, toolkit):
        self.toolkit = toolkit
        {init}
    def write(self, item, raw_text):
        {write}
    def read(self, query):
        return str(({read}))
"""


def program(top="", init="pass", write="pass", read="0", delete=""):
    source = PROGRAM.format(top=top, init=init, write=write, read=read)
    return source + (f"    def delete(self, episode_id):\n        {delete}\n" if delete else "")


class Recording:
    """Its reply depends on the whole request, and has what each built-in program looks for."""

    identity, max_tokens = "recording", 100

    def __init__(self):
        self.requests = []

    def send(self, request: Request):
        self.requests.append(request)
        mark = hashlib.sha256(repr((request.messages, request.repeat)).encode()).hexdigest()[:6]
        text = f"parcel {mark} to York"
        if request.schema:
            blanks = {"array": [text], "integer": 9, "number": 9, "boolean": True}
            reply = {name: blanks.get(str(each["type"]), text) for name, each in request.schema["properties"].items()}
        else:
            reply = {
                "summary": text,
                "links": [{"id": 0, "context": text}],
                "operations": [{"op": "add", "text": text}, {"op": "update", "id": 0, "text": text}],
                "skill": {"name": mark[0], "procedure": text},
                "tool": "finish" if mark < "4" else "memory_change",
                "arguments": {"operation": "add", "reason": "new", "text": text},
                "sheet": f"<cheatsheet>{text}</cheatsheet>",
            }
        return Reply(json.dumps(reply), Usage(3, 2))


def models_that_record():
    backend = Recording()
    return Models.behind(Door(backend, NoStore(), Throttle(4)), Words(), builtin=False, concurrency=4), backend.requests


def ask(memory, question, **options):
    return memory.recall([question], **options)[0]
