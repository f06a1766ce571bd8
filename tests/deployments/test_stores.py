from deployments import stores
from tests.deployments.deployed import deployed, publish


def test_a_recall_is_recorded_with_its_version_text_and_time(world):
    deployment = deployed(publish(world.team, world.owner, "full-context"))
    with stores.opened(deployment) as memory:
        memory.write("We moved to Leeds.", "acme")
        found = memory.recall("Where are we?", "acme")
        memory.feedback(found.id, "York", given="Leeds", comment="Out of date.")
    with stores.journal(deployment) as journal:
        [record] = journal.recalls()
    assert (found.version, record.body["version"], record.number, record.helped) == ("support@1", "support@1", 1, False)
    assert "Leeds" in record.body["text"]
    assert record.body["milliseconds"] > 0
    assert record.body["feedback"].items() >= {"given": "Leeds", "comment": "Out of date."}.items()


def test_a_corrected_episode_leaves_no_old_wording_in_the_recalls(world):
    deployment = deployed(publish(world.team, world.owner, "full-context"))
    with stores.opened(deployment) as memory:
        episode = memory.write("We moved to Quernmore.", "acme")
        found = memory.recall("Where are we?", "acme")
        memory.update(episode, "We moved to York.", "acme")
        memory.feedback(found.id, helpful=False)
    assert "Quernmore" in found.text
    assert b"Quernmore" not in stores.location(deployment).read_bytes()
