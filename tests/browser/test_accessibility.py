import pytest
from axe_playwright_python.sync_playwright import Axe

from tests.browser.test_journeys import waiting_run

PAGES = (
    "/ /runs/new/ /runs/1/ /runs/1/?tab=source /runs/1/steer/ /runs/1/spend/ /inbox/ /patches/1/ "
    "/patches/1/edit/ /evaluations/1/ "
    "/results/1/ /datasets/ /datasets/1/ /library/ /programs/1/ /comparisons/new/ /connections/1/ "
    "/runs/1/failures/ /runs/1/grid/ /runs/1/compare/ /runs/1/verdict/ /runs/1/share/ "
    "/comparisons/ /spend/ /team/ /account/"
)


@pytest.mark.parametrize(("scheme", "width"), [("light", 1280), ("dark", 390)])
def test_axe_finds_nothing_serious_and_no_page_is_wider_than_its_screen(site, visit, scheme, width):
    waiting_run(site)
    page, found = visit(site.link, color_scheme=scheme, viewport={"width": width, "height": 800}), []
    for path in PAGES.split():
        assert page.goto(site.url + path).ok, path
        serious = [each for each in Axe().run(page).response["violations"] if each["impact"] in ("serious", "critical")]
        found += [(path, each["id"], each["nodes"][0]["html"][:120]) for each in serious]
        found += [(path, "too wide")] * page.evaluate("+(document.documentElement.scrollWidth > innerWidth)")
    assert found == []
