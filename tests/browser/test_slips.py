"""Ordinary slips do no harm."""

from playwright.sync_api import expect

from tests.browser.test_journeys import button, waiting_run
from tests.scripted.models import NOTES


def test_enter_in_a_field_or_on_a_checkbox_spends_and_decides_nothing(site, visit):
    waiting_run(site)
    page, sent = visit(f"{site.link}?next=/runs/1/steer/"), []
    page.get_by_label("Why you change the length").wait_for()
    page.on("request", lambda request: request.is_navigation_request() and sent.append(request.method))
    page.get_by_label("Why you change the length").press("Enter")
    page.goto(f"{site.url}/runs/new/")
    page.get_by_label("Cap, in US dollars").press("Enter")
    page.goto(f"{site.url}/patches/1/edit/")
    page.locator("#editor .ace_content").wait_for()
    page.evaluate("source => ace.edit('editor').setValue(source)", NOTES.replace("= 3", "= 99"))
    page.get_by_role("checkbox").first.press("Enter")
    page.get_by_label("Why you changed it").press("Enter")
    expect(page.locator("#checks")).to_contain_text("KEEP = 99")
    assert sent == ["GET", "GET"]


def test_a_second_click_that_hangs_up_on_the_first_makes_one_child(site, visit):
    waiting_run(site)
    page = visit(f"{site.link}?next=/programs/1/child/")
    page.locator("#editor .ace_content").wait_for()
    page.evaluate("source => ace.edit('editor').setValue(source)", NOTES.replace("= 3", "= 99") + "\nsum(range(10**7))")
    page.get_by_label("Title of the change").fill("Keep all")
    button(page, "Save the child").evaluate("button => { button.click(); setTimeout(() => button.click(), 120) }")
    expect(page.get_by_text("Keep all").first).to_be_visible()
    expect(page.locator("#editor")).to_have_count(0)
    assert [each["title"] for each in site.api("/programs?limit=100")["items"]].count("Keep all") == 1


def test_a_comment_outlives_its_session_and_a_stale_tab_undoes_nothing(site, visit):
    waiting_run(site)
    page = visit(f"{site.link}?next=/patches/1/")
    page.get_by_label("Your comment").fill("Half a thought")
    stale, other = page.context.new_page(), page.context.new_page()
    for tab in (stale, other):
        tab.goto(f"{site.url}/runs/1/steer/")
    other.get_by_label("Guidance for the reflector").fill("Mind the dates.")
    button(other, "Save").click()
    expect(other.locator("#feed")).to_contain_text("Mind the dates.")
    stale.get_by_label("Review time-out").fill("60")
    button(stale, "Save").click()
    expect(stale.locator("#feed")).to_contain_text("Review time-out")
    assert site.api("/runs/1")["settings"]["guidance"] == "Mind the dates."

    other.goto(f"{site.url}/account/")
    button(other, "Sign out").click()
    expect(page.locator("#signed-out")).to_be_visible()
    button(page, "Comment").click()
    expect(page.get_by_text("Half a thought")).to_be_visible()
    other.goto(site.url + "/sign-in" + site.run("link")["link"].partition("/sign-in")[2])
    expect(other.get_by_role("link", name="Inbox")).to_be_visible()
    button(page, "Send it again").click()
    expect(page.locator("#comments")).to_contain_text("Half a thought")
