from benchmarks.models import Dataset, Drafting
from tests.evolution.library.shelves import SMALL


def test_drafted_cases_are_priced_first_and_enter_only_when_accepted(world):
    logs, client = world.dataset([row for row in SMALL if "text" in row]), world.client()
    world.price(1_000)
    assert (
        "5 calls. Cost: about $2"
        in client.post(f"/datasets/{logs.pk}/draft/", {"agent": world.agent.pk, "count": 5}).text
    )
    assert world.server.calls == []
    address = client.post(f"/datasets/{logs.pk}/draft/", {"agent": world.agent.pk, "count": 5, "start": ""}).url
    world.drain()
    client.post(address, {"draft": [1, 2]})
    cases = Dataset.objects.get(version=2).cases.all()
    assert [(case.origin[:13], bool(case.evidence)) for case in cases] == [("model-written", True)] * 2
    assert Drafting.objects.count() == 0
