from benchmarks.data import curation, datasets
from benchmarks.evaluation import marking
from benchmarks.models import BlindMark, Case
from tests.production import append
from tests.scripted.models import rows


def test_marks_and_overrulings_hold_no_text_and_go_with_a_forgotten_case(world, serve, tmp_path):
    world.script.answer = lambda call: "In the zanzibarsafe, I think."
    world.dataset(rows(1, 10))
    memory = serve(tmp_path / "memory.db")
    memory.write("The passport is in the zanzibarsafe.", "house0", id="secret", time="2026-02-01")
    dataset = append(world, tmp_path / "memory.db").dataset
    case = curation.written_case(dataset, "house0", "Where is the passport?", "zanzibarsafe", "", "secret", "", "me")
    evaluation = world.evaluate(dataset=curation.add(dataset, [case], world.owner))
    marking.mark(evaluation, {marking.key_of(each): True for each in evaluation.results.all()}, world.owner)
    marking.overrule(evaluation.results.filter(case__sealed=False).earliest("case"), right=True, by=world.owner)
    memory.forget("house0", "secret")
    append(world, tmp_path / "memory.db")
    assert BlindMark.objects.count() == 10
    assert "zanzibar" not in repr([*BlindMark.objects.values(), *Case.objects.values()])
    datasets.delete(dataset)
    assert not BlindMark.objects.exists()
