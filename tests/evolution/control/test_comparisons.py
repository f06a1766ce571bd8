from django.utils.html import strip_tags

from benchmarks.models import Dataset
from evolution.control import comparisons, runs
from programs import catalogue
from tests.scripted.models import NOTES, rows


def test_a_comparison_ranks_shows_transfer_and_seeds_a_run(world):
    client, names = world.client(), [f"{world.dataset(rows(2, size), f'set{size}').name}@1" for size in (6, 9)]
    programs = [catalogue.builtin(world.team, name).pk for name in ("no-memory", "full-context")]
    form = {"programs": programs, "datasets": names, "cases": 8, "agent": world.agent.pk}
    assert "Calls" in client.post("/comparisons/new/", form, headers={"HX-Request": "true"}).text
    address = client.post("/comparisons/new/", form).url
    world.drain()
    page = client.get(address)
    _, board, _, evolve = page.context["boards"][0]
    assert [
        (str(each.evaluation.program), each.evaluation.score, each.evaluation.evidence_recall) for each in board
    ] == [("full-context", 1, 1), ("no-memory", 0, 0)]
    assert "Each memory on each dataset" in page.text
    said = " ".join(strip_tags(page.text).split())
    count = board[0].evaluation.measured
    assert f"has the top score: it answers {count} of {count} open questions rightly." in said
    assert "behind it by more than chance" in said
    assert board[1].behind.sign == -1
    assert Dataset.objects.first().openings.count() == 0
    assert sorted(seed.pk for seed in client.get(evolve).context["seeds"]) == sorted(programs)


def test_a_lead_within_noise_is_not_called_a_win(world):
    twins = [world.program(NOTES), world.program(NOTES + "\n# the same\n")]
    comparison = comparisons.start(comparisons.ComparisonPlan(twins, [world.dataset()], world.cast), world.owner)
    world.drain()
    page = world.client().get(comparison.get_absolute_url()).text
    assert "cannot tell it apart from" in page
    assert "behind it by more than chance" not in page


def test_a_missing_extra_is_named_before_anything_is_spent(world, monkeypatch):
    monkeypatch.setattr("baselines.kinds.lora.kind.Lora.unmet_need", lambda *_, **__: "It is an extra.")
    plan = comparisons.ComparisonPlan(
        [runs.find_memory(world.team, "lora"), world.program()], [world.dataset()], world.cast, "static", None
    )
    assert plan.warnings() == ["lora will not be measured: It is an extra."]
