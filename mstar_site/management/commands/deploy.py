import argparse
from contextlib import suppress

from benchmarks.data import datasets
from deployments import costs, deploying
from deployments.models import Deployment
from deployments.reports import report
from evolution.search import verdicts
from mstar_runtime.masking import LEVELS
from mstar_site.management.command import DONE, UNFINISHED, MstarCommand, Result
from mstar_site.management.progress import WorkStatus, own_worker, work
from mstar_site.management.scoring import warn
from providers.billing.caps import Caps


class Command(MstarCommand):
    blank = {"url": None, "token": None, "version": None, "estimate": None}

    def arguments(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument("name", metavar="NAME", help="a published name; with a version, it moves the label too")
        parser.add_argument("--store", default="", metavar="S", help="adopt this file or postgresql:// address")
        parser.add_argument("--fill", metavar="DATASET", help="add this dataset's episodes")
        parser.add_argument("--mask", choices=LEVELS, help="at first secrets; personal adds e-mail and phone numbers")
        parser.add_argument("--keep-recalls-days", type=int, metavar="N", help="at first 30; 0 keeps none")
        parser.add_argument("--estimate", action="store_true", help="print what the build would cost, and stop")
        parser.add_argument("--max-cost", type=float, metavar="USD", help="pause the build before spending more")
        parser.add_argument("--max-calls", type=int, metavar="N", help="pause the build before sending more calls")

    def run(self, options: argparse.Namespace) -> Result:
        version = deploying.version_named(self.team, options.name)
        fill = datasets.find(self.team, options.fill) if options.fill else None
        caps = Caps(options.max_cost, options.max_calls)
        plan = deploying.Plan(version, None, options.store, fill, caps, options.mask, options.keep_recalls_days)
        cost, test = deploying.estimate(plan), costs.verdict_of(version)
        ahead = [verdicts.sentence(test) if test else f"There is no verdict behind {version}.", cost.sentence]
        if options.estimate:
            return Result("\n".join(ahead), {"ok": True, "estimate": cost.to_json()})
        warn(ahead)
        deployment, token = deploying.deploy(plan)
        if account := deployment.build_account:
            with suppress(KeyboardInterrupt), own_worker() as worker:  # the token must still be printed
                work(worker, [account.lane], lambda: _status(account.pk))
        data = report(Deployment.objects.get(pk=deployment.pk))
        data.update(token=token, estimate=cost.to_json())
        lines = [f"{data['version']} is live at {data['url']}, which `mstar up` serves."] if data["version"] else []
        if build := data["build"]:
            data["error"] = build["error"] or "Interrupted."
            lines.append(f"The build of {build['version']} has stopped. {data['error']} Deploy again to go on.")
        if token:
            lines.append(f"Copy its token now. It is not shown again:\n\n    {token}")
        return Result("\n".join(lines), data | {"ok": not build}, UNFINISHED if build else DONE)


def _status(account_id: int) -> WorkStatus:
    deployment = Deployment.objects.filter(build_account=account_id, build_account__lane__paused=False).first()
    if deployment is None:
        return WorkStatus(over=True)
    fraction = deployment.scopes_built / max(deployment.scopes_to_build, 1)
    return WorkStatus(over=False, text=f"Building {deployment.building}", fraction=fraction)
