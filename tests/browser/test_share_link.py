import re

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from tests.scripted.models import jsonl, replacing, rows


def serious(page):
    return [each["id"] for each in Axe().run(page).response["violations"] if each["impact"] in ("serious", "critical")]


def test_a_stranger_sees_what_the_sharer_saw_until_the_link_is_revoked(site, visit):
    site.data.write_text(jsonl(rows(2, 9)))
    site.server.respond.reflect = lambda brief: replacing("KEEP = 3", "KEEP = 9  # zzsource", "zztitle", "zzdiagnosis")
    site.evolve("--generations", "1")
    site.up()
    owner = visit(site.link)
    owner.goto(f"{site.url}/runs/1/verdict/")
    owner.get_by_label("Questions a day").fill("250")
    owner.keyboard.press("Enter")
    expect(owner.locator("#traffic")).to_contain_text("At 250 questions")
    assert len(re.findall(rb"/Type /Page\b", owner.pdf())) in (1, 2)

    assert serious(owner) == []
    owner.get_by_role("link", name="Share this verdict").click()
    seen = owner.locator("#preview").inner_text()
    with owner.expect_download() as file:
        owner.get_by_role("button", name="Download").click()
    assert "At 250 questions" in file.value.path().read_text()
    owner.get_by_role("button", name="Make a link").click()
    stranger = visit(owner.get_by_label("The link").input_value(), viewport={"width": 1280, "height": 720})
    assert stranger.locator("main").inner_text() == seen
    assert "At 250 questions" in seen
    assert not re.search("zz[a-z]|kettle|owner|houses", stranger.content())
    assert serious(stranger) + serious(owner) == []

    owner.get_by_label("Also show the source").check()
    owner.get_by_role("button", name="Make a link").click()
    expect(owner.get_by_text("Nothing is shared yet")).to_be_visible()
    expect(owner.locator("#preview")).to_contain_text("zztitle")
    expect(owner.get_by_label("The link")).to_have_count(1)

    owner.get_by_role("link", name="All the team's links").click()
    owner.get_by_role("button", name="Revoke").click()
    expect(owner.get_by_text("The team has no public link")).to_be_visible()
    assert stranger.reload().status == 404
