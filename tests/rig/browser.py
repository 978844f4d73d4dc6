"""Fixtures that open a page in Chromium."""

import shutil

import pytest

from tests.rig.cache import unavailable

_OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
]


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if program is None:
        unavailable("there is no chromium on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=_OFFLINE)


@pytest.fixture
def visit(browser, tmp_path):
    """Opens HTML from a file. Any console message, script error, dialog or other request fails the test."""
    path, troubles, pages = tmp_path / "visited.html", [], []

    def visit(html, **device):
        path.write_text(html, encoding="utf-8")
        pages.append(page := browser.new_page(offline=True, **device))
        for event in ("console", "pageerror"):
            page.on(event, lambda trouble: troubles.append(trouble))
        page.on("dialog", lambda dialog: (troubles.append(dialog), dialog.dismiss()))
        page.on("request", lambda request: request.url == path.as_uri() or troubles.append(request))
        page.goto(path.as_uri())
        return page

    yield visit
    for page in pages:
        page.close()
    assert troubles == []
