"""Where a store, its datasets and a canary's votes meet."""

import psycopg
import pytest

from benchmarks.models import Episode
from deployments import deploying, filling, forgetting, recalls, stores, tracing
from deployments.models import Deployment
from intake import forgetting as from_datasets
from mstar_runtime.serving.failures import JournalError
from mstar_runtime.serving.journal import Journal
from teams.errors import Refused
from tests.deployments.deployed import deployed
from tests.deployments.test_flow import linked, numbers, wait
from tests.deployments.traffic import in_files, publish
from tests.scripted.models import LEAN, rows


def said(world, name, *texts):
    return world.dataset([*({"scope": "dana", "text": text} for text in texts), *rows(1, 1)], name)


def in_datasets():
    return set(Episode.objects.filter(scope__name="dana").values_list("text", flat=True))


def fill(deployment, dataset):
    with stores.journal(deployment) as journal:
        filling.fill(journal, dataset, deployment.mask, lambda _: None)
        return {each.body["text"]: each for each in journal.episodes("dana", 9)}


def test_episodes_that_share_only_a_number_are_filled_and_forgotten_apart(world):
    january, february = said(world, "january", "Quince."), said(world, "february", "Medlar.")
    assert Episode.objects.filter(scope__name="dana", key="#1").count() == 2
    deployment = deployed(publish(world), dataset=january)
    fill(deployment, january)
    held = fill(deployment, february)
    assert held.keys() == {"Quince.", "Medlar."}
    tracing.forget(deployment, world.owner, held["Quince."])
    world.drain()
    assert in_datasets() == {"Medlar."}


def test_an_episode_that_is_forgotten_by_its_number_leaves_the_store_and_counts_once(world):
    deployment = deployed(publish(world))
    fill(deployment, said(world, "logs", "Quince.", "Medlar."))
    done = forgetting.forget(world.team, None, "dana", "#1", confirmed=True)
    assert done.report(True)["forgotten"]["episodes"] == 1
    assert (in_files(deployment, "Quince"), in_files(deployment, "Medlar")) == (False, True)


def test_an_agents_own_id_that_looks_like_a_number_is_not_filled_twice_and_is_forgotten(world):
    deployment = deployed(publish(world))
    with stores.opened(deployment) as memory:
        memory.write("Quince.", "dana", id="#1")
    assert fill(deployment, said(world, "logs", "Quince."))["Quince."].episode == "#1"
    forgetting.forget(world.team, None, "dana", "#1", confirmed=True)
    assert not in_files(deployment, "Quince")


def test_a_rollback_drops_a_fill_that_has_not_begun(world):
    first, second = publish(world), publish(world, LEAN + "OTHER = 1")
    deployment = deployed(second, previous=first)
    deploying.deploy(deploying.Plan(second, None, fill=said(world, "logs", "Quince.")))
    deploying.roll_back(deployment, None)
    world.drain()
    assert not in_files(deployment, "Quince")


def test_masking_and_retention_can_be_set_and_outlast_the_next_deploy(world):
    version = publish(world)
    for wrong in ({"mask": "all"}, {"keep_recalls_days": -1}):
        with pytest.raises(Refused):
            deploying.deploy(deploying.Plan(version, None, **wrong))
    deploying.deploy(deploying.Plan(version, None, mask="personal", keep_recalls_days=0))
    deploying.deploy(deploying.Plan(version, None))
    world.drain()
    with stores.opened(deployment := Deployment.objects.get()) as memory:
        memory.write("Write to dana@example.org about the quince.", "dana")
        memory.recall("Any medlar?", "dana")
    assert [in_files(deployment, text) for text in ("quince", "dana@example.org", "medlar")] == [True, False, False]


def test_a_fill_under_way_does_not_outrun_a_forgetting(world, monkeypatch):
    dataset, forget = said(world, "logs", "Quince."), from_datasets.forget
    deployment = deployed(publish(world), fill=dataset)

    def after_a_fill(*arguments, **options):
        fill(deployment, dataset)
        return forget(*arguments, **options)

    monkeypatch.setattr(from_datasets, "forget", after_a_fill)
    forgetting.forget(world.team, None, "dana", confirmed=True)
    assert not in_files(deployment, "Quince")


@pytest.mark.parametrize("then", ["an hour passes", "it is unlinked", "it ends"])
def test_what_the_agent_forgets_leaves_the_dataset_though_no_flow_is_due(world, then):
    deployment, _ = linked(world, hours=0)
    assert in_datasets()
    with stores.opened(deployment) as memory:
        memory.forget("dana")
    if then == "it ends":
        deploying.end(deployment, world.owner)
    else:
        if then == "it is unlinked":
            Deployment.objects.update(dataset=None)
        wait(world, 1)
    assert (in_datasets(), numbers()) == (set(), [1])


def test_making_a_case_neither_casts_a_vote_nor_moves_one(world):
    deployment, rated = linked(world)
    with stores.opened(deployment) as memory:
        unrated = memory.recall("And my street?", "dana").id
        memory.feedback(corrected := memory.recall("And my town?", "dana").id, "Leeds")

    def read(key):
        with stores.journal(deployment) as journal:
            return recalls.one(journal, key)

    first = read(rated).feedback["time"]
    for key in (rated, unrated, corrected):
        tracing.make_case(deployment, world.owner, read(key), "Quince Lane")
    assert [read(key).helped for key in (rated, unrated, corrected)] == [False, None, False]
    assert read(rated).feedback["time"] == first
    world.drain()
    assert tracing.case_of(deployment, read(unrated)).answer == "Quince Lane"


@pytest.mark.parametrize(
    "words",
    [
        'connection failed: connection to server at "vault" (10.1.2.3), port 6543 failed: FATAL:  password '
        'authentication failed for user "keeper"',
        "failed to resolve host 'vault': Name or service not known",
    ],
)
def test_a_store_that_cannot_be_reached_does_not_give_its_address(monkeypatch, words):
    def refuse(**_):
        raise psycopg.OperationalError(words)

    monkeypatch.setattr(psycopg, "connect", refuse)
    with pytest.raises(JournalError, match=r"authentication failed|resolve host") as caught:
        Journal("postgresql://keeper@vault:6543/memories")
    assert not any(part in str(caught.value) for part in ("vault", "10.1", "6543", "keeper"))


def test_a_machine_that_lacks_the_store_starts_no_second_one(world):
    deployment = deployed(publish(world))
    stores.place(deployment).unlink()
    with pytest.raises(JournalError, match="not on this machine"), stores.journal(deployment):
        pass
    assert not stores.place(deployment).exists()
    deploying.end(deployment, world.owner)
    assert not Deployment.objects.exists()
