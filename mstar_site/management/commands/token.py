import argparse

from mstar_site.management.command import MstarCommand, Result
from teams import accounts, tokens
from teams.errors import Refused


class Command(MstarCommand):
    def arguments(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument("--user", help="default: the team's first admin")
        parser.add_argument("--name", default="from the command line")
        parser.add_argument("--read-only", action="store_true")

    def run(self, options: argparse.Namespace) -> Result:
        members = self.team.memberships.order_by("-role", "pk")
        named = members.filter(user__username=accounts.account_name(options.user)) if options.user else members
        member = named.first()
        if member is None:
            raise Refused(f"The team {self.team} has no member {options.user!r}.")
        secret = tokens.issue(member.team, member.user, options.name, read_only=options.read_only)
        return Result(secret, {"token": secret})
