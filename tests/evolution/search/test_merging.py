"""Two programs that win on different cases are shown to the reflector together."""

import pytest

from evolution.control import reviews, steering
from evolution.search.pool import draw_partner
from teams.errors import Refused
from tests.scripted.models import LEAN, replacing, rows

pytestmark = pytest.mark.searches

NEWEST = LEAN.replace("KEEP = 3", "KEEP = 9")
OLDEST = NEWEST.replace("[-KEEP:]", "[:KEEP]")


def evolve(world, second=OLDEST, **settings):
    seeds = [world.program(NEWEST, "newest"), world.program(second, "oldest")]
    return world.evolve(world.dataset(rows(1, 24)), seeds=seeds, static=12, rotating=1, **settings)


def test_every_fourth_generation_draws_a_partner_that_wins_elsewhere(world):
    run = evolve(world, external=True)
    newest, oldest = run.candidates.order_by("pk")
    assert draw_partner(run, newest, 4, 3) == oldest
    assert draw_partner(run, newest, 3, 2) is None


def test_a_program_that_wins_nothing_of_its_own_is_no_partner(world):
    run = evolve(world, LEAN, external=True)
    assert draw_partner(run, run.candidates.earliest("pk"), 4, 3) is None


def test_a_person_asks_for_a_merge_and_the_lineage_has_both_parents(world):
    run = evolve(world, external=True)
    newest, oldest = run.candidates.order_by("pk")
    world.client().post(f"/runs/{run.pk}/steer/merge/", {"into": newest.pk, "candidate": oldest.pk})
    for count in (10, 24):
        brief = reviews.brief_text(run)
        reviews.propose(run, replacing("KEEP = 9", f"KEEP = {count}"))
        world.drain()
    assert "# A second program to merge in: oldest" in brief
    assert "self.notes[:KEEP]" in brief
    assert run.candidates.get(number=2).partner == oldest
    assert "with oldest" in world.client().get(run.get_absolute_url()).text


def test_the_run_page_offers_a_merge_into_any_program(world):
    run = evolve(world, external=True)
    other = run.candidates.exclude(pk=run.leader_id).get()
    client = world.client()
    targets = client.get(run.get_absolute_url()).text.partition('name="into"')[2].partition("</select>")[0]
    assert f'<option value="{other.pk}">' in targets
    page = client.post(f"/runs/{run.pk}/steer/merge/", {"into": other.pk, "candidate": run.leader_id}, follow=True)
    assert "The next generation will merge" in page.text
    assert (page.context["run"].next_parent, page.context["run"].next_partner) == (other, run.leader)


def test_a_program_cannot_be_merged_with_itself(world):
    run = evolve(world, LEAN, external=True)
    with pytest.raises(Refused, match="two programs"):
        steering.merge(run.baseline, run.baseline, steering.Actor())
