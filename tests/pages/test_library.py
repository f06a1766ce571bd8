import io
import json
from pathlib import Path

import pytest
from django.test import Client

from benchmarks.models import Dataset, Drafting
from evolution.library import bundles, sharing
from programs import catalogue, publishing
from teams import tokens
from teams.errors import Refused
from tests.scripted.models import NOTES, jsonl, replacing, rows
from tests.world import World

SMALL = rows(2, 6)


def test_a_name_means_its_production_version(world):
    old, new = world.program(), world.program(NOTES + "\n", "newer")
    publishing.publish(old, "support", world.owner, production=True)
    latest = publishing.publish(new, "support", world.owner)
    assert [catalogue.find(world.team, name) for name in ("support", "support@2")] == [old, new]
    publishing.promote(latest, world.owner)
    assert catalogue.find(world.team, "support@production") == new


def test_a_share_shows_no_dataset_text_unless_asked_and_warns_of_quotes(world):
    quote = "The hammock is in the far cupboard under the stairs"
    world.script.reflect = lambda brief: replacing(
        "KEEP = 3", f"KEEP = 9\n# {quote}", f"Note: {quote}", "It lost kettle0x0."
    )
    run = world.evolve(world.dataset([*SMALL, {"scope": "house0", "time": "2025-01-01", "text": quote}]), generations=1)
    plain, full = (
        Client().get(sharing.share(run, world.owner, with_text=each).get_absolute_url()).text for each in (False, True)
    )
    assert [words in plain for words in ("kettle0x0", "Where is the", "Note: The", "holds words from the data")] == [
        False,
        False,
        False,
        True,
    ]
    assert [words in full for words in ("It lost kettle0x0", "Where is the")] == [True, True]
    assert not any(case.question in full for case in run.bench.dataset.cases.filter(sealed=True))
    assert "hammock is in the far cupboard" in world.client().get(f"/runs/{run.pk}/share/").text
    file = world.client().post(f"/runs/{run.pk}/share/", {"download": ""}).text
    assert ("--accent" in file, "href=" in file, "<script" in file) == (True, False, False)


def test_a_bundle_moves_a_lineage_with_its_scores_marked_as_reported(world):
    run, other = world.evolve(world.dataset(SMALL), generations=1), World(world.server, "other")
    bundle = bundles.bundle(run.candidates.get(number=1).program).encode()
    page = other.client().post("/library/import/", {"bundle": io.BytesIO(bundle)}, follow=True)
    assert (
        "reported, not measured here" in page.text,
        page.context["program"].parent.source,
        page.context["scores"],
    ) == (True, NOTES, [])
    for data, words in (
        (bundle.replace(b"item.fact", b"item.oops"), "fails its checks"),
        (b"[]", "not an Mstar bundle"),
        (b'{"version": 2}', "Upgrade Mstar"),
    ):
        with pytest.raises(Refused, match=words):
            bundles.unbundle(other.team, data, other.owner)


def test_a_bundle_of_format_1_opens(world):
    program = bundles.unbundle(
        world.team, (Path(__file__).parents[1] / "fixtures" / "bundle-1.json").read_bytes(), world.owner
    )
    assert (program.title, program.parent.title, program.reported[0]["split"]) == ("Keep 4", "Notes", "open")


def test_the_playground_shows_two_programs_side_by_side(world):
    client, blind = world.client(), catalogue.builtin(world.team, "no-memory")
    seeing = publishing.publish(world.program(), "notes", world.owner).program
    form = {
        "first": seeing.pk,
        "second": blind.pk,
        "agent": world.agent.pk,
        "text": "2026-01-01 The kettle is in the attic\n\nHello",
        "question": "Where is the kettle?",
    }
    address = client.post("/playground/", form).url
    world.drain()
    assert [play.result["answer"] for play in client.get(address).context["plays"]] == ["attic", "unknown"]


def test_a_memory_is_browsed_free_and_searched(world):
    evaluation, client = world.evaluate(dataset=world.dataset(SMALL), split="static"), world.client()
    address, calls = (
        f"/evaluations/{evaluation.pk}/memory/{evaluation.steps.first().scope_id}/",
        len(world.server.calls),
    )
    client.post(address)
    world.drain()
    assert (
        [client.get(address, {"q": words}).context["page"].paginator.count for words in ("", "KETTLE", "%")],
        len(world.server.calls),
    ) == ([6, 1, 0], calls)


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
    assert ([(case.origin[:13], bool(case.evidence)) for case in cases], Drafting.objects.count()) == (
        [("model-written", True)] * 2,
        0,
    )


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
    assert ("Transfer matrix" in page.text, board[1].behind.sign, Dataset.objects.first().openings.count()) == (
        True,
        -1,
        0,
    )
    assert sorted(seed.pk for seed in client.get(evolve).context["seeds"]) == sorted(programs)


def test_the_api_drives_a_run_from_upload_to_export(world):
    api = Client(HTTP_AUTHORIZATION=f"Bearer {tokens.issue(world.team, world.owner, 't', read_only=False)}")

    def post(path, **body):
        return api.post(f"/api/v1{path}", body, "application/json").json()

    file = io.BytesIO(jsonl(SMALL).encode())
    file.name = "houses.jsonl"
    assert api.post("/api/v1/datasets", {"files": file}).json()["cases"] == 12
    seed = post("/programs", source=NOTES)["name"]
    run = post(
        "/runs", dataset="houses", seeds=[seed], agent="agent", reflector="external", review="every", generations=1
    )["run"]
    world.drain()
    assert post(f"/runs/{run}/patches", patch="nothing")["error"]["code"] == "bad_request"
    patch = post(f"/runs/{run}/patches", patch=replacing("KEEP = 3", "KEEP = 6"))["id"]
    world.drain()
    assert api.get("/api/v1/patches?status=waiting").json()["count"] == 1
    assert [post(f"/patches/{patch}/decision", decision="approve").get("error") for _ in range(2)][1][
        "code"
    ] == "conflict"
    world.drain()
    report = api.get(f"/api/v1/runs/{run}").json()
    assert (
        report["status"],
        report["test"]["best"],
        len(api.get(f"/api/v1/runs/{run}/events?limit=2").json()["items"]),
    ) == ("finished", 1, 2)
    assert post(f"/runs/{run}/forks", program=report["best"], guidance="More.")["programs"][0]["score"] == 1
    assert api.get(f"/api/v1/programs/{report['programs'][1]['id']}/export").content[:2] == b"PK"
    assert json.loads(api.get("/api/v1/nowhere").content)["error"]["code"] == "not_found"
