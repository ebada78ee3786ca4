"""Reports in a real browser."""

import shutil
from contextlib import contextmanager

import pytest


@contextmanager
def opened(path, **options):
    """The page in Chromium. It must ask for no other file, and raise no error."""
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium on PATH")
    with playwright.sync_playwright() as driver, driver.chromium.launch(executable_path=chromium) as browser:
        page = browser.new_page(**{"viewport": {"width": 1280, "height": 900}} | options)
        requests, errors = [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("pageerror", lambda error: errors.append(str(error)))
        page.on("console", lambda message: errors.append(message.text))
        page.goto(path.as_uri())
        yield page
        assert (requests, errors) == ([path.as_uri()], [])


def chart(page, title):
    return page.locator("figure").filter(has=page.get_by_role("heading", name=title, exact=True)).first


def rows(table):
    return [row.locator("td").all_inner_texts() for row in table.locator("tbody tr").all()]


def point_at(page, figure, share):
    """Move the pointer to a share of the chart's width, and read its legend."""
    figure.scroll_into_view_if_needed()
    box = figure.locator("svg").bounding_box()
    page.mouse.move(box["x"] + share * box["width"], box["y"] + box["height"] / 2)
    readings = {
        button.get_attribute("data-name"): button.locator("output").inner_text()
        for button in figure.locator("button").all()
    }
    return {name: float(text.replace(",", "")) for name, text in readings.items() if text}
