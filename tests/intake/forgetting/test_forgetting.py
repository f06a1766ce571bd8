import re
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from django.apps import apps
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import connection

from benchmarks.data import curation, datasets
from benchmarks.evaluation import inspections
from benchmarks.models import Dataset
from evolution.control import steering
from evolution.models import Run
from evolution.search import verdicts
from intake import loading
from intake.forgetting import erasing
from mstar_runtime.local.vector_cache import CachedEmbedder
from tests.production import append, texts, waiting
from tests.scripted.models import rows
from tests.world import contents_of

pytestmark = pytest.mark.database

SECRET = "The passport is in the zanzibarsafe."


def everything_stored():
    if connection.vendor == "sqlite":
        file = Path(connection.settings_dict["NAME"])
        return b"".join(path.read_bytes() for path in (file, Path(f"{file}-wal")) if path.exists())
    return repr([list(model._base_manager.values_list()) for model in apps.get_models()]).encode()


def broken_pages(client, start):
    """Of all that can be reached from `start`, a few of each kind."""
    client.raise_request_exception, queue, seen, broken = False, [start], {start}, []
    while queue:
        page = client.get(url := queue.pop())
        broken += [url] * (page.status_code >= 500)
        for link in re.findall(
            r'href="(/(?:runs|evaluations|results|patches|datasets)/[^"#]*)', getattr(page, "text", "")
        ):
            if (shape := re.sub(r"\d+", "", link)) not in seen:
                seen.add(shape)
                queue.append(link.replace("&amp;", "&"))
    return broken


@pytest.fixture
def memory(serve, tmp_path):
    return serve(tmp_path / "memory.db")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "memory.db"


@pytest.mark.parametrize("episode", ["secret", ...])
def test_no_word_is_left_after_a_run_and_the_run_goes_on(world, memory, path, episode):
    world.dataset(rows(1, 10))
    memory.write(SECRET, "house0", id="secret", time="2026-02-01")
    memory.feedback(memory.recall("Where is the quokkapass?", "house0").id, answer="zanzibarsafe")
    memory.feedback(memory.recall("Who has the wombatcode?", "house0").id, helpful=False)
    dataset = append(world, path).dataset
    case = curation.written_case(dataset, "house0", "Where is the passport?", "zanzibarsafe", "", "secret", "", "me")
    run = world.evolve(curation.add(dataset, [case], world.owner))
    inspections.begin(run.leader.evaluation, run.bench.dataset.scopes.get())
    world.drain()
    assert b"zanzibar" in everything_stored()
    memory.forget("house0", episode)
    loaded = append(world, path)
    assert re.findall(rb"zanzibar|quokka|wombat", everything_stored()) == []
    assert loaded.report()["forgotten"] == {"episodes": 1, "cases": 2, "drafts": 1}
    assert set(Dataset.objects.values_list("episode_count", "case_count")) == {(10, 10)}
    assert broken_pages(world.client(), run.get_absolute_url()) == []
    steering.add_generations(run, 1, steering.Actor())
    assert world.drain(run).status == Run.Status.FINISHED


def test_a_forgotten_scope_goes_with_its_name_and_its_cases(world, store, serve):
    memory = serve(store)
    memory.write(SECRET, "dana@example.org")
    memory.write("It is in York.", "acme")
    dataset = append(world, store).dataset
    curation.add(
        dataset, [curation.written_case(dataset, "dana@example.org", "Who?", "Me", "", "", "", "")], world.owner
    )
    memory.forget("dana@example.org")
    assert append(world, store).dataset.scope_count == 1
    assert b"dana@example" not in everything_stored()


def test_another_scopes_episode_of_the_same_id_stays(world, memory, path):
    memory.write("It is in York.", "eli", id="t1")
    memory.write(SECRET, "dana", id="t1")
    append(world, path)
    memory.forget("dana", "t1")
    assert texts(append(world, path).dataset) == ["It is in York."]


def test_the_preview_counts_what_will_go(world, memory, path):
    memory.write("It is in York.", "elm")
    memory.write(SECRET, "elm", id="secret")
    for question in ("Where is it?", "Where was it?"):
        memory.feedback(memory.recall(question, "elm").id, answer="York")
    memory.feedback(memory.recall("Who has it?", "elm").id, helpful=False)
    append(world, path)
    memory.forget("elm", "secret")
    files = [SimpleUploadedFile(each.name, each.read_bytes()) for each in (path, Path(f"{path}-wal"))]
    page = world.client().post("/uploads/", {"files": files, "name": "houses"}, follow=True).text
    assert "Importing removes 1 episode, 2 cases and 1 draft for good" in page


