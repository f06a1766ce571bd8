from datetime import datetime

from benchmarks.data import datasets
from formats.records import CaseRecord, Contents, EpisodeRecord
from mstar_runtime.chat import Message
from tests.scripted.models import NOTES

DATED = NOTES.replace("item.fact", "f'{self.toolkit.episode.time:%d %H} {item.fact}'")


def test_the_model_and_the_program_see_the_speakers_clock_and_order_stays_by_the_instant(world):
    episodes = (
        EpisodeRecord("a", "1", "Evening in Denver.", datetime(2026, 3, 3, 3), utc_offset=-420),
        EpisodeRecord("a", "2", "Later, in Honolulu.", datetime(2026, 3, 3, 6), utc_offset=-600),
    )
    asked = CaseRecord("a", "q", (Message("user", "Where?"),), "Denver", time=datetime(2026, 3, 3, 5), utc_offset=-420)
    dataset = datasets.store(world.team, "clocks", Contents("native", episodes, (asked,)))
    world.evaluate(DATED, dataset)
    [answer] = world.requests("answer")
    assert 'time="2026-03-02 20:00"' in world.requests("extract")[0]
    assert ("Today is 2 March 2026." in answer, "02 20 " in answer, "Honolulu" in answer) == (True, True, False)
    assert datasets.contents_of(dataset).episodes == episodes
