"""Random uses of a Chroma client, good and bad. The same source runs in a sandbox and beside a plain Chroma."""

import copy
import random

import numpy as np

WIDTH = 6
WORDS = ["red", "fox", "blue", "whale", "żółw", "it's"]
ODD_VALUES = [None, 2**70, -(2**63), float("nan"), float("inf"), 1e300, "", "a\0b", "\ud800", [], [1, "a"], [2**70], {}]
ODD_KEYS = ["", "#id", "$and", "chroma:document", "chroma:uri", "chroma:x", "a b", "\ud800", "a\0", 3]
ODD_TEXTS = ["", "a\0b", "\ud800", None, 3]
ODD_FILTERS = [{}, {"n": None}, {"n": {"$gt": "a"}}, {"n": {"$in": []}}, {"n": 1, "kind": "red"}, {"#id": "a"}]


def embed(texts):
    return [vector(random.Random(ascii(text.replace("\0", "").replace("\ud800", "")))) for text in texts]


def vector(chance, width=WIDTH):
    return [chance.uniform(-1, 1) for _ in range(width)]


class Operations:
    def __init__(self, client, seed):
        self.client, self.chance = client, random.Random(seed)
        self.space = ["l2", "cosine", "ip"][seed % 3]
        self.collections = {name: self.create(name) for name in ("first", "second")}

    def create(self, name):
        return self.client.get_or_create_collection(name, metadata={"hnsw:space": self.space})

    def step(self):
        name = self.chance.choice(["first"] * 4 + ["second"])
        method = self.chance.choices(
            ["add", "upsert", "update", "delete", "get", "query", "count", "peek", "drop", "renew"],
            [40, 6, 6, 5, 8, 20, 3, 1, 0.3, 3],
        )[0]
        return self.attempt(name, method, getattr(self, method, dict)())

    def attempt(self, name, method, arguments):
        """What was asked, and what came of it."""
        asked = f"{name}.{method}({arguments!a})"
        try:
            return [asked, plain(self.perform(name, method, arguments))]
        except Exception as error:  # noqa: BLE001
            return [asked, f"{type(error).__name__}: {error}".replace(str(self.collections[name].id), name)]
        finally:
            spoil(arguments)

    def perform(self, name, method, arguments):
        if method == "drop":  # emptied first, or a plain Chroma hands its lists on to later records
            self.collections[name].delete(where={"n": {"$ne": -1}})
            return self.client.delete_collection(name)
        if method == "renew":
            self.collections[name] = self.create(name)
            return None
        return getattr(self.collections[name], method)(**arguments)

    def sometimes(self, share):
        return self.chance.random() < share

    def some(self, share, **makers):
        return {name: make() for name, make in makers.items() if self.sometimes(share)}

    def odd(self, usual, odd, share=0.02):
        return copy.deepcopy(self.chance.choice(odd)) if self.sometimes(share) else usual

    def ids(self, count):
        return [self.odd(f"id{n}", [*ODD_TEXTS, "id0"]) for n in self.chance.sample(range(40), count)]

    def vectors(self, count, *more):
        odd = [vector(self.chance, WIDTH + 1), [], *more]
        rows = [self.odd(vector(self.chance), odd) for _ in range(count)]
        kind = self.chance.choice([None, None, np.float32, np.float32, np.float64])
        return [np.array(row, kind) for row in rows] if kind else rows

    def text(self):
        """No two are alike, since Chroma orders equally near records by chance."""
        mark = self.chance.random()
        return self.odd(f"{' '.join(self.chance.sample(WORDS, 2))} {mark}", [f"a\0b{mark}", f"\ud800{mark}", None, 3])

    def metadata(self):
        pick = self.chance.choice
        values = {"n": pick([0, 1, 2, 1.5, True]), "kind": pick(WORDS), "tags": self.chance.sample(WORDS, 2)}
        chosen = self.chance.sample(list(values), pick([1, 2, 3]))
        return self.odd(
            {self.odd(key, ODD_KEYS): self.odd(values[key], ODD_VALUES, 0.04) for key in chosen}, [None, {}]
        )

    def add(self):
        count = self.chance.choice([1, 1, 1, 2, 3])
        documents = {"documents": [self.text() for _ in range(count)]}
        vectors = {"embeddings": self.vectors(count, [float("nan")] * WIDTH, [float("inf")] * WIDTH)}
        vectors |= self.some(0.2, uris=lambda: [self.odd("uri", ODD_TEXTS, 0.2) for _ in range(count)])
        return {
            "ids": self.ids(self.odd(count, [0, count + 1])),
            **self.chance.choice([documents, vectors, documents | vectors]),
            **self.some(0.7, metadatas=lambda: [self.metadata() for _ in range(count)]),
        }

    upsert = add

    def update(self):
        """Given a uri and no vector, Chroma chooses what to embed by the order of a set."""
        left_out = self.chance.choice([(), ("documents",), ("metadatas",), ("embeddings", "uris")])
        return {name: value for name, value in self.add().items() if name not in left_out}

    def where(self):
        word, n = self.chance.choice(WORDS), self.chance.randrange(3)
        simple = [{"n": n}, {"n": {"$gte": n}}, {"kind": {"$ne": word}}, {"tags": {"$contains": word}}]
        return self.odd(self.chance.choice([*simple, {"$or": simple[::3]}, {"$and": simple[1:3]}]), ODD_FILTERS, 0.1)

    def where_document(self):
        usual = {self.chance.choice(["$contains", "$not_contains", "$regex"]): self.chance.choice(WORDS)}
        return self.odd(usual, [{}, {"$contains": ""}, {"$regex": "("}], 0.1)

    def filters(self):
        ids = self.ids(self.chance.choice([0, 1, 2, 5]))
        return self.some(0.3, ids=lambda: ids, where=self.where, where_document=self.where_document)

    def include(self, *more):
        names = ["documents", "metadatas", "embeddings", "uris", *more]
        return self.odd(self.chance.sample(names, self.chance.randrange(len(names) + 1)), [["ids"], ["data"]])

    def delete(self):
        return self.filters() | self.some(0.3, limit=lambda: self.chance.randrange(3))

    def get(self):
        few = lambda: self.chance.randrange(5)  # noqa: E731
        return self.filters() | self.some(0.3, include=self.include, limit=few, offset=few)

    def query(self):
        count = self.chance.choice([1, 1, 2])
        asked = [{"query_embeddings": self.vectors(count)}, {"query_texts": [self.text() for _ in range(count)]}]
        return {
            **self.chance.choice(asked),
            **self.filters(),
            **self.some(0.7, n_results=lambda: self.odd(self.chance.choice([1, 3, 50]), [0, -1, 2**40, 1.5, True])),
            **self.some(0.5, include=lambda: self.include("distances")),
        }


