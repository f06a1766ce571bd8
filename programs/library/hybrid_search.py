"""Hybrid search

Keeps dated passages. Finds them by keywords and by meaning together, lets a passage share in its neighbours' scores,
reranks the best, and shows whole passages within its budget. It calls no chat model.
"""

import re
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any

INSTRUCTION_KNOWLEDGE_ITEM = "Sum up the text in one sentence."
INSTRUCTION_QUERY = "Repeat the question."
INSTRUCTION_RESPONSE = ""
ALWAYS_ON_KNOWLEDGE = ""
VERBATIM_QUERY = True

PASSAGE_CHARS = 450
SHORT_LINE = 40  # such as a field of a form, which means little apart from the lines before it
CONTEXT_CHARS = 2_200
TOP_K = 5
RERANKED = 12  # the candidates that the reranker reads
MEANING = 0.6  # the weights of the signals, beside the keywords' 1
NEIGHBOURS = 0.4
SPEAKER = 3.0
DATE = 2.0
RERANKER = 2.0
TUNE = {
    "MEANING": [0.2, 2.0],
    "NEIGHBOURS": [0.0, 0.7],
    "SPEAKER": [0.0, 6.0],
    "DATE": [0.0, 4.0],
    "RERANKER": [0.0, 6.0],
}

SEARCHED = 100  # by each index
SENTENCE = re.compile(r"(?s).{1,400}?(?:[.!?]\s|[。\uff01\uff1f\n])|.{1,400}\s|.{1,400}")
UNSPACED = re.compile("[\u0e00-\u0fff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]+")
COMMON = {*"a an the of to in on at for and or is are was were do does did has have what when where who how".split()}
DAYS_AWAY = {"yesterday": -1, "last night": -1, "today": 0, "tonight": 0, "tomorrow": 1}


@dataclass
class KnowledgeItem:
    summary: str = field(default="", metadata={"description": "What the text is about"})


@dataclass
class Query:
    text: str = field(metadata={"description": "What to search for"})


@dataclass
class Passage:
    episode: str
    time: datetime | None
    speaker: str
    text: str


def split(text: str) -> list[tuple[str, str]]:
    """Each passage with its speaker. A short text is one. In a long one, each line that can stand alone begins one."""
    passages: list[tuple[str, str]] = []
    speaker = ""
    for line in filter(None, map(str.strip, text.splitlines())):
        label = re.match(r"(\w[\w .'-]{0,30}): ", line)
        speaker = label[1] if label else speaker
        alone = len(text) > PASSAGE_CHARS and len(line) > SHORT_LINE
        for number, sentence in enumerate(SENTENCE.findall(f"{line}\n")):
            if not passages or (alone and number == 0) or len(passages[-1][1]) + len(sentence) > PASSAGE_CHARS:
                passages.append((speaker, ""))
            passages[-1] = (passages[-1][0], passages[-1][1] + sentence)
    return [(speaker, text.strip()) for speaker, text in passages if text.strip()]


def words(text: str) -> list[str]:
    """Scripts without spaces are searched by pairs of characters."""
    paired = UNSPACED.sub(lambda run: " ".join(["", *(run[0][i : i + 2] for i in range(len(run[0]))), ""]), text)
    return [
        word for word in re.split(r"[\s!-/:-@\[-`{-~\u2010-\u201f]+", paired.casefold()) if word and word not in COMMON
    ]


def day(time: datetime) -> str:
    return f"{time.day} {time:%B %Y}"


def dated(passage: Passage) -> str:
    """With its date, and with the date that a word such as "yesterday" means."""
    time = passage.time
    if time is None:
        return passage.text
    relative = rf"(?ai)\b({'|'.join(DAYS_AWAY)})\b"
    text = re.sub(relative, lambda m: f"{m[0]} ({day(time + timedelta(DAYS_AWAY[m[0].lower()]))})", passage.text)
    return f"[{day(time)}] {text}"


def standardised(scores: dict[int, float]) -> dict[int, float]:
    """From 0 for the worst, in standard deviations, so that different signals can be added."""
    mean, worst = sum(scores.values()) / max(len(scores), 1), min(scores.values(), default=0.0)
    spread = (sum((score - mean) ** 2 for score in scores.values()) / max(len(scores), 1)) ** 0.5
    return {key: (score - worst) / spread if spread else 1.0 for key, score in scores.items()}


