"""Builds a stored program's `Memory` class, so that the commands `serve` and `upgrade` need no exported package."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.db import connection

from evolution.control import runs
from evolution.library import packages
from mstar_runtime.errors import ModelError, Unavailable
from mstar_runtime.serving import cli
from mstar_runtime.serving.memory import ServedMemory
from programs import catalogue
from teams.errors import Refused
from teams.models import Team


@contextmanager
def memory_class(team: Team, reference: str) -> Iterator[type[ServedMemory]]:
    kind = packages.memory_class(catalogue.stored_twin(runs.find_program(team, reference)), reference)
    connection.close()
    try:
        yield kind
    except cli.REFUSALS as error:
        raise Refused(str(error)) from None
    except ModelError as error:
        raise Unavailable(str(error)) from None
