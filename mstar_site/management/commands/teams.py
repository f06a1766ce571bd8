import argparse

from mstar_site.management.command import MstarCommand, Result
from teams import accounts, membership
from teams.models import Team


class Command(MstarCommand):
    def arguments(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument("--creators", choices=("owner", "anyone"), help="who may create a team from now on")

    def run(self, options: argparse.Namespace) -> Result:
        if options.creators:
            membership.let_anyone_create_teams(allowed=options.creators == "anyone")
        names = list(Team.objects.order_by("name").values_list("name", flat=True))
        anyone = membership.anyone_creates_teams()
        who = "Anyone with an account" if anyone else f"Only the first account, {accounts.ensure_owner().username},"
        data = {"teams": names, "creators": "anyone" if anyone else "owner"}
        return Result("\n".join([*names, "", f"{who} may create a team."]), data)
