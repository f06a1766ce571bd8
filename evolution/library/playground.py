"""Tries programs on pasted episodes, through the same runtime as an evaluation."""

import re
from collections.abc import Sequence
from datetime import datetime

from django.db import transaction

from benchmarks.evaluation.inspections import ask
from evolution.models import Play
from mstar_runtime.chat import BUILTIN_INT8
from mstar_runtime.contract import Episode
from mstar_runtime.errors import ProgramError
from mstar_runtime.memory import Memory
from programs.models import Program
from programs.needs import unmet_need
from providers.billing.ledger import Charge, open_account
from providers.choices import Cast, builtin_embedder
from providers.doors import open_models
from teams.errors import Refused
from workers import jobs
from workers.lease import Lease

MAX_EPISODES = 200
MAX_CALLS = 2_000


def episodes_in(text: str) -> list[Episode]:
    """Split pasted text into episodes at its empty lines. Each may start with its date.

    They are ordered as a served memory orders them: by date, and an undated one after all that came before it.
    """
    blocks = [block.strip() for block in re.split(r"\n\s*\n", text.replace("\r\n", "\n")) if block.strip()]
    if len(blocks) > MAX_EPISODES:
        raise Refused(
            f"The playground takes {MAX_EPISODES} episodes, and this is {len(blocks)}. Load more as a dataset."
        )
    episodes = [_episode(str(number), block) for number, block in enumerate(blocks, 1)]
    latest, places = datetime.min, {}
    for episode in episodes:
        places[episode.id] = episode.time or latest
        latest = max(latest, places[episode.id])
    return sorted(episodes, key=lambda episode: places[episode.id])


@transaction.atomic
def start(programs: Sequence[Program], cast: Cast, text: str, question: str) -> list[Play]:
    episodes_in(text)
    plays = []
    for program in programs:
        if need := unmet_need(program.source, builtin_reader=cast.agent.builtin):
            raise Refused(f"{program}: {need}")
        account = open_account(program.team, "Playground", urgent=True, max_calls=MAX_CALLS)
        embedder = cast.embedder or builtin_embedder(cast.agent.team, BUILTIN_INT8)
        about = {"agent": cast.agent, "embedder": embedder, "text": text, "question": question}
        plays.append(Play.objects.create(team=program.team, program=program, account=account, **about))
        jobs.request(account.lane, perform, plays[-1].pk)
    return plays


def perform(play_id: int, lease: Lease) -> None:
    play = Play.objects.filter(pk=play_id, result__isnull=True).first()
    if play is None:
        return
    try:
        with (
            open_models(play.agent, play.embedder, Charge(play.account, lease, play.program_id)) as (models, _),
            Memory(play.program.source, models) as memory,
        ):
            problems = [each.outcome.error or each.outcome.fault for each in memory.write(episodes_in(play.text))]
            result = ask(memory, play.question) | {"write_error": next(filter(None, problems), "")}
    except ProgramError as error:
        result = {"error": str(error)}
    with lease.saving():
        Play.objects.filter(pk=play_id).update(result=result)


def _episode(key: str, block: str) -> Episode:
    found = re.match(r"(\d{4}-\d\d-\d\d):?\s+", block)
    try:
        return Episode(key, block[found.end() :], datetime.fromisoformat(found[1])) if found else Episode(key, block)
    except ValueError:
        raise Refused(f"Episode {key} starts with {block[:10]}, which is not a date.") from None
