from datetime import timedelta
from types import SimpleNamespace

import pytest
from django.utils import timezone

from benchmarks.models import Dataset, Drafting, Episode
from deployments import deploying, filling, flow, recalls, stores, tracing
from deployments.forgetting import forget
from deployments.models import Deployment
from evolution.models import Run
from formats.base import Options
from formats.source import files_in
from intake import loading, versions
from providers import keys
from providers.models import Call
from teams.models import AuditEntry
from tests.deployments.traffic import QUESTION, in_files, publish, run, serving
from tests.installation import ROOT
from tests.runtime.serving.stores import everything_in, store  # noqa: F401
from tests.scripted.models import LEAN, rows
from tests.world import contents_of
from workers.models import Job

OLD, NEW = "I live in Medlar Road.", "I live in Quince Lane."


def linked(world, hours=24):
    deployment, recall = serving(world)
    form = {"dataset": "support-production", "hours": hours}
    assert world.client().post(f"/deployments/{deployment.pk}/feedback/", form).status_code == 302
    world.drain()
    return Deployment.objects.get(), recall


def wait(world, hours):
    """Let so many hours pass, and the worker come round."""
    for each in Deployment.objects.exclude(flowed_at=None):
        Deployment.objects.filter(pk=each.pk).update(flowed_at=each.flowed_at - timedelta(hours=hours))
    assert Job.objects.filter(handler="flow-feedback").update(not_before=timezone.now())
    world.drain()


def write(deployment, text):
    with stores.opened(deployment) as memory:
        memory.write(text, "eli")


def numbers():
    return list(Dataset.objects.order_by("version").values_list("version", flat=True))


def test_it_flows_when_due_and_spends_and_starts_nothing(world):
    deployment, _ = linked(world)
    write(deployment, "I took up rowing.")
    wait(world, 5)
    assert numbers() == [1]
    wait(world, 19)
    assert Dataset.objects.get(version=2).episode_count == 3
    assert AuditEntry.objects.latest("pk").actor == "the schedule"
    assert not any([world.server.calls, Call.objects.exists(), Run.objects.exists()])
    assert Deployment.objects.get().live == deployment.live


def test_with_nothing_new_it_leaves_no_version_and_no_audit_entry(world):
    linked(world)
    entries = AuditEntry.objects.count()
    wait(world, 24)
    assert timezone.now() - Deployment.objects.get().flowed_at < timedelta(hours=1)
    assert (numbers(), AuditEntry.objects.count()) == ([1], entries)


def test_only_when_asked_waits_for_a_person_but_still_deletes_what_has_expired(world):
    deployment, _ = linked(world, hours=0)
    write(deployment, "I took up rowing.")
    run(deployment, "UPDATE recalls SET expires = 1")
    wait(world, 1_000)
    assert numbers() == [1]
    assert not run(deployment, "SELECT * FROM recalls")
    world.client().post(f"/deployments/{deployment.pk}/feedback/", {"now": ""})
    world.drain()
    assert numbers() == [1, 2]


def test_versions_do_not_pile_up_but_one_that_was_scored_on_stays(world):
    world.dataset(rows(1, 2))
    deployment, _ = serving(world)
    flow.link(deployment, world.owner, "houses", 24)
    world.drain()
    world.evaluate(dataset=Dataset.objects.get(version=2))
    for day in range(5):
        write(deployment, f"News of day {day}.")
        wait(world, 24)
    assert numbers() == [1, 2, 6, 7]
    assert Episode.objects.filter(scope__datasets__version=7, text__startswith="News").count() == 5


@pytest.mark.parametrize("about", [{}, {"id": "a", "time": "2024-05-01T09:00:00+02:00", "metadata": {"k": 1}}])
def test_deploying_starts_the_flow_and_what_filled_the_store_does_not_come_back(world, about):
    dataset = world.dataset([{"scope": "dana", "text": "One."} | about, {"scope": "dana", "text": "Two."}, *rows(1, 2)])
    deployment, _ = deploying.deploy(deploying.Plan(publish(world), world.owner, fill=dataset))
    world.drain()
    wait(world, 24)
    assert numbers() == [1]
    deployment.refresh_from_db()
    write(deployment, "I took up rowing.")
    wait(world, 24)
    assert Dataset.objects.get(version=2).episode_count == dataset.episode_count + 1


def address(key, text=OLD):
    case = {"scope": "dana", "question": "Where do I live?", "answer": "Quince Lane", "evidence": [key]}
    return [{"scope": "dana", "id": key, "text": text}, case]


