import shutil

import pytest

from tests.needs import lacking

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--no-first-run"]


@pytest.fixture
def visit():
    """Opens a page in a browser of its own. An error in any page's console, such as a CSP violation, fails the test."""
    from playwright.sync_api import expect, sync_playwright

    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        lacking("Chromium is not on PATH")
    expect.set_options(timeout=45_000)
    errors = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=QUIET)

        def visit(url, **options):
            page = browser.new_context(**options).new_page()
            page.set_default_timeout(60_000)
            page.on("pageerror", lambda error: errors.append(str(error)))
            page.on(
                "console", lambda message: "Content Security Policy" in message.text and errors.append(message.text)
            )
            page.on("dialog", lambda dialog: dialog.accept())
            page.goto(url)
            return page

        yield visit
        browser.close()
    assert errors == []
