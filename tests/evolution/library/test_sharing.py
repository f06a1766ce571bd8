from django.test import Client

from evolution.library import sharing
from tests.evolution.library.shelves import SMALL
from tests.scripted.models import replacing


def test_a_share_shows_no_dataset_text_unless_asked_and_warns_of_quotes(world):
    quote = "The hammock is in the far cupboard under the stairs"
    world.script.reflect = lambda brief: replacing(
        "KEEP = 3", f"KEEP = 9\n# {quote}", f"Note: {quote}", "It lost kettle0x0."
    )
    run = world.evolve(world.dataset([*SMALL, {"scope": "house0", "time": "2025-01-01", "text": quote}]), generations=1)
    plain, full = (
        Client().get(sharing.share(run, world.owner, with_text=each).get_absolute_url()).text for each in (False, True)
    )
    assert [words in plain for words in ("kettle0x0", "Where is the", "Note: The", "holds words from the data")] == [
        False,
        False,
        False,
        True,
    ]
    assert [words in full for words in ("It lost kettle0x0", "Where is the")] == [True, True]
    assert not any(case.question in full for case in run.bench.dataset.cases.filter(sealed=True))
    assert "hammock is in the far cupboard" in world.client().get(f"/runs/{run.pk}/share/").text
    file = world.client().post(f"/runs/{run.pk}/share/", {"download": ""}).text
    assert "--accent" in file
    assert "href=" not in file
    assert "<script" not in file
