"""Opens a deployment's store: as a memory of one version, or as a journal with no program.

A recall's record (`StoredRecall.body`) holds its question, `text`, `sources`, `version`, `milliseconds`, `degraded`
and `feedback`, which may hold `helpful`, `answer`, `given` and `comment`. An older record lacks `text`, `version` and
`milliseconds`, and a change to an episode takes `text` out of its scope's records.
"""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from django.conf import settings

from deployments.models import Deployment
from deployments.tallies import CallCounter, save_call
from deployments.team_models import team_choice
from evolution.library import published
from mstar_runtime.chat import BUILTIN_INT8
from mstar_runtime.serving.cli import CLOSE_SECONDS
from mstar_runtime.serving.failures import JournalError
from mstar_runtime.serving.journal import Journal
from mstar_runtime.serving.memory import ServedMemory
from mstar_runtime.serving.scored import ScoredWith
from programs.models import Version
from providers import keys
from providers.billing.ledger import Charge
from teams.errors import Refused


def location(deployment: Deployment) -> str | Path:
    """Return the place of a store that is to be opened. Refuse a missing file, lest a second store be started."""
    store = place(deployment)
    if deployment.pk and isinstance(store, Path) and not store.exists():
        raise JournalError(
            f"The store of {deployment} is not on this machine. Share the folder `deployments` of MSTAR_HOME, "
            "or deploy on a PostgreSQL store."
        )
    return store


def place(deployment: Deployment) -> str | Path:
    """Return the store's path or address. An address may hold a password, so never show it."""
    if deployment.encrypted_store:
        return keys.decrypt(deployment.encrypted_store, f"The store of {deployment}")
    folder: Path = settings.MSTAR_HOME / "deployments"
    folder.mkdir(mode=0o700, exist_ok=True)
    return folder / f"{deployment.key}.sqlite3"


def memory_class(
    deployment: Deployment, version: Version, charge: Charge | None = None, count_call: CallCounter = save_call
) -> type[ServedMemory]:
    """Return a version's memory, as `upgrade.estimate` and `upgrade.upgrade` take it, with no arguments for models.

    Its calls go through the team's connections, ledger and caps, to `charge` or else the deployment's account. Their
    replies stay in the store. Raise Refused if the team lacks a model or a source that the version needs.
    """
    scored = published.of_version(version).models or ScoredWith(embedder=BUILTIN_INT8)
    charge = charge or Charge(deployment.account, program_id=version.program_id)
    choice = replace(team_choice(version, scored, charge), count_call=count_call)
    members = {"source": version.program.source, "scored": scored, "choose": staticmethod(lambda: choice)}
    return type("Memory", (ServedMemory,), members | {"version": str(version)})


def options(deployment: Deployment) -> dict[str, Any]:
    return {"mask": deployment.mask, "keep_recalls_days": deployment.keep_recalls_days}


def open_memory(deployment: Deployment, version: Version, charge: Charge | None = None) -> ServedMemory:
    """Open a version on the deployment's store. The caller closes it."""
    kind = memory_class(deployment, version, charge)
    return kind(location(deployment), **options(deployment))


@contextmanager
def opened(
    deployment: Deployment, version: Version | None = None, charge: Charge | None = None
) -> Iterator[ServedMemory]:
    """Lend the memory of a version, or else of the live one, beside any processes that serve the store.

    At a cap `recall` degrades, and `read` raises CapReached. A `recall` is recorded in the store, but in no tally.
    Use it outside any transaction.
    """
    if not (version := version or deployment.live):
        raise Refused(f"{deployment} has no live version yet. Wait for its first build.")
    memory = open_memory(deployment, version, charge)
    try:
        yield memory
    finally:
        memory.close(CLOSE_SECONDS)


@contextmanager
def journal(deployment: Deployment) -> Iterator[Journal]:
    """Lend the store's journal, which starts no program and calls no model."""
    with closing(Journal(location(deployment))) as opened_journal:
        yield opened_journal
