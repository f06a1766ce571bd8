"""One memory in a process of its own, for perf/serving.py. It takes a task on each line of input, and answers it.

It imports nothing of Mstar, so that each side pays for its own start alone.
"""

import json
import os
import sys
import time
from pathlib import Path


class Ours:
    def __init__(self, folder: Path, url: str, reranker: bool) -> None:
        from evolved_memory import Memory
        from evolved_memory._runtime.serving import models

        if not reranker:
            models.reranker_for = lambda *arguments: None
        # The built-in agent searches with the question itself, so neither side calls a chat model.
        self.memory = Memory(folder / "memory.db", model="builtin", embedding_model="embedder", base_url=url)

    def fill(self, scope: str, texts: list[str]) -> None:
        self.memory.write_many([{"text": text} for text in texts], scope=scope)

    def write(self, scope: str, text: str) -> str:
        return self.memory.write(text, scope)

    def read(self, scope: str, question: str) -> None:
        recall = self.memory.recall(question, scope)
        assert recall.text, "it found nothing"
        assert not recall.degraded, recall.degraded

    def forget(self, scope: str, episode: str) -> None:
        self.memory.forget(scope=scope, episode=episode)

    def close(self) -> None:
        self.memory.close()


class Mem0:
    def __init__(self, folder: Path, url: str, dimensions: int) -> None:
        os.environ |= {"MEM0_TELEMETRY": "False", "MEM0_DIR": str(folder)}
        os.environ.pop("OPENROUTER_API_KEY", None)
        sys.modules["spacy"] = sys.modules["fastembed"] = None  # where installed, they would download models
        from mem0 import Memory

        endpoint = {"api_key": "none", "openai_base_url": url}
        qdrant = {"path": str(folder / "qdrant"), "on_disk": True, "embedding_model_dims": dimensions}
        self.memory = Memory.from_config(
            {
                "llm": {"provider": "openai", "config": {"model": "agent", **endpoint}},
                "embedder": {"provider": "openai", "config": {"model": "embedder", **endpoint}},
                "vector_store": {"provider": "qdrant", "config": qdrant},
                "history_db_path": str(folder / "history.db"),
            }
        )

    def fill(self, scope: str, texts: list[str]) -> None:
        self.memory.add([{"role": "user", "content": text} for text in texts], user_id=scope, infer=False)

    def write(self, scope: str, text: str) -> str:
        return self.memory.add(text, user_id=scope, infer=False)["results"][0]["id"]

    def read(self, scope: str, question: str) -> None:
        assert self.memory.search(question, filters={"user_id": scope}, top_k=5)["results"], "it found nothing"

    def forget(self, scope: str, episode: str) -> None:
        self.memory.delete(episode)

    def close(self) -> None:
        self.memory.vector_store.client.close()


if __name__ == "__main__":
    side, folder, url, setting = json.loads(sys.argv[1])
    memory = {"ours": Ours, "mem0": Mem0}[side](Path(folder), url, setting)
    for line in sys.stdin:
        method, *arguments = json.loads(line)
        started = time.perf_counter()
        result = getattr(memory, method)(*arguments)
        print(json.dumps([time.perf_counter() - started, result]), flush=True)
    memory.close()
