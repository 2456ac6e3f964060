"""One Chromium for every test of a page."""

import shutil

import pytest


@pytest.fixture(scope="package")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not installed")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program)


@pytest.fixture
def visit(browser, tmp_path):
    """Open a page, given as text or bytes, with no network. A script's error or a request fails the test."""
    contexts, faults = [], []

    def opened(html, width=1280, **device):
        path = tmp_path / f"page{len(contexts)}.html"
        path.write_bytes(html.encode() if isinstance(html, str) else html)
        contexts.append(browser.new_context(viewport={"width": width, "height": 800}, offline=True, **device))
        page = contexts[-1].new_page()
        page.on("pageerror", faults.append)
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on("request", lambda request: request.url.startswith(("file:", "blob:")) or faults.append(request.url))
        page.goto(path.as_uri())
        return page

    yield opened
    for context in contexts:
        context.close()
    assert faults == []
