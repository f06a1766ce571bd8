from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from tests.browser.test_journeys import button
from tests.scripted.models import jsonl, rows


def test_drafting_on_a_phone_by_keyboard_past_its_cap(site, visit):
    site.data.write_text(jsonl([row | {"evidence": []} if "question" in row else row for row in rows(2, 9)]))
    site.run("evaluate", site.notes, "--dataset", site.data, "--cases", "1")
    site.env["MSTAR_CONCURRENCY"] = "1"
    site.up()
    page = visit(site.link, viewport={"width": 390, "height": 800})
    page.goto(f"{site.url}/datasets/1/draft/")
    for kind in page.get_by_role("checkbox").all()[1:]:
        kind.uncheck()
    page.get_by_label("Cases to draft").fill("6")
    page.get_by_label("Cap, in calls").fill("8")
    page.keyboard.press("Enter")
    button(page, "Draft them").click()
    expect(page.get_by_text("The cap of 8 calls is reached")).to_be_visible()
    boxes = page.get_by_role("checkbox")
    expect(boxes).to_have_count(3)
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    assert [
        each["id"] for each in Axe().run(page).response["violations"] if each["impact"] in ("serious", "critical")
    ] == []
    page.evaluate("addEventListener('submit', () => sessionStorage.sent = 1)")
    boxes.first.press("Enter")
    assert page.evaluate("sessionStorage.sent") is None
    boxes.nth(1).uncheck()
    page.get_by_label("Cap, in calls").fill("30")
    page.keyboard.press("Enter")
    expect(boxes).to_have_count(6)
    expect(boxes.nth(1)).not_to_be_checked()
