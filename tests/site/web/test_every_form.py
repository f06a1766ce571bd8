"""Every route that changes something acts once, and on the team of its page. One with no form here fails the test."""

from urllib.parse import urlsplit

import pytest
from django.apps import apps
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import transaction
from django.test import Client

from benchmarks.evaluation import marking
from benchmarks.models import CaseResult, Evaluation
from deployments.models import Deployment
from evolution.control import runs
from evolution.library import bundles
from evolution.models import Patch
from intake import forgetting
from mstar_runtime.sandbox.trust import sha256_of
from mstar_site.operations.backups import APPS
from programs import approvals, publishing
from programs.models import Program
from teams import accounts, tokens
from teams.models import Membership, Role, Team, User
from teams.stale_forms import stamp
from tests.scripted.models import NOTES, jsonl, replacing, rows
from tests.site.web.furnishing import furnish
from tests.site.web.routes import NEEDS, addresses
from tests.world import KEY

pytestmark = pytest.mark.searches

PASSWORD = "a long enough phrase"
EDIT = NOTES.replace("KEEP = 3", "KEEP = 9")
STORE_NOTHING = """sign-in sign-out switch-team test-model test-memory-service unknown api-root openapi-json
    test-connection openapi-view estimate_run estimate_comparison list_datasets list_runs list_programs list_comparisons
    get_run get_dataset get_drafting test-source recalls list_deployments get_deployment estimate_deployment"""
METHODS = {"change_run": "PATCH", "rename_entry": "PATCH", "edit_draft": "PATCH"}
METHODS |= dict.fromkeys(("delete_run", "delete_dataset", "unpublish_entry", "discard_drafting"), "DELETE")
METHODS["end_deployment"] = "DELETE"


def bodies(world, ids):
    models = {"agent": str(world.agent.pk), "embedder": str(world.embedder.pk)}
    run = models | {"dataset": "houses@1", "preset": "quick", "reflector": str(world.reflector.pk)}
    case = {
        "scope": runs.find(world.team, "last").bench.dataset.scopes.first().name,
        "question": "Why?",
        "answer": "So",
    }
    counted = forgetting.forget(world.team, None, case["scope"], confirmed=False)
    passwords = {"new_password1": PASSWORD, "new_password2": PASSWORD}
    program, patch = ids["programs"], {"patch": replacing("KEEP = 3", "KEEP = 9"), "title": "Nine"}
    bundle = bundles.bundle(Program.objects.get(pk=program))
    result = CaseResult.objects.get(pk=ids["results"])
    unmarked = marking.sample(Evaluation.objects.get(pk=ids["evaluations"]))
    empty = """delete-run delete-comment score-anyway retry unpublish promote share-program share-run revoke-share
        delete-connection withdraw-model withdraw-invitation revoke-link revoke-token delete_run delete_dataset
        unpublish_entry retry_evaluation use_tool fork_run approval approve_program withdraw_approval
        remove-memory-service remove-source"""
    forms = {
        empty: {},
        "new-run fork start_run": run,
        "comment-on-patch comment-on-program": {"text": "Hm."},
        "patch decide_patch": {"decision": "approve"},
        "propose propose_patch": patch,
        "add-case change-case": case,
        "account sign-in-link": passwords,
        "comparison spend change_run": {"max_calls": 900},
        "rename-entry rename_entry publish publish_program": {"name": "help"},
        "new-team new-token connection": {"name": "another"},
        "new-connection edit-connection": {"name": "b", "base_url": world.server.url, "key": KEY},
        "new-memory-service": {"name": "staging", "address": world.server.url},
        "new-source": {"name": "handbook", "address": world.server.url + "?q={query}"},
        "memory-service-token": {"token": KEY},
        "steer": {"form": "settings", "guidance": "Dates."},
        "lessons": {"text": "Dates help."},
        "act": {"name": "Renamed"},
        "steer_run": {"action": "extend"},
        "edit-patch": {"action": "approve", "source": EDIT},
        "write-child": {"action": "child", "source": EDIT, "title": "Nine"},
        "add_program": {"title": "Nine", "source": EDIT},
        "approvals": {"withdraw": sha256_of(Program.objects.get(pk=program).source)},
        "marks": {f"answer-{key}": "right" for key in unmarked},
        "overrule": {f"answer-{marking.key_of(result)}": "wrong"},
        "memory": {"question": "What?"},
        "import-bundle": {"bundle": ("a.json", bundle)},
        "playground": models | {"first": program, "text": "A note.", "question": "What?"},
        "new-comparison": models | {"programs": [program], "datasets": ["houses@1"], "cases": 2},
        "start_comparison": models | {"programs": ["winner"], "datasets": ["houses"]},
        "forget": {"scope": case["scope"], "forget": "", "shown": stamp(((case["scope"], None, ""), counted))},
        "forget_scope": {"scope": case["scope"], "yes": True},
        "delete-dataset": {"name": "houses"},
        "restore-version delete-version": {},
        "deploy": {"deploy": "", "shown": stamp(("", ""))},
        "deploy_name": {"name": "winner"},
        "roll-back roll_back_deployment rotate-token rotate_deployment_token end_deployment": {},
        "canary": {"candidate": 1, "share": 20, "start": 1},
        "end-canary": {"canary": 1_000},
        "steer-build": {"cancel": ""},
        "recall": {"answer": "So"},
        "served-episode": {"forget": ""},
        "deployment-feedback": {"dataset": "flats", "hours": 1},
        "end-deployment": {"name": "served"},
        "new-upload": {"files": ("a.csv", "text\nA note.")},
        "load_dataset": {"files": ("more.jsonl", jsonl(rows(1, 4)))},
        "upload": {"name": "more", "import": ""},
        "catalogue": {"benchmark": "sample"},
        "draft-cases": {"agent": world.agent.pk, "count": 2, "start": ""},
        "drafting": {"discard": ""},
        "start_drafting": {"model": "agent", "cases": 2},
        "discard_drafting": {},
        "resume_drafting": {"max_calls": 900},
        "edit_draft": {"answer": "So"},
        "decide_drafts": {"decision": "accept", "drafts": [1]},
        "price-model": {"input": 7, "output": 9},
        "pace-model": {"concurrency": 2},
        "webhook": {"url": world.server.url},
        "invite": {"role": Role.VIEWER},
        "invitation": {"username": "new", "password1": PASSWORD, "password2": PASSWORD},
        "member": {"role": Role.ADMIN},
    }
    return {name: body for names, body in forms.items() for name in names.split()}


