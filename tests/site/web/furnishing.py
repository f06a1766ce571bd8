"""A team that has one of everything, with markup in all text that people and models wrote."""

from baselines import services
from benchmarks.evaluation import inspections
from deployments import stores
from evolution.control import comments, reviews, steering
from evolution.library import playground, sharing
from evolution.models import Comparison, Patch
from evolution.views import public_report
from intake import drafting, uploads
from mstar_runtime.serving import inputs
from mstar_runtime.serving.records.recalls import Recalls
from programs import catalogue, publishing
from programs.models import Entry
from providers import sources
from providers.billing.caps import Caps
from teams import membership, tokens
from teams.models import Invitation, Role, SignInLink, Token
from tests.deployments.deployed import deployed
from tests.scripted.models import keep_more, read_off, rows

MARKUP = '<img src=x onerror="alert(1)">'


def furnish(world, said=MARKUP):
    """The arguments of each route, by its name. `said` is in all of the dataset's text, and in what quotes it."""
    records = [
        {
            key: f"{MARKUP if key == 'category' else said} {value}"
            if key in ("text", "question", "category", "scope")
            else value
            for key, value in row.items()
        }
        for row in rows(2, 6)
    ]
    world.script.reflect = lambda brief: (
        keep_more(brief).replace("Title: ", f"Title: {MARKUP}").replace("Diagnosis: ", f"Diagnosis: {said}")
    )
    world.script.answer = lambda call: f"=1+ {read_off(call)} {said}"
    dataset, owner = world.dataset(records), world.owner
    run = world.evolve(dataset, generations=1)
    steering.rename(run, MARKUP, steering.Actor(owner, MARKUP))
    world.evolve(dataset, generations=2, review="every")
    reviews.decide(Patch.objects.get(team=world.team, status="waiting"), "reject", owner, MARKUP)
    selfmem = world.evaluate(catalogue.builtin(world.team, "selfmem"), dataset, split="static", cases=2)
    child, scope = run.candidates.get(number=1), inspections.scopes_of(selfmem).first()
    for question in ("", said):
        inspections.begin(selfmem, scope, question)
    plays = playground.start([child.program], world.cast, MARKUP, MARKUP)
    drafts = drafting.start(dataset, world.agent, 2, Caps())
    world.drain()
    patch, result = Patch.objects.get(team=world.team, status="waiting"), child.evaluation.results.first()
    for subject in (patch, child.program):
        comment = comments.add(subject, MARKUP, owner)
    page = public_report.html(public_report.report(run, public_report.Choices(with_text=True, with_source=True)))
    link = sharing.share(run, owner, page, with_text=True, with_source=True)
    secret = membership.invite(world.team, Role.VIEWER, MARKUP, owner)
    tokens.issue(world.team, owner, MARKUP, read_only=True)
    colleague = world.person("colleague").memberships.get()
    membership.reset_link(colleague, owner)
    first, second = (publishing.publish(each.program, "served", owner) for each in run.candidates.order_by("pk")[:2])
    deployment = deployed(second, previous=first, dataset=dataset)
    with stores.journal(deployment) as journal:
        [event] = journal.write([(MARKUP, MARKUP, inputs.episode(MARKUP, None, MARKUP, None))])
        said = dict.fromkeys(("given", "comment", "answer"), MARKUP)
        body = {"text": MARKUP, "sources": [MARKUP], "degraded": True, "head": event.seq, "feedback": said}
        Recalls(journal).keep("r1", MARKUP, event.seq, inputs.question(MARKUP, None), body)
    ids = {
        "deployments": deployment.pk,
        "runs": run.pk,
        "patches": patch.pk,
        "datasets": dataset.pk,
        "programs": child.program_id,
        "evaluations": selfmem.pk,
        "results": result.pk,
        "comparisons": Comparison.objects.get(team=world.team).pk,
        "connections": world.connection.pk,
        "sources": sources.add(world.team, "wiki", world.server.url + "?q={query}", owner).pk,
        "memories": services.add(world.team, "production", world.server.url, "", owner).pk,
        "models": world.agent.pk,
        "uploads": uploads.receive(world.team, owner, [("a.csv", f"text\n{MARKUP}".encode())]).pk,
        "draftings": drafts.pk,
        "versions": publishing.publish(child.program, "winner", owner, MARKUP).pk,
        "shares": link.pk,
        "members": colleague.pk,
        "invitations": Invitation.objects.get(team=world.team).pk,
        "tokens": Token.objects.get(team=world.team).pk,
        "comments": comment.pk,
        "names": Entry.objects.get(team=world.team, name="winner").pk,
        "links": SignInLink.objects.get(by=owner).pk,
        "teams": world.team.pk,
    }
    named = {
        "case_pk": dataset.open_cases.first().pk,
        "scope_pk": scope.pk,
        "other": child.evaluation_id,
        "kind": "csv",
        "recall_id": "r1",
        "event": event.seq,
        "number": 1,
        "action": "rename",
        "key": result.trace["calls"][0],
    }
    return ids, named, {"shared": link.token, "invitation": secret.split("/")[2], "sign-in-link": "spent"}, plays[0].pk
