"""The README's loop in a browser, with the agent's own requests as its only other client."""

import itertools
import re
from collections import Counter

import httpx2
import pytest
from playwright.sync_api import expect

from tests.installation import ROOT, until
from tests.scripted.models import replacing

QUESTION = "Where is the warehouse now?"


def named_in_the_readme():
    section = (ROOT / "README.md").read_text().partition("## From your logs to a better memory")[2].split("\n## ")[0]
    return [" ".join(name.split()) for name in re.findall(r"\*\*(.+?)\*\*", section, re.DOTALL)]


class Reader:
    """Presses the README's buttons and links, in the README's order."""

    def __init__(self, page):
        self.page, self.left = page, named_in_the_readme()

    def press(self, *names):
        for name in names:
            assert name == self.left.pop(0)
            self.click(name)

    def click(self, name):
        starting = re.compile(rf"^\s*{re.escape(name)}\b")
        link, button = (self.page.get_by_role(role, name=starting) for role in ("link", "button"))
        link.or_(button).first.click()
        self.page.wait_for_load_state()

    def sees(self, text):
        expect(self.page.get_by_role("main")).to_contain_text(text)

    def shorten_the_run(self):
        generations = self.page.get_by_label("Generations", exact=True)
        self.page.locator("details:not([open])", has=generations).locator("summary").click()
        generations.fill("1")
        expect(self.page.locator("#estimate")).to_contain_text("too few cases")

    def waits_for_the_run(self):
        expect(self.page.locator("#state")).to_contain_text(re.compile("Finished|Paused"), timeout=300_000)
        self.sees("Finished")


def send(agent, route, method="POST", **body):
    return agent.request(method, f"/v1/{route}", json=body).raise_for_status().json()


def recall(agent, scope, question=QUESTION, **more):
    return send(agent, "recall", scope=scope, question=question, **more)


def serves(agent, version):
    until(lambda: agent.get("/healthz").json().get("version") == version)


def keeps_the_promises_of_the_manual(agent):
    hurried = recall(agent, "cove", "Which plan are we on?", timeout=0)
    assert hurried["degraded"]
    assert "Silver" in hurried["text"]
    assert recall(agent, "nobody")["text"] == ""

    send(agent, "episodes", scope="elm", id="new", text="The spare keys are in the shed.", time="2026-05-01")
    send(agent, "episodes", "PUT", scope="elm", id="new", text="The spare keys are in the boathouse.")
    send(agent, "episodes", scope="elm", id="old", text="The spare keys are in the attic.", time="2026-01-01")
    keys = "Where are the spare keys?"
    assert re.findall("attic|shed|boathouse", recall(agent, "elm", keys)["text"]) == ["attic", "boathouse"]
    assert recall(agent, "elm", keys, now="2026-02-01")["sources"] == ["old"]

    no_token = {"Authorization": ""}
    assert [agent.get(path, headers=no_token).status_code for path in ("/healthz", "/metrics")] == [200, 401]
    until(lambda: 'mstar_recalls_total{deployment="support",version="support@1"} 4' in agent.get("/metrics").text)


@pytest.mark.models
@pytest.mark.timeout(900)
def test_from_logs_to_a_deployment_and_round_again(site, visit):
    limits = itertools.count(2_300, 100)
    site.server.respond.reflect = lambda brief: replacing(
        re.search(r"^CONTEXT_CHARS = \w+", brief, re.MULTILINE)[0], f"CONTEXT_CHARS = {next(limits)}", "Show more"
    )
    site.up()
    page = visit(site.link)
    reader = Reader(page)

    reader.press("Datasets")
    page.get_by_label("Files").set_input_files(ROOT / "examples" / "traces.jsonl")
    reader.press("Upload and preview", "Import", "Draft cases")
    page.get_by_label("Cases to draft").fill("8")
    reader.press("Show the price", "Draft them")
    reader.sees("8 of 8 drafted")
    reader.press("Accept the ticked cases", "Evolve on it")
    page.get_by_text("Starting memories").click()
    page.get_by_role("checkbox", name="hybrid-search").check()  # alone, so that chance does not pick what is served
    reader.shorten_the_run()
    reader.press("Start the run")
    reader.waits_for_the_run()
    reader.press("Read the verdict")
    assert {"agent", "reflector"} <= {call.model for call in site.server.answered}

    reader.press("Publish or export")
    page.get_by_label("Name in the library").fill("support")
    reader.press("Publish", "Deploy")
    page.get_by_label("Fill it from a dataset").select_option(label="traces")
    reader.press("Update the cost")
    reader.sees("14 episodes of 4 scopes")
    reader.press("Deploy")
    reader.sees("nothing beat it")
    token = page.get_by_label("Copy the token now").input_value()
    url = page.locator("code", has_text="/memory/").inner_text()

    with httpx2.Client(base_url=url, headers={"Authorization": f"Bearer {token}"}, timeout=60) as agent:
        serves(agent, "support@1")
        keeps_the_promises_of_the_manual(agent)
        wrong = recall(agent, "acme")
        send(agent, "feedback", recall=wrong["id"], helpful=False, given="In Leeds.", comment="We left Leeds in April.")

        reader.press("Recalls")
        page.get_by_label("a recall's id").fill(wrong["id"])
        page.keyboard.press("Enter")
        reader.sees("We left Leeds in April.")
        expect(page.locator("section", has_text="episodes that it came from")).to_contain_text("Leeds flooded")
        page.get_by_label("The right answer").fill("York")
        reader.press("Make it a case", "Feedback")
        reader.sees("1 reported failure")
        reader.press("Evolve again")
        reader.sees("This evolves support@1 again")
        reader.shorten_the_run()
        reader.click("Start the run")
        reader.waits_for_the_run()
        page.locator("#tree").get_by_role("link", name="r2-g1").first.click()
        expect(page.locator("#inspector")).to_contain_text("r2-g1")
        reader.press("Publish or export", "Publish")
        reader.sees("Published as support@2")

        reader.press("Deploy", "try it on a canary")
        page.get_by_label("Its share of the scopes").fill("50")
        reader.press("See what it costs", "Start the canary")
        reader.sees("answers 50% of the scopes")
        customers, sides = (f"customer{number}" for number in itertools.count()), Counter()

        def both_sides_answer():
            answered = recall(agent, next(customers))
            send(agent, "feedback", recall=answered["id"], helpful=True)
            sides[answered["version"]] += 1
            return sides["support@1"] and sides["support@2"]

        until(both_sides_answer)
        reader.sees(f"It has come from {sides['support@2']} scope")
        reader.press("Promote")
        reader.sees("too little feedback to tell")
        reader.press("Deploy")
        serves(agent, "support@2")
        send(agent, "episodes", scope="acme", text="The warehouse has moved again, to Hull.")
        reader.press("Roll back")
        serves(agent, "support@1")
        assert "Hull" in recall(agent, "acme")["text"]

        reader.click("Recalls")
        reader.click(QUESTION.rstrip("?"))
        reader.press("This customer's memory", "Forget this customer", "Forget for good")
        expect(page.get_by_role("status").first).to_be_visible()
        assert recall(agent, "acme")["text"] == ""
        assert "Silver" in recall(agent, "cove", "Which plan are we on?")["text"]

    reader.click("traces")
    page.get_by_role("link", name="Episodes", exact=True).click()
    reader.sees("boathouse")
    expect(page.get_by_role("main")).not_to_contain_text("Leeds")
    assert reader.left == []
    assert "Traceback" not in site.log
