"""Every route, and who may use it."""

import re

from django.urls import URLResolver, get_resolver

from teams.models import Role

PUBLIC, OWN, VIEWER, MEMBER, ADMIN = 0, 5, Role.VIEWER, Role.MEMBER, Role.ADMIN
ROUTES = {  # the least role that may GET, and that may send anything else; None where the method is not offered
    (PUBLIC, None): "healthz shared",
    (PUBLIC, PUBLIC): "sign-in sign-in-link invitation unknown api-root openapi-json openapi-view",
    (None, OWN): "sign-out new-team new-token switch-team revoke-token",
    (OWN, OWN): "account",
    (VIEWER, None): (
        "frame status failures grid compare-in-run home overlay run verdict timeline run-spend brief inbox "
        "evaluation results-file against replay result call library program pair package bundle comparisons "
        "comparison-table datasets dataset dataset-template connections team list_cases list_models list_events "
        "get_brief list_patches get_patch get_program export_program bundle_program list_library get_comparison "
        "deployments deployment "
        "get_evaluation list_results list_tools list_draftings deployment-versions "
    ),
    (VIEWER, MEMBER): (
        "patch marks memory comparison catalogue list_datasets load_dataset list_runs start_run get_run change_run "
        "approvals approval delete_run list_programs add_program list_comparisons start_comparison "
        "recalls recall deployment-feedback "
        "get_drafting discard_drafting canary lessons list_deployments deploy_name "
    ),
    (VIEWER, ADMIN): "spend get_dataset delete_dataset get_deployment end_deployment",
    (MEMBER, MEMBER): (
        "new-run fork steer edit-patch write-child playground share-program share-run new-comparison add-case "
        "served-episode change-case upload draft-cases drafting deploy "
    ),
    (None, MEMBER): (
        "act propose delete-run comment-on-patch import-bundle promote publish comment-on-program revoke-share "
        "rename-entry unpublish rename_entry unpublish_entry new-upload estimate_run steer_run fork_run "
        "decide_patch propose_patch publish_program estimate_comparison retry retry_evaluation score-anyway "
        "restore-version roll-back steer-build rotate-token estimate_deployment roll_back_deployment "
        "rotate_deployment_token end-canary "
        "use_tool overrule approve_program withdraw_approval start_drafting resume_drafting edit_draft decide_drafts "
    ),
    (MEMBER, None): "customer shares list_drafts",
    (ADMIN, None): "audit connection-models memory-service source",
    (ADMIN, ADMIN): "forget new-connection connection edit-connection new-memory-service new-source",
    (None, ADMIN): (
        "delete-comment delete-dataset delete-connection test-model pace-model withdraw-model webhook revoke-link "
        "invite withdraw-invitation member test-memory-service memory-service-token "
        "test-connection price-model "
        "remove-memory-service test-source remove-source forget_scope delete-version end-deployment "
    ),
}
NEEDS = {name: roles for roles, names in ROUTES.items() for name in names.split()}


def routes(resolver=None, prefix="/"):
    for each in (resolver or get_resolver()).url_patterns:
        path = prefix + str(each.pattern)
        yield from routes(each, path) if isinstance(each, URLResolver) else [(each.name, path)]


def addresses(furnished):
    ids, named, secrets, play = furnished
    queries = {"pair": "?with=notes", "overlay": f"?run={ids['runs']}", "playground": f"?play={play}"}
    for name, route in routes():
        path = re.sub(r"(\w+)/<(?:int:)?pk>", lambda found: f"{found[1]}/{ids[found[1]]}", route)
        values = named | {"token": secrets.get(name), "name": "programs"}
        values |= {"name": "winner"} if "entry" in name else {"name": "served"} if "deployment" in name else {}
        yield (
            name,
            re.sub(r"<(?:\w+:)?(\w+)>", lambda found, values=values: str(values[found[1]]), path)
            + queries.get(name, ""),
            "pk>" in route,
        )
