"""Appending a served memory's store to a dataset."""

from benchmarks.data import datasets
from benchmarks.models import Drafting
from intake import loading
from intake.production import stores


def append(world, place, name="houses"):
    return loading.load(stores.at([str(place)]), loading.Target(world.team, name, append=True))


def texts(dataset):
    return [each.text for each in datasets.contents_of(dataset).episodes]


def waiting():
    return [draft["question"] for drafting in Drafting.objects.all() for draft in drafting.waiting.values()]