def made_possible(name, path, world, ids):
    """The address, once there is something for the route to do."""
    if name in ("propose", "propose_patch", "use_tool"):
        return path.replace(f"runs/{ids['runs']}/", f"runs/{ids['external']}/")
    if name in ("restore-version", "delete-version"):
        first = world.dataset(rows(1, 2), "sheds")
        world.dataset(rows(1, 3), "sheds")
        return path.replace(f"datasets/{ids['datasets']}/", f"datasets/{first.pk}/")
    if name == "sign-in-link":
        return accounts.sign_in_path(User.objects.get(username="colleague"), world.owner)
    if name in ("approvals", "withdraw_approval"):
        approvals.approve(world.team, Program.objects.get(pk=ids["programs"]).source, "Notes", world.owner)
    if name == "end-canary":
        served = Deployment.objects.get(pk=ids["deployments"])
        served.canaries.create(pk=1_000, candidate=served.previous, control=served.live, share=0.2)
    if name == "steer-build":
        publishing.promote(Deployment.objects.get(pk=ids["deployments"]).previous, world.owner)
    if name == "score-anyway":
        Patch.objects.filter(pk=ids["patches"]).update(status="failed", rehearsal={"clearly_worse": True}, source=EDIT)
    if name in ("retry", "retry_evaluation"):
        lost = CaseResult.objects.filter(evaluation=ids["evaluations"]).first()
        CaseResult.objects.filter(pk=lost.pk).update(score=None)
        Evaluation.objects.filter(pk=ids["evaluations"]).update(lost=[[lost.case_id, lost.case.scope_id, "filtered"]])
    return urlsplit(path).path


def stored():
    models = [model for model in apps.get_models() if model._meta.app_label in APPS]
    return {
        (model.__name__, row.get("team_id"), repr(row | {"used_at": None}))
        for model in models
        for row in model.objects.values()
    }


def send(client, name, path, body, page):
    files = {field: SimpleUploadedFile(v[0], v[1].encode()) for field, v in body.items() if isinstance(v, tuple)}
    if not path.startswith("/api/"):
        return client.post(path, body | files | page)
    if files:
        return client.post(path, files)
    return getattr(client, METHODS.get(name, "POST").lower())(path, body, "application/json")


def test_each_acts_once_and_on_the_team_of_its_page(world):
    external = world.evolve(world.dataset(rows(1, 10), "flats"), external=True)
    furnished = furnish(world)
    ids, other = furnished[0] | {"external": external.pk}, Team.objects.create(name="other")
    Membership.objects.create(team=other, user=world.owner, role=Role.ADMIN)
    known, secret, wrong = bodies(world, ids), tokens.issue(world.team, world.owner, "api", read_only=False), []
    changing = {name for name, roles in NEEDS.items() if roles[1] is not None} - {*STORE_NOTHING.split()}
    assert changing == known.keys(), "give each route that changes something a form in `bodies`"
    for name, address, _ in addresses(furnished):
        if name not in known:
            continue
        with transaction.atomic():
            path, client = made_possible(name, address, world, ids), world.client()
            client.post(f"/account/teams/{other.pk}/")  # in another tab
            client = Client() if name in ("invitation", "sign-in-link") else client
            client.defaults |= {"HTTP_AUTHORIZATION": f"Bearer {secret}", "HTTP_IDEMPOTENCY_KEY": "once"}
            page, before = {"form_key": "once", "team": world.team.pk}, stored()
            first, between = send(client, name, path, known[name], page), stored()
            second, after = send(client, name, path, known[name], page), stored()
            faults = {
                f"did nothing ({first.status_code})": before == between or first.status_code > 302,
                "acted twice": between != after,
                "answered otherwise": (first.status_code, first.get("Location"))
                != (second.status_code, second.get("Location")),
                # A password is a person's own, so each of their teams audits its change.
                "acted on the other team": name != "account" and other.pk in {team for _, team, _ in before ^ after},
            }
            wrong += [f"{name} {fault}" for fault, found in faults.items() if found]
            transaction.set_rollback(True)
    assert wrong == []
