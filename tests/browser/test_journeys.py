import re
import threading

import pytest
from playwright.sync_api import expect

from tests.installation import until
from tests.scripted.models import NOTES, jsonl, keep_more, rows

MARKUP = '<img src=x onerror="window.broken=1">'


def button(page, name):
    return page.get_by_role("button", name=name).first


def link(page, name):
    return page.get_by_role("link", name=name).first


def waiting_run(site, *options):
    site.data.write_text(jsonl(rows(2, 9)))
    site.evolve("--generations", "2", "--review", "every", *options, status=3)
    site.up()


@pytest.mark.database
def test_from_a_messy_csv_to_a_program_that_arrives_without_a_reload(site, visit):
    columns = ("scope", "id", "time", "text", "question", "answer")
    dated = [row | {"time": "03/04/2026"} if "text" in row else row for row in rows(2, 6)]
    lines = [";".join(row.get(column, "") for column in columns) for row in dated]
    (site.folder / "export.csv").write_bytes(
        "\r\n".join(["Café export", "", "Customer;Ticket ID;Created At;Blurb;QUESTION;Expected Answer", *lines]).encode(
            "cp1252"
        )
    )
    ready = threading.Event()
    site.server.respond.reflect = lambda brief: (
        ready.wait(90) and keep_more(brief).replace("Title: ", f"Title: {MARKUP}")
    )
    site.up()
    page = visit(site.link)
    link(page, "Datasets").click()
    page.get_by_label("Files").set_input_files(site.folder / "export.csv")
    button(page, "Upload and preview").click()
    expect(page.get_by_text("One question before")).to_be_visible()
    expect(page.get_by_role("alert")).to_have_count(0)
    page.get_by_label("Order of dates").select_option("day-first")
    page.get_by_label("What “Blurb” is").select_option(label="Text to remember")
    button(page, "Import").click()
    link(page, "Evolve on it").click()
    for group in ("Scoring, and your own agent", "Length and numbers of cases"):
        page.get_by_text(group).click()
    for label, model in (("Agent", "agent"), ("Reflector", "reflector"), ("Embeddings", "embedder")):
        select = page.get_by_label(label, exact=True)
        select.select_option(label=select.get_by_text(re.compile(f"^{model}")).inner_text().strip())
    page.get_by_label("Generations", exact=True).fill("1")
    expect(page.locator("#estimate")).to_contain_text("too few cases for this run to prove any gain")
    button(page, "Start the run").click()
    expect(page.locator("#state")).to_contain_text("writing a patch")
    page.evaluate("window.sameLoad = true")
    link(page.locator("#tree"), "experience-learner").click()
    expect(page.locator("#inspector h2")).to_contain_text("experience-learner")
    link(page.locator("#inspector"), "Source").click()
    expect(page.locator("#inspector")).to_contain_text("NOTE_CHARS")
    page.locator("#inspector .tall").evaluate("box => { box.scrollTop = 120; box.focus() }")
    ready.set()
    expect(page.locator("#tree")).to_contain_text(f"r1-g1{MARKUP}")
    expect(page.locator("#inspector h2")).to_contain_text("experience-learner")
    assert page.evaluate("[window.sameLoad, window.broken, document.activeElement.scrollTop]") == [True, None, 120]


@pytest.mark.database
def test_forms_and_the_inbox_count_stay_current_through_live_reloads(site, visit):
    waiting_run(site)
    page = visit(f"{site.link}?next=/runs/1/")
    site.api("/runs/1/actions", {"action": "extend", "reason": "One more"})
    expect(page.locator("#feed")).to_contain_text("One more")
    button(page, "Pause").click()
    expect(page.locator("#state")).to_contain_text("Paused by")
    page.add_init_script("setInterval = () => {}")  # no polling
    page.goto(f"{site.url}/datasets/")
    expect(page.locator("#inbox-count")).to_have_text("1")
    expect(page.locator("body")).to_have_attribute("data-socket", "open")
    site.api("/patches/1/decision", {"decision": "approve"})
    expect(page.locator("#inbox-count")).to_have_text("")


