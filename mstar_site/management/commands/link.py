import argparse

from mstar_site.management.command import MstarCommand, Result
from teams import accounts
from teams.errors import Refused
from teams.models import Team, User


class Command(MstarCommand):
    def arguments(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument("user", nargs="?", metavar="USER", help="default: the owner")

    def run(self, options: argparse.Namespace) -> Result:
        name = options.user and accounts.account_name(options.user)
        user = User.objects.filter(username=name).first() if options.user else accounts.ensure_owner()
        if user is None:
            raise Refused(f"There is no user {options.user!r}.")
        link = Team.objects.earliest("pk").link_to(accounts.sign_in_path(user))
        return Result(link, {"link": link})
