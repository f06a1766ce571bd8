"""Hybrid search

Keeps dated passages. Shortlists them by keywords, meaning and date, ranks the shortlist by named signals with fitted
weights, and shows the best in time order. It calls no chat model, and the order of the writes does not matter.
"""

import math
import re
from collections import Counter
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from heapq import nlargest
from itertools import groupby
from typing import Any, NamedTuple

INSTRUCTION_KNOWLEDGE_ITEM = "Sum up the text in one sentence."
INSTRUCTION_QUERY = "Repeat the question."
INSTRUCTION_RESPONSE = ""
ALWAYS_ON_KNOWLEDGE = ""
VERBATIM_QUERY = True

PASSAGE_CHARS = 450
SHORT_LINE = 40  # such as a field of a form, which means little apart from the lines before it
CONTEXT_CHARS = 2_200
POOL = 300  # passages that each search finds
SHORTLIST = 25  # of those, the ones that are ranked
MARGIN = 8.0  # a passage that scores this far below the best is left out
RELEVANT = 0.25  # nothing is shown unless a passage's cosine and half its share of the keywords add up to this
WEIGHTS = {
    "keywords with the two turns before": 0.66,
    "best keywords in the episode": 0.2,
    "like words": 0.45,
    "meaning": 0.56,
    "best meaning in the episode": 0.27,
    "follows a question": -0.43,
    "follows a like question": 0.48,
    "asks a question": -0.44,
    "by the speaker asked about": 1.2,
    "by the assistant, unasked": -0.83,
    "from the days asked about": 0.86,
    "from then or soon after": 1.19,
    "says when, if asked when": 0.92,
    "has a number, if asked how many": 0.69,
    "has names, if asked for one": 0.82,
    "tells of a change": 0.23,
    "rare words": 0.45,
    "opens its turn": 0.28,
    "opens its episode": 0.21,
}

