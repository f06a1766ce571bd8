"""Every route, as each kind of person. A route that is not listed here fails the test."""

import re

import pytest
from asgiref.sync import async_to_sync, sync_to_async
from asgiref.testing import ApplicationCommunicator
from django.db import transaction
from django.test import Client
from django.utils.html import escape

from benchmarks.models import Evaluation
from deployments import flow
from deployments.models import Deployment
from evolution.models import Patch
from evolution.search import verdicts
from evolution.views.consumers import socket_patterns
from providers.models import StoredReply
from teams import membership, tokens
from tests.deployments.traffic import serving
from tests.scripted.models import NOTES, keep_more, read_off, replacing, rows
from tests.site.web.forms import forms_of
from tests.site.web.furnishing import MARKUP, furnish
from tests.site.web.routes import MEMBER, NEEDS, OWN, PUBLIC, VIEWER, addresses, routes
from tests.world import KEY, World
from workers import push

pytestmark = pytest.mark.searches


def attempt(user, path, method):
    """What it changes is undone."""
    client = Client()
    with transaction.atomic():
        if user:
            client.force_login(user, "django.contrib.auth.backends.ModelBackend")
            if path.startswith("/api/"):
                client.defaults["HTTP_AUTHORIZATION"] = (
                    f"Bearer {tokens.issue(user.memberships.get().team, user, 't', read_only=False)}"
                )
        response = client.generic(method, path, "{}", "application/json")
        transaction.set_rollback(True)
    return response


def test_every_route_as_an_outsider_another_team_a_viewer_and_a_member(world):
    assert {name for name, _ in routes()} - NEEDS.keys() == set(), "say in ROUTES who may use these"
    assert len(socket_patterns) == 1
    people = {VIEWER: world.person("viewer", VIEWER), MEMBER: world.person("member", MEMBER)}
    stranger, wrong = World(world.server, "other").owner, []
    for name, path, of_a_row in list(addresses(furnish(world))):
        for method in ("GET", "POST", "PATCH", "DELETE") if path.startswith("/api/") else ("GET", "POST"):
            need = NEEDS[name][method != "GET"]
            outsider, other = (attempt(user, path, method) for user in (None, stranger))
            if need != PUBLIC and not (
                outsider.status_code in (401, 405) or outsider.get("Location", "").startswith("/sign-in/")
            ):
                wrong.append(("outsider", method, path, outsider.status_code))
            if need != PUBLIC and (
                (of_a_row and other.status_code not in (404, 405, 422)) or b"onerror" in other.content
            ):
                wrong.append(("other team", method, path, other.status_code))
            for role, user in people.items() if need not in (PUBLIC, OWN) else ():
                status = attempt(user, path, method).status_code
                allowed = (
                    (405,)
                    if need is None
                    else (403, 405)
                    if role < need
                    else (200, 405)
                    if method == "GET"
                    else (200, 201, 204, 302, 400, 405, 409, 422)
                )
                wrong += [] if status in allowed else [(role.label, method, path, status)]
    assert not wrong, "\n".join(map(str, wrong))


def test_once_a_store_has_flowed_into_a_dataset_viewers_read_its_verdicts_and_none_of_its_text(world):
    said, viewer = "confidential", world.person("viewer", VIEWER)
    furnished = furnish(world, said)
    Patch.objects.update(flags=[f"Copies from the examples: {said}"])
    world.script.answer = read_off
    deployment = Deployment.objects.get()
    asked = [each | {"question": f"{each['question']} {said}"} if "question" in each else each for each in rows()]
    gainer = world.evolve(world.dataset(asked, name="larger"), generations=3)
    run, dataset = gainer.get_absolute_url(), deployment.dataset.get_absolute_url()
    paths = [path for name, path, _ in addresses(furnished) if NEEDS[name][0] == VIEWER]
    paths += [f"{page}?tab={tab}" for page in (run, dataset) for tab in ("cases", "memory", "episodes", "changes")]
    paths += [f"{run}verdict/", f"/programs/{gainer.leader.program_id}/compare/?with={gainer.baseline.program_id}"]

    def quoting(user):
        return {path for path in paths if said.encode() in attempt(user, path, "GET").content}

    before = quoting(viewer)
    assert {f"{run}verdict/", f"{dataset}?tab=episodes", "/api/v1/patches", "/inbox/", paths[-1]} <= before
    for name in (deployment.dataset.name, "larger"):  # the first stays hidden when it is no longer linked
        flow.link(deployment, world.owner, name, 24)
        world.drain()
    assert quoting(viewer) == set()
    assert quoting(world.person("member", MEMBER)) >= before
    verdict = world.client(viewer).get(run, follow=True)
    assert "viewers see only its verdict" in verdict.text
    assert escape(verdicts.answer(gainer.verdict)) in verdict.text
    assert "needs the member role" in attempt(viewer, dataset, "GET").text