class KnowledgeBase:
    def __init__(self, toolkit: Any) -> None:
        self.toolkit = toolkit
        self.passages: dict[int, Passage] = {}
        self.next_key = 0
        self.vectors = toolkit.chroma.get_or_create_collection("passages")
        toolkit.db.execute(
            "CREATE VIRTUAL TABLE keywords USING fts5(words, tokenize = \"porter unicode61 categories 'L* N* M*'\")"
        )

    def write(self, item: KnowledgeItem, raw_text: str) -> None:
        episode = self.toolkit.episode
        new = {key: Passage(episode.id, episode.time, *each) for key, each in enumerate(split(raw_text), self.next_key)}
        self.passages |= new
        self.next_key += len(new)
        if texts := {key: passage.text for key, passage in new.items()}:
            self.vectors.add(ids=[str(key) for key in texts], documents=list(texts.values()))
            rows = [(key, " ".join(words(text))) for key, text in texts.items()]
            self.toolkit.db.executemany("INSERT INTO keywords (rowid, words) VALUES (?, ?)", rows)

    def delete(self, episode_id: str) -> None:
        if keys := [key for key, passage in self.passages.items() if passage.episode == episode_id]:
            self.vectors.delete(ids=[str(key) for key in keys])
            self.toolkit.db.executemany("DELETE FROM keywords WHERE rowid = ?", [(key,) for key in keys])
            for key in keys:
                del self.passages[key]

    def read(self, query: Query) -> str:
        if not self.passages:
            return ""
        return self.show(query.text, self.reranked(query.text, self.search(query.text)))

    def search(self, question: str) -> dict[int, float]:
        own = self.by_keywords(question)
        for key, score in self.by_meaning(question).items():
            own[key] = own.get(key, 0.0) + MEANING * score
        scores = dict(own)
        for key, score in own.items():
            for near in (key - 1, key + 1):
                if near in self.passages and self.passages[near].episode == self.passages[key].episode:
                    scores[near] = scores.get(near, 0.0) + NEIGHBOURS * score
        asked = set(words(question.removeprefix("May ")))
        return {key: score + self.bonus(self.passages[key], asked) for key, score in scores.items()}

    def by_keywords(self, question: str) -> dict[int, float]:
        wanted = " OR ".join(f'"{word}"' for word in dict.fromkeys(words(question)[:200]))
        sql = "SELECT rowid, -rank FROM keywords WHERE keywords MATCH ? ORDER BY rank, rowid DESC LIMIT ?"
        return standardised(dict(self.toolkit.db.execute(sql, (wanted, SEARCHED)))) if wanted else {}

    def by_meaning(self, question: str) -> dict[int, float]:
        count = min(SEARCHED, len(self.passages))
        found = self.vectors.query(query_texts=[question], n_results=count, include=["distances"])
        return standardised({int(key): -far for key, far in zip(found["ids"][0], found["distances"][0], strict=True)})

    def bonus(self, passage: Passage, asked: set[str]) -> float:
        """For the speaker and the date that the question names."""
        time, bonus = passage.time, SPEAKER * (not asked.isdisjoint(words(passage.speaker)))
        if time and f"{time:%B}".casefold() in asked:
            bonus += DATE * (1 + (str(time.year) in asked) + (str(time.day) in asked))
        return bonus

    def reranked(self, question: str, scores: dict[int, float]) -> list[int]:
        """The best first. Of equals, the newest."""
        best = sorted(scores, key=lambda key: (-scores[key], -key))[:RERANKED]
        relevance = self.toolkit.rerank(question, [self.passages[key].text for key in best])
        first, second = (
            standardised({key: scores[key] for key in best}),
            standardised(dict(zip(best, relevance, strict=True))),
        )
        return sorted(best, key=lambda key: -(first[key] + RERANKER * second[key]))

    def show(self, question: str, ranked: list[int]) -> str:
        """The best comes last, nearest to the question."""
        shown: list[str] = []
        room = min(CONTEXT_CHARS, self.toolkit.limits.read_chars)
        for key in ranked:
            text = dated(self.passages[key])[:room]
            if len(shown) < TOP_K and len("\n".join([*shown, text])) <= room:
                shown.append(text)
                self.toolkit.cite(self.passages[key].episode)
        return "\n".join(reversed(shown))
