"""The audit pages in Chromium, behind a proxy."""

import re

import pytest
from playwright.sync_api import expect

from limner.sdk import Label, Tag
from tests.support.browser import BrowserSession, serve_behind_proxy
from tests.support.iiif_server import create_image
from tests.support.tagging import store_tags

pytestmark = pytest.mark.services
LABELS = [
    Label("mill", notes={"en": "A <b>windmill</b> or watermill. Not a factory, or a coffee mill."}),
    *(Label(f"term-{index}") for index in range(300)),
]


@pytest.fixture
def browser(chromium, limner, iiif_server):
    """Tag 9 of 10 pictures: 5 as `mill` and 4, with a lower score, as `mine`."""
    canvases = [
        iiif_server.add_canvas(str(index), create_image((25 * index, 90, 60), (80, 60)))
        for index in range(10)
    ]
    limner.enrich_sources(iiif_server.add_manifest("book", canvases), public=True)
    tags = [[Tag("mill", 0.9)]] * 5 + [[Tag("mine", 0.6)]] * 4 + [[]]
    store_tags(limner.open_application(), tags.__getitem__, labels=LABELS)
    with serve_behind_proxy(limner) as url, BrowserSession(chromium, url, iiif_server) as session:
        yield session.sign_in()


def wait_for_item(page, reviewed_count):
    expect(page.locator("#save-status")).to_have_text(f"{reviewed_count} of 9 reviewed")
    expect(page.locator("#audit-image")).to_be_visible()
    return page.locator("#picture-link").get_attribute("href")


def test_audit_leads_from_sample_to_policy(browser, limner):
    page = browser.open_page("audit")
    browser.audit_page()
    browser.follow_link("motifs")
    browser.click_and_navigate("Draw a sample")
    first_url = wait_for_item(page, 0)
    page.keyboard.press("y")
    assert wait_for_item(page, 1) != first_url
    page.keyboard.press("u")
    assert wait_for_item(page, 0) == first_url
    page.keyboard.press("s")
    assert wait_for_item(page, 0) != first_url
    page.route("**/api/v1/reviews", lambda route: route.abort(), times=1)
    browser.allow_console_errors("ERR_FAILED")
    page.keyboard.press("y")
    expect(page.get_by_role("alert")).to_contain_text("was not saved")
    browser.click_button("Close")
    notes = []
    for reviewed_count in range(9):
        wait_for_item(page, reviewed_count)
        is_mill = page.locator("#label-name").inner_text() == "mill"
        if is_mill and not notes:
            notes.append(page.locator("#label-note").inner_text())
            browser.audit_page()
        page.keyboard.press("y" if is_mill else "n")

    expect(page.locator(".stats dd").first).to_contain_text("56%")
    assert notes == [LABELS[0].notes["en"]]
    browser.audit_page()
    browser.click_and_navigate("Withhold")
    expect(page.get_by_text("This audit is outdated")).to_be_visible()
    browser.click_and_navigate("Set")
    browser.audit_page()
    policy = limner.run_json_command("policy", "motifs")
    assert (policy["threshold"], policy["withheld"]) == (0.9, ["mine"])
    browser.follow_link("See 5 untagged pictures")
    expect(page.locator("[data-picture]")).to_have_count(5)


def test_label_among_many_is_found_by_search(browser, limner):
    page = browser.open_page("review/motifs:mill?queue=label")
    expect(page.locator(".guideline")).to_have_text(LABELS[0].notes["en"])
    browser.audit_page()
    page.keyboard.press("l")
    page.get_by_label("Find a label").fill("299")
    expect(page.locator("#replacements option")).to_have_text(["term 299"])
    browser.click_button("Replace")
    expect(page.locator("#save-status")).to_have_text("1 saved")

    assert sum("term-299" in labels for labels in limner.list_published_labels()) == 1
    browser.open_page(f"pictures/{limner.list_pictures()[0].id}")
    page.get_by_label("A tag to add").fill("mil")
    expect(page.locator("#tags option")).to_have_attribute("value", re.compile("motifs:mill"))
