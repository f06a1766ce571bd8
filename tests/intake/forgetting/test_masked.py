from formats.records import Contents, EpisodeRecord
from intake import forgetting, loading
from intake.production import stores
from tests.production import append, texts
from tests.runtime.serving.stores import PLAIN, kind, models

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
