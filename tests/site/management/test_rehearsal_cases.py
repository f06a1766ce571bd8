import pytest

from benchmarks.evaluation import rehearsals
from evolution.search.cases import draw
from evolution.settings import Settings
from mstar_site.management.commands import rehearse, tune
from tests.scripted.models import rows
from tests.scripted.searching import RANKER


@pytest.mark.parametrize(("module", "more"), [(rehearse, []), (tune, ["--to", "tuned.py"])])
def test_the_cases_that_confirm_a_leader_are_left_out(world, monkeypatch, tmp_path, module, more):
    dataset = world.dataset(rows(6))
    run = world.start(dataset, static=4, confirm=8)
    run.cases = draw(dataset, Settings.of("quick", static=4, confirm=8)).to_json()
    run.save(update_fields=["cases"])
    confirming, used, real = set(run.cases["confirm"]), set(), rehearsals.rehearse

    def watched(source, bench, cases, charge, **more):
        used.update(cases)
        return real(source, bench, cases[:2], charge, **more)

    monkeypatch.setattr(rehearsals, "rehearse", watched)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "blind.py").write_text(RANKER)
    command = module.Command()
    command._team = world.team.name
    arguments = ["blind.py", "--dataset", dataset.name, *more]
    command.run(command.new_parser(module.__name__.rpartition(".")[2]).parse_args(arguments))
    assert confirming
    assert used == set(dataset.open_cases.values_list("pk", flat=True)) - confirming
