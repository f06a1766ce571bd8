import re
from importlib import import_module

import pytest
from django.apps import apps
from django.core.management.sql import emit_post_migrate_signal
from django.test import Client

from evolution.control import reviews, steering
from evolution.library import sharing
from evolution.models import Patch, Run, Share
from programs.models import Program
from teams import membership
from teams.models import Membership, Role
from tests.evolution.library.shelves import SMALL
from tests.scripted.models import LEAN, read_off, replacing, rows
from tests.world import World

pytestmark = pytest.mark.searches

OF_THE_DATA = {"zzquestion", "zzexpected", "zzanswer", "zzcategory", "zzrun", "zzdataset"}
OF_THE_SOURCE = {"zztitle", "zzdiagnosis", "zzsource", "zzfield"}


def marked(record):
    record = record | {"scope": f"zzscope-{record['scope']}"}
    if "text" in record:
        return record | {"text": f"zzepisode 4417. {record['text']}"}
    record |= {"answer": f"{record['answer']} zzexpected"}
    return record | {"question": f"{record['question']} zzquestion", "category": f"zzcategory-{record['category']}"}


@pytest.fixture
def run(world):
    """Every text that a person or a model wrote for it has a marker."""
    world.script.reflect = lambda brief: replacing("KEEP = 3", "KEEP = 9  # zzsource 4417", "zztitle", "zzdiagnosis")
    world.script.answer = lambda call: f"{read_off(call)} zzanswer"
    records = [marked(each) for each in rows(2, 8)]
    seed = world.program(LEAN.replace("fact: str", "zzfield: str").replace("(raw_text)", "(raw_text or item.zzfield)"))
    run = world.evolve(world.dataset(records, "zzdataset"), seeds=[seed], generations=1, review="every")
    steering.rename(run, "zzrun", steering.Actor())
    reviews.decide(Patch.objects.get(), "approve", world.person("zzmember"), "zzreason")
    run = world.drain(run)
    Program.objects.filter(evolved=True).update(writer="zzmember")
    return run


def markers(text):
    return set(re.findall(r"zz[a-z]+", text))


def preview(world, subject, **choices):
    """Its page, and the body of its form."""
    context = world.client().get(f"{subject.get_absolute_url()}share/", choices).context
    return context["report"], {"seen": context["seen"], **choices}


def send(world, subject, body):
    return world.client().post(f"{subject.get_absolute_url()}share/", body)


def shown(link):
    return Client().get(link.get_absolute_url()).text.partition("<main>")[2].rpartition("</main>")[0]


def share(world, subject, **choices):
    send(world, subject, preview(world, subject, **choices)[1])
    return shown(Share.objects.latest("pk"))


def test_a_report_holds_only_the_text_that_was_chosen(world, run):
    program = run.leader.program
    assert markers(share(world, run)) == set()
    assert markers(share(world, program)) == set()
    assert markers(share(world, run, with_text="on")) == OF_THE_DATA
    assert markers(share(world, run, with_source="on")) == OF_THE_SOURCE
    assert markers(share(world, program, with_text="on", with_source="on")) == OF_THE_SOURCE | {"zzdataset"}
    whole = share(world, run, with_text="on", with_source="on")
    assert [case for case in run.bench.dataset.cases.filter(sealed=True) if case.question in whole] == []
    run.tests.all().delete()
    assert "No verdict yet" in share(world, run)
    assert markers(share(world, run)) == set()


def test_the_file_is_the_preview_and_needs_nothing_else(world, run):
    page, body = preview(world, run)
    file = send(world, run, body | {"download": ""}).text
    assert page in file
    assert ".gains" in file
    assert markers(file) == set()
    assert not re.search("href=|<script", file)


def test_a_link_shows_its_preview_though_the_leader_moves(world):
    world.script.reflect = lambda brief: replacing("KEEP = 3", "KEEP = 2")
    run = world.evolve(world.dataset(SMALL), generations=1)
    world.script.reflect = lambda brief: replacing("self.notes[-KEEP:]", "self.notes")
    page, body = preview(world, run, with_source="on")
    steering.add_generations(run, 1, steering.Actor())
    assert world.drain(run).leader != run.leader
    send(world, run, body)
    assert shown(Share.objects.get()) == page


