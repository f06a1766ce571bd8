"""Puts a dataset's episodes into a store, with their scopes, ids and times. No model is called."""

from collections.abc import Callable

from benchmarks.data.forgotten import served_id
from benchmarks.models import Dataset, Episode
from mstar_runtime.masking import Masker
from mstar_runtime.serving import inputs
from mstar_runtime.serving.journal import Journal, JournalReader
from mstar_runtime.serving.records import forgetting


def fill(journal: Journal, dataset: Dataset, mask: str, progress: Callable[[int], None]) -> None:
    """Add the episodes that the store neither has nor has forgotten. `progress` is told how many scopes there are."""
    masker, names = Masker(mask), list(dataset.scopes.order_by("pk").values_list("name", flat=True))
    for name in names:
        progress(len(names))
        # By name and one at a time, so that a customer who is forgotten meanwhile stays out.
        episodes = list(Episode.objects.filter(scope__datasets=dataset, scope__name=name).order_by("position"))
        by_id = {served_id(each.key, each.text): each for each in episodes}
        by_id |= {each.key: each for each in episodes if each.key in by_id}  # a correction, over what it corrected
        bodies = {key: masker.json(_body(each)) for key, each in by_id.items()}
        with journal.database.transaction(name) as run:
            forgettings = forgetting.record(JournalReader(run), name)
            if any(each["what"] == "scope" for each in forgettings):
                continue
            known = {key for (key,) in run("SELECT episode FROM events WHERE scope = ?", name)}
            known.update(key for each in forgettings for key in each["episodes"])
            for each in episodes:  # an agent's own id may look like a number, and have flowed into the dataset
                held = JournalReader(run).episode(name, each.key) if each.key in known else None
                if held and held.body["text"] == each.text:
                    known.add(served_id(each.key, each.text))
            for key, body in bodies.items():
                if key not in known:
                    journal.insert(run, name, "write", body, key)


def _body(episode: Episode) -> dict[str, object]:
    """Return the episode as a store keeps it. One with no time stays undated, as it was scored."""
    record = episode.record
    body = inputs.episode(record.text, episode.time, record.outcome, record.metadata)
    return body | {"utc_offset": record.utc_offset}
