"""Drafts of cases, by a model or from reported failures. Only those that are accepted enter the dataset."""

from intake.drafting.asking import ask_for_answers
from intake.drafting.reviewing import accept, discard, edit, lock, reject, unusable, waiting
from intake.drafting.running import BATCH, like, perform, price, resume, start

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
