from benchmarks.models import Episode
from formats.records import Contents, EpisodeRecord
from intake import forgetting, loading
from intake.production import stores
from tests.production import append, texts
from tests.runtime.serving.stores import PLAIN, kind, models
from tests.world import contents_of

CARD = "Charge 4111 1111 1111 1111."


def test_a_store_that_was_taken_unmasked_is_masked_and_its_updates_are_still_followed(world, server, tmp_path):
    with kind(PLAIN)(path := tmp_path / "memory.db", mask="none", **models(server.url)) as memory:
        memory.write(CARD, "acme", id="a")
        target = loading.Target(world.team, "houses", mask="none")
        assert texts(loading.load(stores.at([str(path)]), target).dataset) == [CARD]
        second, third = append(world, path), append(world, path)
        assert texts(second.dataset) == ["Charge [card ending 1111]."]
        assert third.dataset == second.dataset
        assert not any("updated" in note for note in third.warnings)
        memory.update("a", "Send an invoice.", "acme")
        assert texts(append(world, path).dataset) == ["Send an invoice."]


def test_a_masked_episode_that_was_forgotten_does_not_come_back_with_its_file(world):
    contents = Contents("native", (EpisodeRecord("acme", "#1", CARD), EpisodeRecord("bolt", "#1", "Hello.")), ())
    loading.load(contents, target := loading.Target(world.team, "houses"))
    forgetting.forget(world.team, world.owner, "acme", confirmed=True)
    assert texts(loading.load(contents, target).dataset) == ["Hello."]


def test_an_unmasked_episode_that_was_forgotten_does_not_come_back_masked(world):
    def contents(text):
        return Contents("native", (EpisodeRecord("acme", "#1", text), EpisodeRecord("bolt", "#1", "Hello.")), ())

    loading.load(contents(CARD), target := loading.Target(world.team, "houses", mask="none"))
    forgetting.forget(world.team, world.owner, "acme", confirmed=True)
    assert texts(loading.load(contents("Charge [card ending 1111]."), target).dataset) == ["Hello."]


def test_a_store_forgets_what_files_brought_first_in_the_versions_that_masked_it_later(world, server, tmp_path):
    target = loading.Target(world.team, "houses", append=True, mask="none")
    loading.load(contents_of([{"scope": "acme", "text": CARD, "time": "2020-01-01"}]), target)
    with kind(PLAIN)(path := tmp_path / "memory.db", mask="none", **models(server.url)) as memory:
        memory.write(CARD, "acme", id="a", time="2020-01-01")
        memory.write("Hello.", "acme")
        loading.load(stores.at([str(path)]), target)
        append(world, path)
        memory.forget("acme", "a")
        append(world, path)
    assert set(Episode.objects.values_list("text", flat=True)) == {"Hello."}