def filled(world, dataset, name="support"):
    """The deployment, and the id that the one episode has there."""
    deployment, _ = deploying.deploy(deploying.Plan(publish(world, name=name), world.owner, fill=dataset))
    world.drain()
    deployment.refresh_from_db()
    [(served,)] = run(deployment, "SELECT episode FROM events WHERE kind = 'write'")
    return deployment, served


def update(world, deployment, served, **changes):
    with stores.opened(deployment) as memory:
        memory.update(served, scope="dana", **changes)
    wait(world, 24)


def append(world, records):
    return loading.load(contents_of(records), loading.Target(world.team, "houses", append=True)).dataset


def texts(dataset):
    return sorted(Episode.objects.filter(scope__datasets=dataset.versions.last()).values_list("text", flat=True))


@pytest.mark.parametrize("key", ["a", "#1"])
def test_a_new_time_and_then_a_new_text_leave_one_episode_which_its_first_id_forgets(world, key):
    dataset = world.dataset(address(key))
    deployment, served = filled(world, dataset)
    update(world, deployment, served, time="2024-02-02")
    assert Episode.objects.get(scope__datasets=dataset.versions.last()).time.month == 2
    update(world, deployment, served, text=NEW)
    assert texts(dataset) == [NEW]
    forget(world.team, world.owner, "dana", key, confirmed=True)
    assert not Episode.objects.exists()
    assert not in_files(deployment, "Quince")


def test_a_correction_replaces_though_the_first_flow_ran_before_the_fill(world):
    dataset = world.dataset(address("a"))
    deployment, _ = deploying.deploy(deploying.Plan(publish(world), world.owner, fill=dataset))
    world.runner.perform(Job.objects.get(handler="flow-feedback").pk)
    world.drain()
    update(world, Deployment.objects.get(pk=deployment.pk), "a", text=NEW)
    assert texts(dataset) == [NEW]


def test_a_correction_deletes_no_line_that_the_store_never_had(world):
    dataset = world.dataset(address("a"))
    append(world, address("a", f"{OLD}\nMy dog is Rex."))
    update(world, *filled(world, dataset), text=NEW)
    assert texts(dataset) == [f"{OLD}\nMy dog is Rex.", NEW]


def test_a_new_store_gets_the_correction_though_the_old_file_was_loaded_in_its_place(world):
    dataset = world.dataset(address("#1"))
    update(world, *filled(world, dataset), text=NEW)
    world.dataset(address("#1"))
    wait(world, 24)
    assert texts(dataset) == [OLD, NEW]
    second, served = filled(world, dataset.versions.last(), "second")
    with stores.opened(second) as memory:
        assert memory.episode(served, "dana").text == NEW


@pytest.mark.parametrize("key", ["a", "#1"])
def test_neither_the_old_file_nor_another_store_brings_back_a_corrected_text(world, key):
    dataset = world.dataset(address(key))
    first, _ = filled(world, dataset), filled(world, dataset, "second")
    update(world, *first, text=NEW)
    wait(world, 24)
    assert texts(dataset) == [NEW]
    asked = {"scope": "dana", "question": "Which street?", "answer": "Quince Lane", "evidence": [key]}
    newest = append(world, [*address(key), asked])
    [episode] = Episode.objects.filter(scope__datasets=newest)
    assert episode.text == NEW
    assert [case.evidence for case in newest.cases.all()] == 2 * [[[episode.key, 0, len(NEW)]]]


def test_logs_that_are_appended_again_leave_a_correction_as_it_is(world):
    files = files_in([("traces.jsonl", (ROOT / "examples" / "traces.jsonl").read_bytes())], "")
    target = loading.Target(world.team, "logs", append=True)
    dataset = loading.load(loading.read(files, Options(), target), target).dataset
    deployment, _ = deploying.deploy(deploying.Plan(publish(world), world.owner, fill=dataset))
    world.drain()
    scope, key = run(deployment, "SELECT scope, episode FROM events WHERE kind = 'write' ORDER BY seq")[0]
    with stores.opened(Deployment.objects.get()) as memory:
        memory.update(key, NEW, scope)
    wait(world, 24)
    corrected = texts(dataset)
    assert NEW in corrected
    assert len(corrected) == dataset.episode_count
    loading.load(loading.read(files, Options(), target), target)
    assert texts(dataset) == corrected


