"""Drafts of cases, by a model or from reported failures. Only those that are accepted enter the dataset."""

from benchmarks.data.drafting.asking import ask_for_answers
from benchmarks.data.drafting.reviewing import accept, discard, edit, lock, reject, unusable, waiting
from benchmarks.data.drafting.running import BATCH, like, perform, price, resume, start
from benchmarks.data.drafting.writing import EPISODE_CHARS

__all__ = [
    "BATCH",
    "EPISODE_CHARS",
    "accept",
    "ask_for_answers",
    "discard",
    "edit",
    "like",
    "lock",
    "perform",
    "price",
    "reject",
    "resume",
    "start",
    "unusable",
    "waiting",
]
