from playwright.sync_api import expect


def test_a_reset_link_survives_a_preview_and_sets_a_password_by_keyboard(site, visit):
    site.up()
    owner = visit(f"{site.link}?next=/team/")
    owner.get_by_role("button", name="Reset link").click()
    link = owner.locator("#link").input_value()
    expect(owner.get_by_text("Made by owner.")).to_be_visible()
    visit(link)
    page = visit(link)
    for label in ("New password", "New password confirmation"):
        page.get_by_label(label, exact=True).fill("a long enough phrase")
    page.keyboard.press("Enter")
    expect(page.get_by_text("Your password is set.")).to_be_visible()
    expect(visit(link).get_by_text("This link no longer works")).to_be_visible()
