"""Serves the real Mem0 by the memory protocol for perf/peers.py, with passages and recalls shaped as for Hindsight."""

import argparse
import re
from types import SimpleNamespace

import uvicorn
from fastapi import FastAPI

from examples.hindsight import Episode, Question, fill, passages
from mstar_runtime import contract
from mstar_runtime.local.embedder import UNCACHED
from perf.harness import start_django


def service(options: argparse.Namespace) -> FastAPI:
    from baselines.kinds.base import Place
    from baselines.kinds.mem0ai import Mem0Memory

    models = SimpleNamespace(embedder=UNCACHED[options.embedding_model])  # with no extraction, it calls no other
    memory, app = Mem0Memory(Place("one", {"infer": False, "top_k": options.top_k}), models), FastAPI()

    @app.post("/v1/episodes")
    def write(given: Episode) -> dict:
        text = "\n".join(each.replace("\n", " ") for each in passages(given.text, options.passage_chars))
        [written] = memory.write([contract.Episode(given.id, text, time=given.time)])
        assert not written.outcome.error, written.outcome.error
        return {"id": given.id}

    @app.post("/v1/recall")
    def recall(given: Question) -> dict:
        lines = memory.recall([given.question])[0].outcome.text
        return {"text": fill(re.findall(r"^\[(.*?)\] (.*)", lines, re.MULTILINE), options.read_chars)}

    @app.delete("/v1/scopes")
    def forget() -> dict:
        return {}  # it holds one scope, which ends with the process

    return app


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    for name in ("--port", "--read-chars", "--passage-chars", "--top-k"):
        parser.add_argument(name, type=int, required=True)
    parser.add_argument("--embedding-model", required=True)
    options = parser.parse_args()
    start_django()
    uvicorn.run(service(options), host="127.0.0.1", port=options.port, log_level="warning")
