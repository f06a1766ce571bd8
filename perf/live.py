"""How soon `up` serves, shows a change in Chromium, and stops. Run: python -m perf.live"""

import shutil
import time
import urllib.request

from playwright.sync_api import sync_playwright

from perf.harness import percentile
from perf.team_server import installation, start_run
from tests.browser.conftest import QUIET
from tests.scripted.models import ScriptedModels
from tests.scripted.server import TIMEOUT, ScriptedServer

WATCH = (
    "new MutationObserver(() => seen[feed.querySelector('q')?.textContent] ??= Date.now()).observe(run, "
    "{subtree: true, childList: true, characterData: true})"
)

if __name__ == "__main__":
    with ScriptedServer(ScriptedModels()) as server, installation(server) as site, sync_playwright() as playwright:
        started = time.monotonic()
        process = site.up()
        urllib.request.urlopen(f"{site.url}/healthz")
        print(f"up answers {time.monotonic() - started:.1f} s after its start on an empty home")
        site.run("load", site.data)
        run = start_run(site, review="every", static=8)
        page = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET).new_page()
        page.goto(f"{site.link}?next=/runs/{run}/")
        page.get_by_text("Waiting for your review").wait_for()
        page.evaluate(f"window.seen = {{}}; {WATCH}")
        sent = {}
        for number in range(40):
            sent[f"change {number}"] = time.time() * 1_000
            site.api(f"/runs/{run}/actions", {"action": "extend", "reason": f"change {number}"})
            page.wait_for_timeout(600)
        seen = page.evaluate("seen")
        print(
            f"a change is on the page in {percentile([seen[key] - sent[key] for key in sent], 0.95):.0f} "
            "ms (95th percentile)"
        )
        server.fault = TIMEOUT
        site.api("/patches/1/decision", {"decision": "approve"})
        time.sleep(2)
        started = time.monotonic()
        site.interrupt(process)
        print(f"Ctrl-C exits in {time.monotonic() - started:.1f} s, with calls in flight")
