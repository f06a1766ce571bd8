"""Drafts of cases, by a model or from reported failures. Only those that are accepted enter the dataset."""

from benchmarks.data.drafting.asking import ask_for_answers
from benchmarks.data.drafting.reviewing import accept, discard, edit, lock, reject, unusable, waiting
from benchmarks.data.drafting.running import BATCH, like, perform, price, resume, start

__all__ = [
    "BATCH",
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