@pytest.mark.parametrize("key", ["a", "#1"])
def test_a_corrected_episode_replaces_the_one_that_filled_the_store(world, key):
    dataset = world.dataset(address(key))
    deployment, served = filled(world, dataset)
    for text in (NEW, "I live at 4 Quince Lane."):
        update(world, deployment, served, text=text)
        wait(world, 24)
        newest = dataset.versions.last()
        [episode] = Episode.objects.filter(scope__datasets=newest)
        assert (episode.text, newest.cases.get().evidence) == (text, [[episode.key, 0, len(text)]])
    assert numbers() == [1, 2, 3]
    with stores.journal(deployment) as journal:
        filling.fill(journal, newest, "none", lambda scopes: None)
    assert run(deployment, "SELECT episode FROM events WHERE kind = 'write'") == [(served,)]
    tracing.forget(deployment, world.owner, SimpleNamespace(scope="dana", episode=served))
    world.drain()
    assert not Episode.objects.exists()


def test_an_adopted_store_is_searched_asked_taken_from_and_forgotten_in(world, store):  # noqa: F811
    deployment, key = serving(world, encrypted_store=keys.encrypt(str(store)))
    with stores.journal(deployment) as journal:
        journal.run("DROP INDEX recalls_with_feedback")
        [recall] = recalls.search(journal, recalls.Search("quince", only="failed")).recalls
        assert recalls.search(journal, recalls.Search(scope="dana")).recalls == [recalls.one(journal, key)]
        journal.run("DROP INDEX recalls_with_feedback")  # which fails unless the search made it again
    assert "Quince" in tracing.ask(deployment, world.owner, recall, publish(world, LEAN + "STATEFUL_READ = True")).text
    flow.link(deployment, world.owner, "logs", 24)
    assert len(Drafting.objects.get().waiting) == 1
    assert world.client().get(f"/deployments/{deployment.pk}/customers/1/").status_code == 200
    forget(world.team, None, "dana", confirmed=True)
    assert b"Quince" not in everything_in(store)


def test_deleting_the_version_that_was_linked_keeps_the_link(world):
    deployment, _ = linked(world)
    write(deployment, "I took up rowing.")
    wait(world, 24)
    versions.delete(deployment.dataset, world.owner)
    assert Deployment.objects.get().dataset.version == 2


def test_a_failure_waits_in_the_inbox_until_it_is_a_case_and_evolving_starts_from_what_is_live(world):
    deployment, recall = linked(world)
    publish(world, LEAN + "# newer\n")
    client = world.client()
    inbox = client.get("/inbox/").text
    assert "1 question</b> in support-production" in inbox
    assert '<span class="count">1</span>' in inbox
    asking = client.get(f"/draftings/{Drafting.objects.get().pk}/").text
    assert all(each in asking for each in (QUESTION, "Medlar Road", "That was years ago"))

    address = f"/deployments/{deployment.pk}/recalls/{recall}/"
    client.post(address, {"answer": "Quince Lane"})
    world.drain()
    case = Dataset.objects.get(version=2).cases.get().record
    assert (case.question, case.answer, case.wrong_answer) == (QUESTION, "Quince Lane", "Medlar Road")
    assert "It is a case of" in client.get(address).text
    inbox = client.get("/inbox/")
    assert "answered wrongly" not in inbox.text
    assert '<span class="count">' not in inbox.text
    assert "1 reported failure</b>" in inbox.text
    [row] = inbox.context["reported_failures"]()
    assert f"seed={deployment.live.program_id}&baseline=support%401&dataset=support-production%402" in row.offer.url


def test_what_the_store_forgets_leaves_the_dataset(world):
    deployment, _ = linked(world)
    world.client(world.person("mia")).post(f"/deployments/{deployment.pk}/episodes/1/", {"forget": ""})
    world.drain()
    assert list(Episode.objects.values_list("text", flat=True)) == ["I like tea."]
    assert not Drafting.objects.get().waiting
    assert not in_files(deployment, "Quince")


def test_a_store_that_fails_is_shown_and_tried_again(world, tmp_path):
    deployment, _ = linked(world)
    write(deployment, "I took up rowing.")
    Deployment.objects.update(encrypted_store=keys.encrypt(str(tmp_path / "gone" / "store.db")))
    wait(world, 24)
    page = f"/deployments/{deployment.pk}/feedback/"
    assert "There is no folder" in world.client().get(page).text
    Deployment.objects.update(encrypted_store="")
    wait(world, 1)
    assert "There is no folder" not in world.client().get(page).text
    assert numbers() == [1, 2]
