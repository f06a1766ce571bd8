"""Makes a deployment's rows directly, with no build."""

from deployments import stores
from deployments.models import Deployment, Token
from mstar_runtime.serving.journal import Journal
from programs import catalogue, publishing
from providers.billing.ledger import open_account
from teams.accounts import hash_token

SECRET = "a-token-of-the-deployment"


def publish(team, user, program="vector-search", name="support"):
    return publishing.publish(catalogue.builtin(team, program), name, user)


def deployed(version, **fields):
    account = open_account(version.team, f"Deployment {version.entry}")
    deployment = Deployment.objects.create(
        team=version.team, entry=version.entry, account=account, live=version, **fields
    )
    Token.objects.create(deployment=deployment, token_hash=hash_token(SECRET))
    if not deployment.encrypted_store:
        Journal(stores.place(deployment)).close()
    return deployment