def spoil(value):
    """As a program does that uses its lists and dicts again."""
    if isinstance(value, np.ndarray):
        value.fill(9)
    elif isinstance(value, dict | list):
        for each in list(value.values() if isinstance(value, dict) else value):
            spoil(each)
        value.clear()


def plain(value):
    if isinstance(value, np.ndarray):
        return value.tolist()
    if isinstance(value, dict):
        return {key: plain(each) for key, each in value.items()}
    return [plain(each) for each in value] if isinstance(value, list) else value


def run(client, seed, steps):
    operations = Operations(client, seed)
    results = [operations.step() for _ in range(steps)]
    everything = {"include": ["documents", "metadatas", "embeddings", "uris"]}
    for name in operations.collections:
        results += [operations.attempt(name, "renew", {}), operations.attempt(name, "get", copy.deepcopy(everything))]
    return results


class Simple(Operations):
    """Only the uses that need no filter and no index."""

    def step(self):
        method = self.chance.choices(["add", "delete", "get", "query", "count"], [8, 2, 3, 3, 1])[0]
        return self.attempt("first", method, getattr(self, method, dict)())

    def odd(self, usual, odd, share=0):
        return usual

    def metadata(self):
        return self.chance.choice([{"n": self.chance.randrange(3), "ok": True}, {"kind": self.text()}])

    def vectors(self, count, *more):
        return [vector(self.chance) for _ in range(count)]

    def include(self, *more):
        return self.chance.sample(["documents", "metadatas", "uris", *more], 2)

    def delete(self):
        return {"ids": self.collections["first"].get()["ids"][1:6:3]}

    def get(self):
        return self.some(0.7, ids=lambda: self.ids(9), include=self.include)

    def query(self):
        return {"query_texts": [self.text()], "n_results": 3, **self.some(0.5, include=self.include)}


def simple(client, seed):
    operations = Simple(client, seed)
    operations.collections["first"].add(ids=list("abcdefgh"), documents=list("abcdefgh"))
    return [operations.step() for _ in range(120)]