def test_a_verdict_says_that_it_has_lost_cases(world, memory, path):
    world.dataset(rows(1, 10))
    memory.write(SECRET, "house0", id="secret", time="2026-02-01")
    dataset = append(world, path).dataset
    case = curation.written_case(dataset, "house0", "Where is the passport?", "zanzibarsafe", "", "secret", "", "me")
    dataset = curation.add(dataset, [case], world.owner)
    dataset.cases.filter(question=case.question).update(sealed=True)
    run = world.evolve(dataset, generations=0)
    memory.forget("house0", "secret")
    append(world, path)
    assert "has since removed 1 of the test cases" in " ".join(verdicts.warnings(Run.objects.get(pk=run.pk).verdict))


def test_every_dataset_that_took_from_the_store_forgets(world, memory, path):
    memory.write_many([{"text": SECRET, "id": "secret"}, {"text": "It is in York."}])
    other = append(world, path, "other").dataset
    memory.forget(episode="secret")
    append(world, path)
    assert texts(other) == ["It is in York."]


def test_an_old_copy_of_the_store_brings_nothing_back(world, memory, path, tmp_path):
    memory.write_many([{"text": SECRET, "id": "secret"}, {"text": "It is in York."}])
    memory.feedback(memory.recall("Where is the quokkapass?").id, helpful=False)
    with closing(sqlite3.connect(path)) as live, closing(sqlite3.connect(tmp_path / "backup.db")) as backup:
        live.backup(backup)
    append(world, path)
    memory.forget(episode="secret")
    append(world, path)
    assert texts(append(world, tmp_path / "backup.db").dataset) == ["It is in York."]
    assert waiting() == []


def test_each_text_that_an_episode_has_had_goes_and_a_new_one_of_its_id_stays(world, memory, path):
    memory.write(SECRET, id="t1")
    append(world, path)
    memory.update("t1", f"Still true. {SECRET}")
    append(world, path)
    memory.forget(episode="t1")
    memory.write("It is in York.", id="t1")
    assert texts(append(world, path).dataset) == ["It is in York."]
    assert b"zanzibar" not in everything_stored()


def test_in_format_1_an_episode_that_is_gone_was_forgotten(world, tmp_path):
    store = shutil.copy(Path(__file__).parents[2] / "fixtures" / "journal-1.db", tmp_path)
    before = append(world, store).episodes
    with closing(sqlite3.connect(store)) as db, db:
        db.execute("DELETE FROM events WHERE seq = (SELECT max(seq) FROM events WHERE kind = 'write')")
    assert append(world, store).dataset.episode_count == before - 1


def test_a_run_under_way_is_stopped_and_the_vector_cache_is_emptied(world, memory, path):
    class Counting:
        calls = 0

        def embed(self, texts):
            self.calls += 1
            return [[1.0] for _ in texts]

    world.dataset(rows(1, 10))
    memory.write(SECRET, "house0")
    run = world.drain(world.start(append(world, path).dataset), jobs=3)
    (cache := CachedEmbedder(Counting(), "model")).embed([SECRET])
    memory.forget("house0")
    assert f"{run} was stopped" in append(world, path).warnings[0]
    assert world.drain(run).status == Run.Status.STOPPED
    cache.embed([SECRET])
    assert cache.inner.calls == 2


def test_a_forgetting_that_was_cut_short_is_finished_by_the_next_append(world, memory, path, monkeypatch):
    memory.write_many([{"text": SECRET, "id": "secret"}, {"text": "It is in York."}])
    append(world, path)
    memory.forget(episode="secret")
    with monkeypatch.context() as patched:
        patched.setattr(erasing, "_remove_rows", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            append(world, path)
    assert texts(append(world, path).dataset) == ["It is in York."]


def test_a_version_that_was_being_made_does_not_bring_the_text_back(world, memory, path, monkeypatch):
    memory.write_many([{"text": SECRET, "id": "secret"}, {"text": "It is in York."}])
    dataset, describe = append(world, path).dataset, datasets._describe
    memory.forget(episode="secret")

    def overtaken(*arguments):
        monkeypatch.setattr(datasets, "_describe", describe)
        append(world, path)
        describe(*arguments)

    monkeypatch.setattr(datasets, "_describe", overtaken)
    case = curation.written_case(dataset, "default", "Where?", "York", "", "", "", "me")
    assert texts(curation.add(dataset, [case], world.owner)) == ["It is in York."]


def test_a_run_opens_and_goes_on_without_a_scope_that_it_searched(world, memory, path):
    records = rows(4, 4)
    memory.write_many([each for each in records if "text" in each])
    append(world, path)
    cases = contents_of([each for each in records if "question" in each])
    dataset = loading.load(cases, loading.Target(world.team, "houses", append=True)).dataset
    run, scope = world.evolve(dataset, generations=1), dataset.open_cases.first().scope.name
    memory.forget(scope)
    append(world, path)
    assert f"{scope[-1]}x1 is in".encode() not in everything_stored()
    assert broken_pages(world.client(), run.get_absolute_url()) == []
    steering.add_generations(run, 1, steering.Actor())
    assert world.drain(run).status == Run.Status.FINISHED