SENTENCE = re.compile(r"(?s).{1,400}?(?:[.!?]\s|[。\uff01\uff1f\n])|.{1,400}\s|.{1,400}")
SPEAKER = re.compile(r"(\w[\w .'()-]{0,40}): ")
ROLE = re.compile(r"(user|assistant|system|tool|\S+ \(tool\)): ")
UNSPACED = re.compile("[\u0e00-\u0fff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]+")
COMMON = re.compile(
    "an?|the|of|to|in|on|at|for|and|or|is|are|was|were|be|been|do|does|did|has|have|had|what|when|where|which|who|how"
    "|why|i|me|my|we|our|you|your|he|his|she|her|it|its|they|their|that|this|with|about|as|by|from|can|would|s|t|m|ve"
)
COUNTS = ["a", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"]
MONTHS = [f"{date(2024, month, 1):%B}".lower() for month in range(1, 13)]
WEEKDAYS = [f"{date(2024, 1, number):%A}".lower() for number in range(1, 8)]
RELATIVE = re.compile(
    rf"(?ai)\b(?:(yesterday|last night|tomorrow)|({'|'.join(COUNTS)}|one|\d\d?) (day|week|month|year)s? ago"
    rf"|(?<!the )(last|next) (weekend|week|month|year|{'|'.join(WEEKDAYS)}))\b(?!['\u2019]s| of|[-/.]\w)"
)
NO_DATE = re.compile(  # the text up to such a phrase's first letter, if it is part of a title, code or a longer phrase
    r"(?:[a-z,] [A-Z]|\S.|(?i:-\w|\d|\b(?:my|your|his|her|its|our|their|this|very|half|over|than|least|or|to|ago"
    r"|(?:day|week)s? (?:before|after|from)|(?:twen|thir|for|fif|six|seven|eigh|nine)ty|hundred and)) .)\Z"
)
NAMED_DATE = re.compile(
    rf"(?ai)\b(?:(\d\d?)(?:st|nd|rd|th)? (?:of )?)?(?!^may|(?-i:may) [a-z])({'|'.join(MONTHS)})\b"
    r"(?: (\d\d?)(?:st|nd|rd|th)?\b)?,? ?([12]\d{3})?"
)
ISO_DATE = re.compile(r"(\d{4})-(0[1-9]|1[012])-(\d\d)")
ASKS_WHEN = re.compile(r"(?i)\b(when|how long|(what|which) (year|month|day|date))\b")
ASKS_NUMBER = re.compile(r"(?i)\b(how (many|much|long|old)|number)\b")
ASKS_NAME = re.compile(r"(?i)\b(where|who|which|names?)\b")
ASKS_ASSISTANT = re.compile(r"(?i)\b(did you|you (\w+ed|said|told|gave|wrote))\b")
TIME = re.compile(r"\b(yesterday|today|tomorrow|ago|last|next|recently|since|(week|weekend|month|year)s?)\b")
CHANGE = re.compile(r"\b(no longer|any ?more|instead|now|stopped|quit|gave up|switched|changed|moved|new)\b")
NUMBER = re.compile(rf"\d|\b({'|'.join(COUNTS[1:])}|twice)\b")
NAME = re.compile(r'[a-z] [A-Z"]')
NOISE = re.compile(r"(?i)\S+ \(tool\): |\w+: \[calls |([\w ]+: )?(hi|hey|hello|thanks|thank you|bye)\b\D{0,30}$")


@dataclass
class KnowledgeItem:
    summary: str = field(default="", metadata={"description": "What the text is about"})


@dataclass
class Query:
    text: str = field(metadata={"description": "What to search for"})


class Passage(NamedTuple):
    """Passages sort by time, then by episode ("9" before "10"), then by their place in it."""

    time: datetime  # datetime.min if the episode has none
    id_length: int
    episode: str
    place: int
    speaker: str
    text: str


def split(text: str) -> list[tuple[str, str]]:
    """Return each passage with its speaker. A line begins one, unless it is too short to stand alone."""
    passages: list[tuple[str, str]] = []
    speaker, after_long = "", False
    for line in filter(None, map(str.strip, text.splitlines())):
        label = (ROLE if ROLE.match(text) else SPEAKER).match(line)  # in a chat, "Step 1: " names no speaker
        speaker = label[1] if label else speaker
        alone = len(line) > SHORT_LINE or (label and after_long)
        for number, sentence in enumerate(SENTENCE.findall(f"{line}\n")):
            if not passages or (alone and number == 0) or len(passages[-1][1]) + len(sentence) > PASSAGE_CHARS:
                passages.append((speaker, ""))
            passages[-1] = (passages[-1][0], passages[-1][1] + sentence)
        after_long = len(line) > SHORT_LINE
    return [(speaker, text.strip()) for speaker, text in passages if text.strip()]


def words(text: str) -> list[str]:
    """Return the uncommon words. Scripts without spaces give pairs of characters."""
    paired = UNSPACED.sub(lambda run: " ".join(["", *(run[0][i : i + 2] for i in range(len(run[0]))), ""]), text)
    found = re.split(r"[\s!-/:-@\[-`{-~\u00a1\u00bf\u2010-\u201f]+", paired.casefold())
    return [word for word in found if word and not COMMON.fullmatch(word)]


def stem(word: str) -> str:
    return re.sub(r"(?<=...)(ing|ied|ies|ed|es|e|s|y)$", "", word)[:6] if word.isalpha() else word


def day(time: date) -> str:
    return f"{time.day} {time:%B %Y}"


def meant(phrase: re.Match[str], today: date) -> tuple[date, int, str]:
    """Return the first day, the number of days and the name of the period that a phrase like "last week" means."""
    word, count, unit = (phrase[1] or phrase[4] or "").lower(), (phrase[2] or "1").lower(), phrase[3] or phrase[5]
    steps = int(count) if count.isdigit() else COUNTS.index(count.replace("one", "a")) + 1
    steps, unit = steps if word in ("next", "tomorrow") else -steps, (unit or "day").lower()
    side = f"{'before' if steps < 0 else 'after'} {day(today)}"
    if unit == "year":
        return date(today.year + steps, 1, 1), 365, f"in {today.year + steps}"
    if unit == "month":
        year, month = divmod(12 * today.year + today.month - 1 + steps, 12)
        return date(year, month + 1, 1), 31, f"in {date(year, month + 1, 1):%B %Y}"
    if unit == "week":
        monday = today + timedelta(7 * steps - today.weekday())
        return monday, 7, f"the week {side}" if abs(steps) == 1 else f"{abs(steps)} weeks {side}"
    if unit == "day":
        return today + timedelta(steps), 1, f"on {day(today + timedelta(steps))}"
    weekday, days = (6, 2) if unit == "weekend" else (WEEKDAYS.index(unit), 1)
    away = steps * ((steps * (weekday - today.weekday())) % 7 or 7)
    return today + timedelta(away + 1 - days), days, f"the {phrase[5]} {side}"


def period(question: str, today: date) -> range:
    """Return the days that the question names, as ordinals."""
    question = ISO_DATE.sub(lambda iso: f"{iso[3]} {MONTHS[int(iso[2]) - 1]} {iso[1]}", question)
    if named := NAMED_DATE.search(question):
        month, number = MONTHS.index(named[2].lower()) + 1, int(named[1] or named[3] or 0)
        first = date(int(named[4] or today.year - (month > today.month)), month, 1).toordinal()
        return range(first + number - 1, first + number) if number else range(first, first + 31)
    if phrase := RELATIVE.search(question.replace("the day before yesterday", "two days ago")):
        start, days, _ = meant(phrase, today)
        return range(start.toordinal(), start.toordinal() + days)
    return range(0)


def is_dated(time: date) -> bool:
    return 100 < time.year < 9_900  # so that "99 years ago" is a date too


def dated(passage: Passage) -> str:
    """Return the passage's text, with the date that each phrase like "last week" means, and the phrase after it."""
    today = passage.time.date()

    def written(phrase: re.Match[str]) -> str:
        is_date = not NO_DATE.search(phrase.string[: phrase.start() + 1])
        return f"{meant(phrase, today)[2]} ({phrase[0]})" if is_date else phrase[0]

    return RELATIVE.sub(written, passage.text) if is_dated(today) else passage.text


def render(texts: dict[Passage, str]) -> str:
    """Put the texts in time order, under their dates."""
    days = groupby(sorted(texts), lambda passage: f"[{day(passage.time)}] " if is_dated(passage.time) else "")
    return "\n".join(heading + "\n".join(texts[passage] for passage in group) for heading, group in days)


class KnowledgeBase:
    def __init__(self, toolkit: Any) -> None:
        self.toolkit = toolkit
        self.episodes: dict[str, list[Passage]] = {}
        self.copies: dict[str, list[Passage]] = {}  # of each text, which is indexed only once
        self.stems: dict[str, dict[str, None]] = {}  # of each text; a checkpoint cannot hold sets
        self.texts_with: dict[str, dict[str, None]] = {}  # each stem
        self.speakers: Counter[str] = Counter()

    def write(self, item: KnowledgeItem, raw_text: str) -> None:
        episode = self.toolkit.episode
        time = (episode.time or datetime.min).replace(tzinfo=None)
        for place, (speaker, text) in enumerate(split(raw_text), len(self.episodes.get(episode.id, ()))):
            if text not in self.copies:
                self.toolkit.index.add({text: text})
                self.stems[text] = dict.fromkeys(map(stem, words(text)))
                for word in self.stems[text]:
                    self.texts_with.setdefault(word, {})[text] = None
            passage = Passage(time, len(episode.id), episode.id, place, speaker, text)
            self.episodes.setdefault(episode.id, []).append(passage)
            self.copies.setdefault(text, []).append(passage)
            self.speakers[speaker] += 1

    def delete(self, episode_id: str) -> None:
        for passage in self.episodes.pop(episode_id, ()):
            self.speakers -= Counter([passage.speaker])
            self.copies[passage.text].remove(passage)
            if not self.copies[passage.text]:
                del self.copies[passage.text]
                self.toolkit.index.delete([passage.text])
                for word in self.stems.pop(passage.text):
                    del self.texts_with[word][passage.text]
                    if not self.texts_with[word]:
                        del self.texts_with[word]

    def read(self, query: Query) -> str:
        if not self.episodes:
            return ""
        search = Search(self, query.text)
        if not any(search.relevance(passage) >= RELEVANT for passage in search.found):
            return ""
        scores = self.toolkit.rank([(passage.text, search.signals(passage)) for passage in search.found], WEIGHTS)
        ranked = sorted(zip(scores, search.found, strict=True), reverse=True)
        best = [passage for score, passage in ranked if score >= ranked[0][0] - MARGIN]
        answers = [self.beside(passage, 1) for passage in best[:3] if passage.text.endswith("?")]
        wanted = [passage for passage in [*best[:3], *answers, *best[3:]] if passage and not search.is_noise(passage)]
        return self.show(self.varied(wanted or best[:1]))

    def rarity(self, word: str) -> float:
        return math.log((len(self.copies) + 1) / (len(self.texts_with.get(word, ())) + 0.5))

    def beside(self, passage: Passage, step: int) -> Passage | None:
        episode, at = self.episodes[passage.episode], passage.place + step
        return episode[at] if 0 <= at < len(episode) else None

    def varied(self, ranked: list[Passage]) -> list[Passage]:
        """Put near copies last, but for the best and the newest, so that they do not crowd out the rest."""
        groups: dict[frozenset[str], list[Passage]] = {}
        for passage in ranked:
            own = frozenset(self.stems[passage.text])
            alike = (other for other in groups if 5 * len(own & other) > 2 * (len(own) + len(other)))  # four in five
            groups.setdefault(next(alike, own), []).append(passage)
            if len(groups) > SHORTLIST:
                break
        return list(dict.fromkeys([each for group in groups.values() for each in (group[0], max(group))] + ranked))

    def show(self, ranked: list[Passage]) -> str:
        """Fill the budget with whole passages. Only the best is ever cut."""
        room = min(CONTEXT_CHARS, self.toolkit.limits.read_chars)
        shown: dict[Passage, str] = {}
        left = room
        for passage in ranked:
            if shown and (len(passage.text) > left or any(passage.text == each.text for each in shown)):
                continue
            more = shown | {passage: dated(passage)}
            if (size := len(render(more))) <= room or not shown:
                shown, left = more, room - size
                self.toolkit.cite(passage.episode)
        return render(shown)[:room]


class Search:
    """One question's shortlist, and the signals of each passage on it."""

    def __init__(self, memory: KnowledgeBase, question: str) -> None:
        self.memory, toolkit = memory, memory.toolkit
        self.asks = {kind for kind in (ASKS_WHEN, ASKS_NUMBER, ASKS_NAME) if kind.search(question)}
        now = toolkit.now or max(passages[0].time for passages in memory.episodes.values())
        self.days = period(question, now.date()) if is_dated(now) else range(0)
        said = set(words(question))
        named = {name for name in memory.speakers if not name.islower() and not said.isdisjoint(words(name))}
        self.speakers = named or {"assistant" if ASKS_ASSISTANT.search(question) else "user"}
        names = {word for name in named if memory.speakers[name] > 2 for word in words(name)}
        topic = " ".join(word for word in question.split() if names.isdisjoint(words(word)))
        topic = topic if words(topic) else question  # a speaker's name would match all that they said
        terms = {word: memory.rarity(stem(word)) for word in words(topic)[:60]}

        self.asked = {stem(word): rarity for word, rarity in terms.items()}
        self.keywords: dict[str, float] = {}
        for word, rarity in self.asked.items():
            for text in memory.texts_with.get(word, ()):
                self.keywords[text] = self.keywords.get(text, 0) + rarity / (0.75 + len(memory.stems[text]) / 60)
        self.meaning: dict[str, float] = toolkit.index.similar(topic, POOL)
        self.found = self.shortlist()

        texts = [passage.text for passage in self.found]
        previous = filter(None, (memory.beside(passage, -1) for passage in self.found))
        self.meaning = toolkit.index.similar(topic, keys=texts + [passage.text for passage in previous])
        rows = zip(texts, toolkit.match(terms, texts), strict=True)
        self.likeness = {text: sum(map(math.prod, zip(row, terms.values(), strict=True))) for text, row in rows}
        self.in_episode: dict[str, list[str]] = {}
        for passage in self.found:
            self.in_episode.setdefault(passage.episode, []).append(passage.text)

    def shortlist(self) -> list[Passage]:
        """Return the best of each search, with their neighbours, and the best from the speaker and the days named."""
        memory, found = self.memory, set[Passage | None]()
        for scores in (self.keywords, self.meaning):
            pool = nlargest(POOL, ((score, max(memory.copies[text])) for text, score in scores.items()))
            best = memory.varied([passage for _, passage in pool])
            found.update(best[:SHORTLIST], nlargest(5, best))
            found.update([passage for passage in best if passage.speaker in self.speakers][:SHORTLIST])
            found.update(memory.beside(passage, step) for passage in best[:10] for step in (-1, 1, 2))
        if self.days:
            then = [passage for each in memory.episodes.values() if self.timely(each[0]) > 0.3 for passage in each]
            found.update(nlargest(SHORTLIST, then, key=lambda each: (self.meaning.get(each.text, 0), each)))
        return sorted(filter(None, found))

    def timely(self, passage: Passage) -> float:
        """Return 1 within the days named, and less soon after, when people tell of them."""
        said = passage.time.toordinal()
        return 1 / (1 + max(0, said - self.days[-1]) / 3) if self.days and said >= self.days[0] else 0

    def share(self, *passages: Passage | None) -> float:
        """Return the share of the question's keywords that the passages have between them. Rare ones count more."""
        held = {word for each in passages if each for word in self.asked.keys() & self.memory.stems[each.text]}
        return math.fsum(self.asked[word] for word in held) / (sum(self.asked.values()) or 1)

    def relevance(self, passage: Passage) -> float:
        return self.meaning.get(passage.text, 0) + self.share(passage) / 2 + (passage.time.toordinal() in self.days)

    def is_noise(self, passage: Passage) -> bool:
        """Tell boilerplate, greetings and tool traffic that the question is not about."""
        routine = len(self.memory.copies[passage.text]) > 2 or NOISE.match(passage.text) or "(tool)" in passage.speaker
        return bool(routine) and self.relevance(passage) < 1.5 * RELEVANT

    def signals(self, passage: Passage) -> dict[str, float]:
        text, stems, episode = passage.text, self.memory.stems[passage.text], self.in_episode[passage.episode]
        earlier, previous = self.memory.beside(passage, -2), self.memory.beside(passage, -1)
        question = previous.text if previous and "?" in previous.text else ""
        return {
            "keywords with the two turns before": self.share(earlier, previous, passage),
            "best keywords in the episode": max(self.keywords.get(each, 0) for each in episode),
            "like words": self.likeness[text],
            "meaning": self.meaning[text],
            "best meaning in the episode": max(self.meaning[each] for each in episode),
            "follows a question": bool(question),
            "follows a like question": self.meaning.get(question, 0),
            "asks a question": text.endswith("?"),
            "by the speaker asked about": passage.speaker in self.speakers,
            "by the assistant, unasked": passage.speaker == "assistant" and "assistant" not in self.speakers,
            "from the days asked about": passage.time.toordinal() in self.days,
            "from then or soon after": self.timely(passage),
            "says when, if asked when": ASKS_WHEN in self.asks and bool(TIME.search(text.lower())),
            "has a number, if asked how many": ASKS_NUMBER in self.asks and bool(NUMBER.search(text.lower())),
            "has names, if asked for one": ASKS_NAME in self.asks and math.log1p(len(NAME.findall(text))),
            "tells of a change": bool(CHANGE.search(text.lower())),
            "rare words": math.fsum(map(self.memory.rarity, stems)) / (len(stems) or 1),
            "opens its turn": text.startswith(f"{passage.speaker}: "),
            "opens its episode": passage.place == 0,
        }
