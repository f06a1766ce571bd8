"""Embeddings kept in memory and on disk, under a hash of the text. The text itself is never kept."""

import hashlib
import sqlite3
import threading
import weakref
from array import array
from collections import OrderedDict
from collections.abc import Sequence
from contextlib import closing, suppress

from ..chat import Embedder
from ..sqlite_log import empty_log
from .downloads import models_dir

MEMORY_VECTORS = 20_000
DISK_VECTORS = 250_000
_FILES = ("embeddings.sqlite3", "relevance.sqlite3")
_caches: "weakref.WeakSet[CachedEmbedder]" = weakref.WeakSet()


def clear() -> None:
    """Delete every cached vector, since a hash does not tell which were made from a text that must be forgotten."""
    for cache in list(_caches):
        with cache._lock:
            cache._recent.clear()
    for path in (models_dir() / file for file in _FILES):
        if path.exists():
            with suppress(sqlite3.Error), closing(sqlite3.connect(path, timeout=20)) as db:
                db.executescript("PRAGMA secure_delete = ON; DELETE FROM vectors")
                empty_log(path, 20)


class CachedEmbedder:
    """Caches an embedder's vectors. `name` stands for the model: embedders with one name share their vectors."""

    def __init__(self, inner: Embedder, name: str, file: str = "embeddings.sqlite3") -> None:
        self.inner = inner
        self.name = name
        self._path = models_dir() / file
        self._recent: OrderedDict[bytes, bytes] = OrderedDict()
        self._lock = threading.Lock()
        _caches.add(self)

    def embed(self, texts: Sequence[str]) -> list[list[float]]:
        keys = [self._key(text) for text in texts]
        vectors = self._recall(keys)
        vectors |= self._load([key for key in keys if key not in vectors])
        vectors |= self._compute({key: text for key, text in zip(keys, texts, strict=True) if key not in vectors})
        self._remember(vectors)
        return [array("f", vectors[key]).tolist() for key in keys]

    def _key(self, text: str) -> bytes:
        return hashlib.sha256(f"{self.name}\0{text}".encode(errors="surrogatepass")).digest()

    def _recall(self, keys: list[bytes]) -> dict[bytes, bytes]:
        with self._lock:
            return {key: self._recent[key] for key in keys if key in self._recent}

    def _remember(self, vectors: dict[bytes, bytes]) -> None:
        with self._lock:
            for key, vector in vectors.items():
                self._recent[key] = vector
                self._recent.move_to_end(key)
            while len(self._recent) > MEMORY_VECTORS:
                self._recent.popitem(last=False)

    def _compute(self, texts: dict[bytes, str]) -> dict[bytes, bytes]:
        if not texts:
            return {}
        computed = self.inner.embed(list(texts.values()))
        vectors = {key: array("f", vector).tobytes() for key, vector in zip(texts, computed, strict=True)}
        self._save(vectors)
        return vectors

    # The file only saves time, so one that is busy, damaged or read-only is passed over.

    def _load(self, keys: list[bytes]) -> dict[bytes, bytes]:
        vectors: dict[bytes, bytes] = {}
        if keys:
            with suppress(sqlite3.Error, OSError), closing(self._connect()) as db:
                for key in keys:
                    vectors.update(db.execute("SELECT key, vector FROM vectors WHERE key = ?", (key,)))
        return vectors

    def _save(self, vectors: dict[bytes, bytes]) -> None:
        with suppress(sqlite3.Error, OSError), closing(self._connect()) as db, db:
            db.executemany("INSERT OR IGNORE INTO vectors VALUES (?, ?)", vectors.items())
            db.execute("DELETE FROM vectors WHERE rowid <= (SELECT max(rowid) FROM vectors) - ?", (DISK_VECTORS,))

    def _connect(self) -> sqlite3.Connection:
        self._path.parent.mkdir(parents=True, exist_ok=True)
        db = sqlite3.connect(self._path, timeout=2)
        db.executescript(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
            "CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, vector BLOB NOT NULL)"
        )
        return db
