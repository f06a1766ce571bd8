"""A program sees an episode's metadata, and the same whether it is scored or served."""

import json
from contextlib import closing
from dataclasses import replace

import pytest

from benchmarks.data import datasets
from benchmarks.data.digest import digest_of
from benchmarks.models import Episode
from formats.records import Contents, EpisodeRecord
from intake import forgetting
from intake.forgetting.affected import Affected
from mstar_runtime.memory import Memory
from programs.trial import vet
from tests.intake.test_appending import load
from tests.production import append
from tests.runtime.memories import ask, models_that_record, program
from tests.runtime.serving.stores import kind, models

SHOWS = program(
    top="VERBATIM_QUERY = True",
    init="self.seen = {}",
    write="self.seen[self.toolkit.episode.id] = self.toolkit.episode.metadata",
    read="self.seen",
)
CASE = {"question": "Where?", "answer": "York"}


def scored(dataset):
    with Memory(SHOWS, models_that_record()[0]) as memory:
        memory.write([row.record for row in Episode.objects.filter(scope__datasets=dataset).order_by("position")])
        return ask(memory, "Where?").context


def test_a_store_and_its_dataset_show_the_same(world, server, tmp_path):
    with closing(kind(SHOWS)(tmp_path / "memory.db", **models(server.url))) as memory:
        memory.write("York.", "dana", id="a", metadata={"tier": "silver"})
        memory.write("Leeds.", "dana", id="b")
        assert memory.read("Where?", "dana") == "{'a': {'tier': 'silver'}, 'b': {}}"
        memory.update("a", scope="dana", metadata={"tier": "gold", "big": 1e20, "nul": "\0"})
        served = memory.read("Where?", "dana")
        assert served == "{'a': {'big': 1e+20, 'nul': '\\x00', 'tier': 'gold'}, 'b': {}}"
        assert scored(append(world, tmp_path / "memory.db").dataset) == served


def test_a_table_gives_it_masked_and_never_from_a_row_that_is_also_a_case(world):
    cells = [{"password": "correcthorse", "tags": ["a"]}, '{"n": NaN}', "vip"]
    rows = [{"id": str(n), "text": f"Note {n}.", "metadata": cell} for n, cell in enumerate(cells)]
    dataset = world.dataset([*rows, {"id": "3", "text": "York.", "metadata": {"gold": "York"}, **CASE}])
    first, *others = (each.metadata for each in datasets.contents_of(dataset).episodes)
    assert first["tags"] == ["a"]
    assert "correcthorse" not in first["password"]
    assert others == [{"n": None}, {"value": "vip"}, {}]
    assert dataset.digest == digest_of(datasets.contents_of(dataset))


def test_an_append_gives_it_to_a_known_episode_and_earlier_versions_stay(world):
    first = world.dataset([{"id": "a", "text": "York."}, CASE])
    second = load(world, [{"id": "a", "text": "York.", "metadata": {"tier": "gold"}}]).dataset
    assert (scored(first), scored(second)) == ("{'a': {}}", "{'a': {'tier': 'gold'}}")


def test_a_digest_changes_only_where_there_is_some():
    plain = EpisodeRecord("dana", "a", "York.")
    assert digest_of(Contents("", (plain,), ())).startswith("8dbb3d8f22a7")
    assert not digest_of(Contents("", (replace(plain, metadata={"a": 1}),), ())).startswith("8dbb3d8f22a7")


def test_a_forgetting_takes_it_and_knows_a_quotation_of_it(world):
    rows = [
        {"scope": name, "text": "York.", "metadata": {"channel": "telephone", "homes": [f"{name} Lodge"]}}
        for name in ("Dana", "Elias")
    ]
    dataset = world.dataset([*rows, {"scope": "Elias", **CASE}])
    row = Episode.objects.get(scope__name="Dana")
    quotes = Affected(world.team, [dataset.pk], {row.scope_id}, episodes={row: None}).quotes
    assert (quotes.are_in("She is at Dana Lodge."), quotes.are_in("Rank telephone calls first.")) == (True, False)
    forgetting.forget(world.team, None, "Dana", confirmed=True)
    assert [json.loads(each.metadata)["homes"] for each in Episode.objects.all()] == [["Elias Lodge"]]


@pytest.mark.parametrize(("delete", "fails"), [("self.seen.pop(episode_id)", False), ("pass", True)])
def test_the_trial_run_finds_metadata_that_a_delete_leaves(delete, fails):
    source = SHOWS.replace("str((self.seen))", "''") + f"    def delete(self, episode_id):\n        {delete}\n"
    assert ("still holds" in vet(source).error) == fails
