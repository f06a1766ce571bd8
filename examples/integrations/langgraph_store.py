# pip install './evolved[langgraph]'
import os
import uuid
from typing import TypedDict

from evolved_memory import Memory
from evolved_memory.langgraph import MemoryStore
from langgraph.graph import START, StateGraph
from langgraph.store.base import BaseStore
from openai import OpenAI


class State(TypedDict, total=False):
    user: str
    said: str
    reply: str


def respond(state: State, *, store: BaseStore) -> State:
    namespace = ("users", state["user"])
    found = store.search(namespace, query=state["said"])
    messages = [{"role": "system", "content": each.value["prompt"]} for each in found]
    messages.append({"role": "user", "content": state["said"]})
    reply = OpenAI().chat.completions.create(model=os.environ["MSTAR_AGENT_MODEL"], messages=messages)
    store.put(namespace, uuid.uuid4().hex, {"text": state["said"]})
    return {"reply": reply.choices[0].message.content}


with Memory("memory.db") as memory:
    builder = StateGraph(State).add_node(respond).add_edge(START, "respond")
    graph = builder.compile(store=MemoryStore(memory, timeout=5))
    graph.invoke({"user": "acme", "said": "We moved the warehouse to Leeds."})
    print(graph.invoke({"user": "acme", "said": "Where is the warehouse?"})["reply"])
