"""Pieces of small, model-written logs."""

import json

from formats import read_files
from formats.base import Options
from formats.source import files_in


def user(text):
    return {"role": "user", "content": text}


def assistant(text):
    return {"role": "assistant", "content": text}


def encoded(files):
    return {name: each if isinstance(each, str | bytes) else json.dumps(each) for name, each in files.items()}


def read(files, **options):
    given = [(name, each if isinstance(each, bytes) else each.encode()) for name, each in encoded(files).items()]
    return read_files(files_in(given), Options(**{"users": "one"} | options))


def texts(contents):
    return [episode.text for episode in contents.episodes]


def notes(contents):
    return " ".join(contents.warnings)
