"""A store's forgetting holds for the whole team, and the team's holds for a store."""

import sqlite3
from contextlib import closing
from importlib import import_module
from pathlib import Path

import pytest
from django.apps import apps
from django.core.exceptions import PermissionDenied
from django.core.files.uploadedfile import SimpleUploadedFile

from benchmarks.data.forgotten import mark
from benchmarks.models import Episode, Source
from intake import forgetting, loading
from intake.production import stores
from tests.production import append, texts, waiting

SECRET, OTHER = "The passport is in the safe.", "It is in York."


@pytest.fixture
def path(tmp_path):
    return tmp_path / "memory.db"


@pytest.fixture
def memory(serve, path):
    memory = serve(path)
    memory.write(SECRET, "dana", id="t1", time="2020-01-01")
    memory.write(OTHER, "eli")
    memory.feedback(memory.recall("Where is it?", "dana").id, helpful=False)
    with closing(sqlite3.connect(path)) as live, closing(sqlite3.connect(path.with_name("copy.db"))) as copy:
        live.backup(copy)
    return memory


def test_an_older_copy_under_another_name_brings_nothing_back(world, memory, path):
    memory.forget("dana")
    append(world, path)
    assert texts(append(world, path.with_name("copy.db"), "other").dataset) == [OTHER]
    assert waiting() == []


@pytest.mark.parametrize("key", [{"id": "t1"}, {}])
def test_an_episode_that_files_brought_first_goes_too(world, memory, path, key):
    world.dataset([{"scope": "dana", "text": SECRET, "time": "2020-01-01"} | key])
    append(world, path)
    memory.forget("dana", "t1")
    append(world, path)
    assert not Episode.objects.filter(text=SECRET).exists()


def test_a_store_that_still_holds_a_forgotten_customer_gives_only_their_later_words(world, memory, path):
    append(world, path)
    forgetting.forget(world.team, None, "dana", confirmed=True)
    memory.write("I am back.", "dana")
    assert sorted(texts(append(world, path).dataset)) == ["I am back.", OTHER]
    assert waiting() == []


def test_a_member_cannot_start_a_forgetting_by_loading_a_store(world, memory, path):
    member = world.person("member")
    target = loading.Target(world.team, "houses", append=True, by=member)
    loading.load(stores.at([str(path)]), target)
    memory.forget("dana")
    with pytest.raises(PermissionDenied):
        loading.load(stores.at([str(path)]), target)
    files = [SimpleUploadedFile(each.name, each.read_bytes()) for each in (path, Path(f"{path}-wal"))]
    assert "Ask an admin" in world.client(member).post("/uploads/", {"files": files}, follow=True).text
    assert Episode.objects.filter(text=SECRET).exists()
    append(world, path)
    assert loading.load(stores.at([str(path)]), target).episodes == 0


def test_what_a_released_register_had_forgotten_stays_forgotten(world, memory, path):
    register = {"episodes": {}, "recalls": {}, "forgotten": {mark("dana", "t1"): 9}, "cleared": {mark("dana"): 9}}
    Source.objects.create(team=world.team, dataset=world.dataset([{"text": "A note."}]), register=register)
    import_module("benchmarks.migrations.0020_fill_tombstones").fill(apps, None)
    assert texts(append(world, path.with_name("copy.db"), "other").dataset) == [OTHER]
    assert waiting() == []