def test_a_reviewer_inspects_rejects_edits_and_forks(site, visit):
    waiting_run(site)
    page = visit(f"{site.link}?next=/runs/1/")
    link(page.locator("#inspector"), "Cases").click()
    link(page.locator("#inspector"), "Where is the").click()
    expect(page.get_by_text("Cause:")).to_contain_text("stored but not retrieved")
    link(page, "Inbox").click()
    expect(page.locator("#inbox-count")).to_have_text("1")
    page.keyboard.press("n")
    expect(page.get_by_text("Scoring it takes at most")).to_be_visible()
    page.keyboard.press("r")
    expect(page.get_by_label("Reason")).to_be_focused()
    page.keyboard.type("One more note is too timid.")
    button(page, "Reject").click()
    until(lambda: any("One more note is too timid." in call.text for call in site.server.calls))
    link(page, "Waiting for your review").click()
    link(page, "Edit").click()
    page.locator("#editor .ace_content").wait_for()
    page.evaluate("source => ace.edit('editor').setValue(source)", NOTES.replace("= 3", "= = 9"))
    expect(page.locator("#checks")).to_contain_text("line 9: SyntaxError")
    expect(page.locator("#editor .ace_error")).to_have_count(1)
    page.evaluate("source => ace.edit('editor').setValue(source)", NOTES.replace("= 3", "= 99"))
    page.reload()
    expect(page.locator("#checks")).to_contain_text("KEEP = 99")
    button(page, "Try the ticked cases").click()
    expect(link(page.locator("#tries"), "1.000")).to_be_visible()
    page.evaluate("source => ace.edit('editor').setValue(source)", NOTES.replace("= 3", "= 98"))
    expect(link(page.locator("#tries"), "1.000")).to_be_hidden()
    button(page, "Approve with my edit").click()
    expect(page.locator("#tree")).to_contain_text(re.compile(r"r1-g2.*1\.000"))
    link(page.locator("#tree"), "r1-g2").click()
    expect(page.locator("#inspector")).to_contain_text("owner edited it")
    link(page, "Fork from here").click()
    button(page, "Start the fork").click()
    expect(page.locator("#run")).to_contain_text("Forked from r1-g2 of Run 1")


def test_one_invites_another_reviews_and_publishes_and_anyone_opens_the_link(site, visit):
    waiting_run(site, "--generations", "1")
    owner = visit(f"{site.link}?next=/team/")
    button(owner, "Make a link").click()
    guest = visit(owner.locator("#link").input_value())
    guest.get_by_label("Username").fill("second")
    for label in ("Password", "Password confirmation"):
        guest.get_by_label(label, exact=True).fill("a long enough phrase")
    button(guest, "Create my account").click()
    owner.goto(f"{site.url}/patches/1/")
    owner.get_by_label("Reason").fill("half a thought")
    owner.context.set_offline(True)
    guest.goto(f"{site.url}/patches/1/")
    button(guest, "Approve").dblclick()
    until(lambda: site.api("/runs/1")["status"] == "finished")
    owner.context.set_offline(False)
    expect(owner.locator("#decided")).to_contain_text("Approved by second")
    expect(owner.get_by_label("Reason")).to_have_value("half a thought")
    expect(button(owner, "Reject")).to_have_count(0)
    guest.goto(f"{site.url}/runs/1/")
    link(guest.locator("#tree"), "r1-g1").click()
    expect(guest.locator("#inspector h2")).to_contain_text("r1-g1")
    link(guest, "Publish or export").click()
    guest.get_by_label("Name in the library").fill("support")
    button(guest, "Publish").click()
    expect(guest.get_by_text("Approved by second.")).to_be_visible()
    link(guest, "Share").click()
    guest.get_by_label("Also show the source").check()
    button(guest, "Update the preview").click()
    button(guest, "Make a link").click()
    stranger = visit(guest.get_by_label("The link").input_value())
    expect(stranger.locator(".code")).to_contain_text("KEEP = 4")
