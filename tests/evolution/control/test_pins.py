from benchmarks.models import CaseResult
from evolution.control import steering
from evolution.control.steering import Actor


def test_a_sealed_case_cannot_be_pinned_or_shown(world, run, small):
    sealed, client = small.cases.filter(sealed=True).first(), world.client()
    assert client.post(f"/runs/{run.pk}/steer/pin/", {"case": sealed.pk}).status_code == 404
    assert client.get(f"/datasets/{small.pk}/cases/{sealed.pk}/").status_code == 404
    assert sealed.question not in client.get(f"/datasets/{small.pk}/?tab=cases").text
    steering.finish_now(run, Actor())
    while not (result := CaseResult.objects.filter(case__sealed=True).first()):
        world.drain(jobs=1)
    assert client.get(result.get_absolute_url()).status_code == 404
    world.drain()
    assert "Pin for" not in client.get(result.get_absolute_url()).text