def test_a_choice_that_was_not_previewed_shares_nothing(world):
    program = world.program()
    for body in ({}, preview(world, program)[1], preview(world, world.program(LEAN, "lean"), with_source="on")[1]):
        assert send(world, program, body | {"with_source": "on"}).url.endswith("with_source=on")
    assert not Share.objects.exists()


def test_the_preview_points_out_a_code_from_the_data(world, run):
    assert "<q>4417</q>" in world.client().get(f"/runs/{run.pk}/share/?with_source=on").text


@pytest.mark.parametrize("words", ["4417", "b12x", "marmalade", "Priya", "under the third flowerpot"])
def test_the_check_finds_numbers_codes_answers_names_and_short_phrases(world, words):
    episode = {"scope": "a", "text": "Door 4417, locker B12X, key under the third flowerpot."}
    case = {"scope": "a", "question": "What does Priya like?", "answer": "marmalade", "split": "train"}
    dataset = world.dataset([episode, case, *(each | {"split": "test"} for each in SMALL)])
    assert sharing.quotes({"a": f"# {words}", "b": LEAN}, [dataset]) == {"a": [words], "b": []}


def stored_without_page(world, **fields):
    token = f"old{Share.objects.count()}"
    return Share.objects.bulk_create([Share(team=world.team, token=token, **{"by": world.owner, **fields})])[0]


def test_an_upgrade_freezes_old_links_with_no_more_than_they_showed(world, run, monkeypatch):
    plain, full = (stored_without_page(world, run=run, with_text=each) for each in (False, True))
    program = stored_without_page(world, program=run.leader.program)
    monkeypatch.setattr("evolution.apps.MigrationExecutor.migration_plan", lambda *_: [])
    emit_post_migrate_signal(0, False, "default", plan=["some"])
    assert not Share.objects.filter(page="").exists()
    assert markers(shown(plain)) == set()
    assert "unseen questions" in shown(plain)
    assert not re.search("Category|a month", shown(plain))
    assert markers(shown(full)) == OF_THE_SOURCE | {"zzcategory", "zzrun", "zzdataset"}
    before = shown(program)
    assert world.client().post(f"/datasets/{run.bench.dataset_id}/delete/", {"name": "zzdataset"}).status_code == 302
    assert not Run.objects.exists()
    assert shown(program) == before
    assert markers(before) == set()


def test_a_removed_members_links_end_and_stay_ended(world):
    leaver, other = world.person("leaver"), World(world.server, "other")
    Membership.objects.create(team=other.team, user=leaver, role=Role.MEMBER)
    makers = ((world, leaver), (world, world.owner), (other, leaver))
    links = [sharing.share(each.program(), by, "A report", with_text=False) for each, by in makers]
    membership.set_role(leaver.memberships.get(team=world.team), None, world.owner)
    Membership.objects.create(team=world.team, user=leaver, role=Role.MEMBER)
    assert [Client().get(each.get_absolute_url()).status_code for each in links] == [404, 200, 200]


def test_the_upgrade_ends_the_links_of_members_removed_earlier(world):
    program, stranger = world.program(), World(world.server, "other").owner
    kept, *ended = (stored_without_page(world, program=program, by=by) for by in (world.owner, stranger, None))
    assert [Client().get(each.get_absolute_url()).status_code for each in ended] == [404, 404]
    import_module("evolution.migrations.0009_frozen_shares").end_links_of_those_who_left(apps, None)
    assert list(Share.objects.all()) == [kept]


def test_a_page_lists_the_teams_links_and_revokes_them(world):
    other = World(world.server, "other")
    ours, theirs = (sharing.share(each.program(), each.owner, "A report", with_text=False) for each in (world, other))
    page = world.client().get("/shares/").text
    assert ours.token in page
    assert theirs.token not in page
    assert world.client(world.person("viewer", Role.VIEWER)).get("/shares/").status_code == 403
    after = world.client().post(f"/shares/{ours.pk}/revoke/", {"next": "/shares/"}, follow=True)
    assert "The team has no public link" in after.text


def test_a_link_stays_when_its_maker_becomes_a_viewer(world):
    maker = world.person("maker")
    link = sharing.share(world.program(), maker, "A report", with_text=False).get_absolute_url()
    membership.set_role(maker.memberships.get(), Role.VIEWER, world.owner)
    assert Client().get(link).status_code == 200
