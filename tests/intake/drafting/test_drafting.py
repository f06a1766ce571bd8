import pytest

from benchmarks.models import Dataset, Drafting
from intake import drafting
from providers.billing.caps import Caps
from tests.evolution.library.shelves import SMALL
from tests.providers.pages import form_with

CALLS_FOR_TWO = 5  # one writes all five, and each draft takes two more


@pytest.fixture(autouse=True)
def one_call_at_a_time(settings):
    settings.MSTAR_CONCURRENCY = 1


def test_drafted_cases_are_priced_first_and_enter_only_when_accepted(world):
    logs, client = world.dataset([row for row in SMALL if "text" in row]), world.client()
    world.price(1_000)
    page = client.post(f"/datasets/{logs.pk}/draft/", {"agent": world.agent.pk, "count": 5}).text
    assert "About 24 calls. Cost: about $" in page
    assert world.server.calls == []
    address = client.post(f"/datasets/{logs.pk}/draft/", {"agent": world.agent.pk, "count": 5, "start": ""}).url
    world.drain()
    client.post(address, {"draft": [1, 2]})
    cases = Dataset.objects.get(version=2).cases.all()
    assert [(case.origin[:13], bool(case.evidence)) for case in cases] == [("model-written", True)] * 2
    assert Drafting.objects.count() == 0


def drafted(world, count, **caps):
    logs = world.dataset([row for row in SMALL if "text" in row][:5])
    row = drafting.start(logs, world.agent, count, Caps(**caps), ["fact"])
    world.drain()
    return f"/draftings/{row.pk}/"


def test_a_changed_count_is_priced_again_before_it_starts(world):
    address = f"/datasets/{world.dataset(SMALL).pk}/draft/"
    page = world.client().post(address, {"agent": world.agent.pk, "count": 9, "start": f"{world.agent.pk} 2"})
    assert "check the new price" in page.text
    assert not Drafting.objects.exists()


def test_at_its_cap_it_shows_what_was_paid_for_and_goes_on_when_the_cap_is_raised(world):
    address, client = drafted(world, 5, calls=CALLS_FOR_TWO), world.client()
    assert len(Drafting.objects.get().drafts) == 2
    client.post(address, form_with("max_calls", client.get(address)) | {"max_calls": 12, "cap": ""})
    world.drain()
    assert len({(draft["scope"], *draft["span"]) for draft in Drafting.objects.get().drafts}) == 5
    assert len(world.server.calls) == 12


def test_a_cap_that_is_reached_before_any_draft_wastes_no_call(world):
    drafted(world, 6, calls=2)
    drafting.resume(Drafting.objects.get(), Caps())
    world.drain()
    assert (len(Drafting.objects.get().drafts), len(world.server.calls)) == (5, 11)


def test_accepting_leaves_the_drafting_going(world):
    address, client = drafted(world, 5, calls=CALLS_FOR_TWO), world.client()
    assert "has not ended" in client.post(address, form_with("draft", client.get(address)), follow=True).text
    drafting.resume(Drafting.objects.get(), Caps())
    world.drain()
    assert list(Drafting.objects.get().waiting) == [3, 4, 5]


def test_drafts_that_the_page_did_not_show_stay_and_reviewed_ones_are_not_taken_again(world):
    address, client = drafted(world, 5), world.client()
    client.post(address, {"draft": [1], "shown": 2})
    assert "Someone has just reviewed" in client.post(address, {"draft": [2, 3], "shown": 3}, follow=True).text
    assert list(Drafting.objects.get().waiting) == [3, 4, 5]


def test_accepting_names_the_drafts_that_it_leaves_out(world):
    address = drafted(world, 1)
    [draft] = Drafting.objects.get().drafts
    Drafting.objects.update(drafts=[draft, draft, draft | {"question": "Moved?", "quote": "other words"}])
    page = world.client().post(address, {"draft": [1, 2, 3]}, follow=True).text
    assert "Added 1 case to make houses@2" in page
    assert f"“{draft['question']}”: a duplicate" in page
    assert "“Moved?”: its evidence is no longer in houses" in page
