import html
import json
import re
from contextlib import closing
from datetime import datetime, timedelta

import pytest

from deployments import recalls, stores
from deployments.recalls import Search
from mstar_runtime.serving.journal import Journal
from mstar_runtime.serving.store.events import sortable
from providers import keys
from teams.models import AuditEntry, Role
from tests.deployments.traffic import ADDRESS, QUESTION, in_files, publish, run, serving
from tests.scripted.models import LEAN

PRIVATE = ["dana", "Quince", QUESTION, "Medlar", "years ago", "rhubarb", "find_order", "moved"]


def link(page, text):
    return html.unescape(re.search(rf'href="([^"]+)"[^>]*>{re.escape(text)}<', page.text)[1])


def logged(journal, count, **body):
    """Log recalls two at a time, so that a page can end between two of one time."""
    with journal.database.transaction() as sql:
        for n in range(count):
            record = {"question": f"q{n}.", "sources": [], "degraded": n == 7, "feedback": None}
            record["version"] = f"support@{1 + n % 2}"
            time = sortable(datetime(2026, 1, 1) + timedelta(seconds=(n + 1) // 2))
            row = (f"{n:04}", f"s{n % 3}", time, 2**40, journal.encoded(record | body.get(f"n{n}", {})))
            sql("INSERT INTO recalls VALUES (?, ?, ?, ?, ?)", *row)


@pytest.fixture
def journal():
    journal = Journal(":memory:")
    yield journal
    journal.close()


def every(journal, search):
    found = recalls.search(journal, search)
    ids = [int(each.id) for each in found.recalls]
    while found.older:
        found = recalls.search(journal, search, found.older)
        ids += [int(each.id) for each in found.recalls]
    return ids


def test_paging_gives_each_match_once_whatever_the_window(journal, monkeypatch):
    said = {"feedback": {"helpful": False, "comment": 'The "ÉTÉ" one'}}
    logged(journal, 600, n3=said, n4={"feedback": {"helpful": True}}, n5={"question": '"feedback": null'})
    monkeypatch.setattr(recalls, "WINDOW", 71)
    assert every(journal, Search()) == list(range(599, -1, -1))
    assert every(journal, Search(scope="s1", version=2)) == list(range(595, 0, -6))
    assert every(journal, Search(words='"été" q3.')) == [3]
    assert every(journal, Search(words="degraded")) == []
    assert [every(journal, Search(only=each)) for each in ("failed", "feedback", "degraded")] == [[3], [4, 3], [7]]
    assert recalls.search(journal, Search(only="failed")).read == 2


@pytest.mark.parametrize("search", [Search(), Search(only="failed"), Search(scope="rare")])
def test_a_page_does_no_more_work_in_a_longer_log(search):
    def steps(count):
        with closing(Journal(":memory:")) as journal:
            logged(journal, count)
            recalls.index(journal)
            taken = []
            journal.database._connection.set_progress_handler(lambda: taken.append(1), 10)
            recalls.search(journal, search)
            return len(taken)

    assert steps(3_000) < steps(300) + 20


def test_a_search_that_stops_short_says_so_and_goes_on(world, monkeypatch):
    deployment, _ = serving(world)
    monkeypatch.setattr(recalls, "WINDOW", 1)
    client = world.client()
    first = client.post(f"/deployments/{deployment.pk}/recalls/", {"words": "TEA"}, follow=True)
    assert "and found none" in first.text
    assert "No recall matches" not in first.text
    assert "What do I like?" in client.get(first.request["PATH_INFO"] + link(first, "Search further back")).text


def test_a_member_traces_a_wrong_answer_and_neither_addresses_nor_the_audit_hold_its_text(world):
    deployment, recall = serving(world)
    client, log = world.client(world.person("mia")), f"/deployments/{deployment.pk}/recalls/"
    found = client.post(log, {"words": "Quince", "scope": "dana", "only": "failed"}, follow=True)
    assert "What do I like?" not in found.text
    page = client.get(link(found, QUESTION))
    assert all(each in page.text for each in [*PRIVATE[:-1], "reported as wrong"])
    assert page.context["version"] == deployment.live
    assert ">support@1</td>" in found.text
    assert "no-store" in page["Cache-Control"]
    memory = client.get(link(page, "This customer's memory"))
    assert ADDRESS in memory.text
    assert "tea" not in memory.text.replace("team", "")
    assert client.post(log, {"words": recall}, follow=True).request["PATH_INFO"] == f"{log}{recall}/"
    assert QUESTION in client.get(f"{log}?version=1").text
    looks = list(AuditEntry.objects.filter(actor="mia").order_by("pk").values_list("action", flat=True))
    assert [each.split(" in the")[0] for each in looks[:3]] == [
        "searched the recalls",
        f"read the recall {recall}",
        "read a customer's memory",
    ]
    addresses = [found.redirect_chain[0][0], *re.findall(r'href="([^"]+)"', page.text + memory.text)]
    assert not [each for each in PRIVATE if each in str([looks, addresses])]


def test_a_viewer_sees_no_text_and_cannot_search_for_it(world):
    deployment, recall = serving(world)
    client, log = world.client(world.person("vi", Role.VIEWER)), f"/deployments/{deployment.pk}/recalls/"
    for address in (log, f"{log}{recall}/"):
        page = client.get(address).text
        assert "wrong" in page
        assert not [each for each in PRIVATE if each in page]
    assert len(client.get(f"{log}?words=Quince&scope=dana").context["found"].recalls) == 2
    shared = world.client().post(log, {"words": "Quince"})["Location"]
    refused = [shared, *(f"/deployments/{deployment.pk}/{part}/1/" for part in ("customers", "episodes"))]
    assert [client.get(each).status_code for each in refused] == [403] * 3


@pytest.mark.parametrize("secret", ["sk-a-key", json.dumps(["another", {"words": "sk-a-key"}])])
def test_a_searchs_address_decrypts_nothing_else(world, secret):
    deployment, _ = serving(world)
    page = world.client().get(f"/deployments/{deployment.pk}/recalls/", {"for": keys.encrypt(secret)})
    assert "Search again" in page.text
    assert "sk-a-key" not in page.text


def test_an_expired_recall_is_on_no_page(world):
    deployment, recall = serving(world)
    run(deployment, "UPDATE recalls SET expires = 1 WHERE id = ?", recall)
    log = f"/deployments/{deployment.pk}/recalls/"
    assert QUESTION not in world.client().get(log).text
    assert world.client().get(f"{log}{recall}/").status_code == 404


@pytest.mark.parametrize("declared", ["", "STATEFUL_READ = True\n"])
def test_asking_another_version_changes_neither_the_log_nor_the_memory(world, declared):
    deployment, recall = serving(world)
    publish(world, LEAN.replace("[-KEEP:])", "[-KEEP:]).upper()") + declared)
    before = [run(deployment, f"SELECT * FROM {table}") for table in ("events", "recalls")]
    page = world.client().post(f"/deployments/{deployment.pk}/recalls/{recall}/", {"version": 2})
    assert page.context["again"].degraded == ""
    assert "12 QUINCE LANE" in page.text
    assert [run(deployment, f"SELECT * FROM {table}") for table in ("events", "recalls")] == before


def test_a_correction_reaches_the_next_recall_and_an_open_page_cannot_undo_it(world):
    deployment, _ = serving(world)
    client, address = world.client(world.person("mia")), f"/deployments/{deployment.pk}/episodes/1/"
    with stores.opened(deployment) as memory:
        assert "Quince" in memory.read(QUESTION, "dana")
        assert "needs some text" in client.post(address, {"text": " "}).text
        assert "Sloe Street" in client.post(address, {"text": "I live in\r\nSloe Street."}, follow=True).text
        assert client.post(address, {"text": ADDRESS}).status_code == 404
        assert memory.read(QUESTION, "dana") == "I live in\nSloe Street."


def test_a_member_forgets_an_episode_with_the_recalls_that_quote_it(world):
    deployment, _ = serving(world)
    assert in_files(deployment, "Quince")
    client = world.client(world.person("mia"))
    page = client.post(f"/deployments/{deployment.pk}/episodes/1/", {"forget": ""}, follow=True).text
    assert "What do I like?" in page
    assert not any(in_files(deployment, each) for each in ("Quince", "Medlar", QUESTION))
