"""One memory in a process of its own, for perf/serving.py. It takes a task on each line of input, and answers it.

It imports no more of Mstar than a side needs, so that each side pays for its own start alone.
"""

import json
import logging
import os
import sys
import time
from pathlib import Path
from types import SimpleNamespace


class Ours:
    def __init__(self, folder: Path) -> None:
        from evolved_memory import Memory

        # The built-in agent searches with the question itself, so neither side calls a chat model.
        self.memory = Memory(folder / "memory.db", model="builtin", embedding_model="builtin")

    def store(self, episodes: list[list[str]]) -> None:
        """Journal the episodes of many scopes, and leave all their work to each scope's first read."""
        self.memory._parts.follower.stop(0)
        self.memory.write_many([{"scope": scope, "text": text} for scope, text in episodes])

    def fill(self, scope: str, texts: list[str]) -> None:
        self.memory.write_many([{"text": text} for text in texts], scope=scope)

    def write(self, scope: str, text: str) -> str:
        return self.memory.write(text, scope)

    def read(self, scope: str, question: str) -> None:
        recall = self.memory.recall(question, scope)
        assert recall.text, "it found nothing"
        assert not recall.degraded, recall.degraded

    def miss(self, scope: str, question: str) -> None:
        assert not self.memory.recall(question, scope).text

    def forget(self, scope: str, episode: str) -> None:
        self.memory.forget(scope=scope, episode=episode)

    def close(self) -> None:
        self.memory.close()


class Mem0:
    def __init__(self, folder: Path, stop_words: list[str]) -> None:
        os.environ |= {"MEM0_TELEMETRY": "False", "MEM0_DIR": str(folder)}
        os.environ.pop("OPENROUTER_API_KEY", None)
        sys.modules["spacy"] = None  # where installed, it would download a model
        logging.getLogger("mem0.utils.spacy_models").disabled = True
        from fastembed import SparseTextEmbedding
        from mem0 import Memory

        from mstar_runtime.local.embedder import shared_model

        unused = {"provider": "openai", "config": {"api_key": "unused"}}
        qdrant = {"path": str(folder / "qdrant"), "on_disk": True, "embedding_model_dims": 384}
        store, history = {"provider": "qdrant", "config": qdrant}, str(folder / "history.db")
        self.memory = Memory.from_config(
            {"llm": unused, "embedder": unused, "vector_store": store, "history_db_path": history}
        )
        self.memory.embedding_model = SimpleNamespace(embed=lambda text, *_: shared_model.embed([text])[0])
        self.memory.vector_store._bm25_encoder = SparseTextEmbedding(
            "Qdrant/bm25", cache_dir=str(folder), specific_model_path=str(folder), stopwords=set(stop_words)
        )

    def fill(self, scope: str, texts: list[str]) -> None:
        self.memory.add([{"role": "user", "content": text} for text in texts], user_id=scope, infer=False)

    def write(self, scope: str, text: str) -> str:
        return self.memory.add(text, user_id=scope, infer=False)["results"][0]["id"]

    def read(self, scope: str, question: str) -> None:
        found = self.memory.search(question, filters={"user_id": scope}, top_k=5, explain=True)["results"]
        assert any(each["score_details"]["bm25_score"] for each in found), "its keyword search found nothing"

    def miss(self, scope: str, question: str) -> None:
        assert not self.memory.search(question, filters={"user_id": scope}, top_k=5)["results"]

    def forget(self, scope: str, episode: str) -> None:
        self.memory.delete(episode)

    def close(self) -> None:
        self.memory.vector_store.client.close()


if __name__ == "__main__":
    side, folder, stop_words = json.loads(sys.argv[1])
    memory = Ours(Path(folder)) if side == "ours" else Mem0(Path(folder), stop_words)
    for line in sys.stdin:
        method, *arguments = json.loads(line)
        started = time.perf_counter()
        result = getattr(memory, method)(*arguments)
        print(json.dumps([time.perf_counter() - started, result]), flush=True)
    memory.close()
