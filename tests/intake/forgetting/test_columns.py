"""Every column that can hold text has a rule for a forgetting, or is listed here with the reason that it needs none."""

from django.apps import apps
from django.db import models

from intake.forgetting import runs, traces
from intake.forgetting.affected import Affected
from teams.models import Team

NEED_NO_RULE = {
    "the row goes with its scope, its episode, its lane or its upload": """
        Scope.name Episode.key,text,outcome,metadata
        Case.key,question,earlier,answer,rubric,evidence,category,origin,extra
        Inspection.question,result StoredRow.cells,text UploadedFile.name,data
    """,
    "a forgetting has code for it": "Drafting.drafts Step.summary Share.page",
    "a program never changes, so a forgetting names one that quotes the text": """
        Program.source Patch.source,edited_source
    """,
    "hashes, ids and numbers": """
        Scope.digest,history Episode.trail
        Dataset.digest Bench.source_ids,limits,episodes,digest Evaluation.values,lost,summary
        Step.cases BlindMark.answer_key Source.identity,place,register Tombstone.mark Drafting.episodes,dropped
        Run.cases,pinned,plan_digest Generation.passed_over ToolStep.key FinalTest.stored_gain Share.token Call.key
        Program.reported ScratchScope.name Approval.sha256 Submission.key,content,session
        Deployment.key Canary.salt,result
    """,
    "the headers of tables": "Dataset.columns",
    "Mstar's own words, with at most the name of a dataset, a case or a member": """
        Dataset.name,format,scorer,environment,credit,note Opening.purpose Bench.scorer Evaluation.purpose
        CaseResult.cause Upload.name,benchmark,options,outcome,error Tombstone.dataset Run.ending
        Patch.writer,stages ToolStep.tool Comparison.split Call.role,stage,model,effort Lane.label Job.handler,doing
        Program.name,writer,approver,kind,options Approval.approver AuditEntry.actor,action Submission.location
        Worker.machine Process.host,problem Deployment.alarm
    """,
    "the team's people and settings": """
        User.password,username,first_name,last_name,email Team.name,encrypted_webhook,address
        SignInLink.password_stamp,token_hash Invitation.token_hash,note Token.name,token_hash
        Connection.name,base_url,encrypted_key,azure_api_version,quirks,provider ModelChoice.name,options,digest
        Source.name,host,encrypted_address Price.model Pace.model MemoryService.name,address,encrypted_token
        Bench.system_prompt Version.snapshot Entry.name,description Comparison.name Deployment.encrypted_store
    """,
}


def text_columns(model):
    kinds = (models.CharField, models.TextField, models.JSONField, models.BinaryField)
    fields = (field for field in model._meta.concrete_fields if isinstance(field, kinds) and not field.choices)
    return {f"{model.__name__}.{field.name}" for field in fields}


def test_every_text_column_is_classified():
    ours = [model for model in apps.get_models() if not model.__module__.startswith(("django.", "axes."))]
    columns = {column for model in ours for column in text_columns(model)}
    groups = (group.split(".") for listed in NEED_NO_RULE.values() for group in listed.split())
    exempt = {f"{model}.{name}" for model, names in groups for name in names.split(",")}
    ruled, nothing = set(), Affected(Team(pk=1))
    for rule in [*traces.rules(nothing), *runs.rules(nothing)]:
        model = rule.rows.model
        ruled |= text_columns(model) if rule.delete else {f"{model.__name__}.{c}" for c in (*rule.blank, *rule.unquote)}
    assert columns - ruled - exempt == set(), "give each a Rule, or say in NEED_NO_RULE why it needs none"
    assert exempt - columns == set()