def test_a_verdict_on_other_data_shows_a_viewer_no_diagnosis_from_a_run_on_customers_text(world):
    world.script.reflect = lambda brief: keep_more(brief).replace("Diagnosis: ", "Diagnosis: confidential ")
    child = world.evolve(generations=1).candidates.get(number=1).program
    world.script.reflect = lambda brief: f"Parent: {child.name}\n" + replacing("KEEP = 4", "KEEP = 9")
    rival = world.program(NOTES.replace("KEEP = 3", "KEEP = 5"), "five")
    run = world.evolve(world.dataset(name="public"), seeds=[rival, child], generations=1)
    viewer, page = world.client(world.person("viewer", VIEWER)), f"{run.get_absolute_url()}verdict/"
    assert "confidential" in viewer.get(page).text
    flow.link(serving(world)[0], world.owner, "houses", 24)
    world.drain()
    assert "confidential" not in viewer.get(page).text
    assert "Old notes are dropped." in viewer.get(page).text


def test_on_every_page_markup_stays_text_and_no_key_or_none_shows(world):
    client, seen = world.client(), 0
    pages = [
        path
        for name, path, _ in addresses(furnish(world))
        if NEEDS[name][0] is not None and not path.startswith("/api/")
    ]
    run, dataset = (
        next(path for path in pages if re.fullmatch(rf"/{kind}/\d+/", path)) for kind in ("runs", "datasets")
    )
    pages += [
        *(f"{run}?tab={tab}" for tab in ("diff", "source", "cases", "memory")),
        f"{dataset}?tab=episodes",
        f"{dataset}?tab=cases",
    ]
    for path in pages:
        response = client.get(path, follow=True)
        assert response.status_code == 200 or "spent" in path, path
        if response["Content-Type"].startswith("text/html"):
            assert "default-src 'none'" in response["Content-Security-Policy"]
            assert MARKUP not in response.text, path
            assert not re.search(
                rf"{KEY}|>\s*(None|nan|NaN)\b(?!</span>| is| was| means|\.)|: None|\{{[{{%]",
                response.text.partition('class="code"')[0],
            ), path
            for form in filter(lambda form: form["buttons"], forms_of(response)):
                assert {"form_key", "team"} <= form["fields"].keys(), path
                careful = (
                    len(form["buttons"]) < 2 or "disabled" in form["buttons"][0] or "data-enter" in form["buttons"][0]
                )
                assert careful or not form["typable"], f"Enter would press one of several buttons on {path}"
            seen += "&lt;img src=x" in response.text
    table = client.get(f"{Evaluation.objects.earliest('pk').get_absolute_url()}results.csv").text
    assert seen > 25
    assert "\"'=1+" in table
    assert '"=' not in table


def test_stored_replies_never_cross_teams(world):
    other = World(world.server, "other")
    first, second = (each.evaluate(cases=3) for each in (world, other))
    assert second.account.calls == first.account.calls
    assert second.account.replays == 0
    assert StoredReply.objects.filter(team=other.team).count() == first.account.calls


def test_removing_a_person_or_revoking_a_link_or_token_ends_access(world):
    person = world.person("leaver")
    client, secret, program = (
        world.client(person),
        tokens.issue(world.team, person, "t", read_only=True),
        world.program(),
    )
    api = Client(HTTP_AUTHORIZATION=f"Bearer {secret}")
    client.post(f"/programs/{program.pk}/share/")
    link = program.shares.get()
    assert [
        client.get(program.get_absolute_url()).status_code,
        api.get("/api/v1/runs").status_code,
        api.post("/api/v1/runs").status_code,
    ] == [200, 200, 403]
    assert Client().get(link.get_absolute_url()).status_code == 200
    client.post(f"/shares/{link.pk}/revoke/")
    membership.set_role(person.memberships.get(), None, world.owner)
    assert [
        client.get(program.get_absolute_url()).status_code,
        api.get("/api/v1/runs").status_code,
        Client().get(link.get_absolute_url()).status_code,
    ] == [404, 401, 404]


@pytest.fixture
def socket(world, monkeypatch):
    from mstar_site.asgi import application

    monkeypatch.setattr(push, "_loop", None)

    async def connect(user, origin="http://localhost:8000", path="/ws/"):
        cookie = (await sync_to_async(world.client)(user)).cookies["mstar_session"].value if user else ""
        headers = [
            (b"host", b"localhost:8000"),
            (b"origin", origin.encode()),
            (b"cookie", f"mstar_session={cookie}".encode()),
        ]
        connection = ApplicationCommunicator(application, {"type": "websocket", "path": path, "headers": headers})
        await connection.send_input({"type": "websocket.connect"})
        return connection, (await connection.receive_output(10))["type"] == "websocket.accept"

    return connect


def test_a_socket_needs_sign_in_and_its_own_origin_hears_only_its_team_and_closes_on_removal(world, socket):
    import asyncio

    viewer, stranger, run = world.person("viewer", VIEWER), World(world.server, "other").owner, world.start()

    @async_to_sync
    async def story():
        push.send_from(asyncio.get_running_loop())
        refused = [
            await socket(None),
            await socket(viewer, "http://localhost:9999"),
            await socket(viewer, ""),
            await socket(viewer, path="/other/"),
        ]
        assert [accepted for _, accepted in refused] == [False] * 4
        (own, _), (other, _) = await socket(viewer), await socket(stranger)
        await sync_to_async(push.hint)(run.lane)
        assert (await own.receive_output(10))["text"] == f'{{"lanes": [{run.account.lane_id}]}}'
        await sync_to_async(lambda: membership.set_role(viewer.memberships.get(), None, world.owner))()
        assert (await own.receive_output(10))["type"] == "websocket.close"
        assert await other.receive_nothing()

    story()
