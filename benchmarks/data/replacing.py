"""What a load would leave out, where it takes the place of a dataset's newest version."""

from benchmarks.formats.ids import fingerprint
from benchmarks.models import Dataset, Episode
from benchmarks.records import Contents
from mstar_runtime.text import counted

_START = "It leaves out "


def loss(previous: Dataset, contents: Contents) -> str:
    """In words, and empty where every episode and question is still there."""
    texts = {fingerprint(each.scope, each.text) for each in contents.episodes}
    held = Episode.objects.filter(scope__datasets=previous).values_list("scope__name", "text")
    episodes = sum(fingerprint(*each) not in texts for each in held.iterator())
    asked = {(case.scope, case.question) for case in contents.cases}
    cases = sum(each not in asked for each in previous.cases.values_list("scope__name", "question"))
    counts = ((episodes, previous.episode_count, "episode"), (cases, previous.case_count, "case"))
    parts = " and ".join(f"{lost:,} of the {counted(had, noun)}" for lost, had, noun in counts if lost)
    return parts and f"{_START}{parts} of {previous.name}@{previous.version}, which stays as it is."


def is_loss(warning: str) -> bool:
    return warning.startswith(_START)
