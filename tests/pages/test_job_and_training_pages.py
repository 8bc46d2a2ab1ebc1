"""The job and training pages in Chromium, against a real `limner serve` process."""

import re

import pytest
import requests
from playwright.sync_api import expect

from tests.support.browser import BrowserSession
from tests.support.iiif_server import FakeResponse, create_image
from tests.support.shapes import draw_shapes

pytestmark = pytest.mark.services


def test_start_page_takes_manifest_from_estimate_to_publication(chromium, limner, iiif_server):
    canvases = [
        iiif_server.add_canvas(str(index), create_image((250, index, 0), (80, 60)))
        for index in range(24)
    ]
    manifest = iiif_server.add_manifest("Reds", canvases)
    iiif_server.intercept_request = lambda request: (
        request.path.startswith("/image/7/") and FakeResponse(body=b"no image")
    )
    limner.update_settings(
        private_hosts=iiif_server.host, viewer=f"{iiif_server.url}/viewer?m={{manifest}}"
    )
    with (
        limner.run_server() as server,
        BrowserSession(chromium, server.url, iiif_server) as browser,
    ):
        page = browser.sign_in().page
        browser.follow_link("Start with a manifest")
        page.get_by_label("The address").fill(manifest)
        for checkbox in page.locator("[name=plugins]").all():
            checkbox.set_checked(checkbox.get_attribute("value") == "colour")
        browser.click_button("Estimate")
        expect(page.locator("#estimate-result")).to_contain_text(re.compile(r"images\s*24"))
        browser.audit_page()
        browser.click_and_navigate("Try 20 pictures")
        expect(page.locator("#state")).to_contain_text("Finished")
        expect(page.locator(".picture-grid .terms").first).to_have_text("red")
        browser.click_and_navigate("Enrich all")
        expect(page.locator("#state")).to_have_text("Finished, with failures")
        expect(page.locator(".problems")).to_contain_text("/canvas/7")
        browser.audit_page()
        iiif_server.intercept_request = lambda _: None
        browser.click_and_navigate("Retry what failed")
        expect(page.locator("#state")).to_have_text("Finished")
        browser.click_button("Copy address")
        expect(page.get_by_role("button", name="Copied")).to_be_visible()
        enriched_url = page.evaluate("navigator.clipboard.readText()")

        assert requests.get(enriched_url).status_code == 404
        browser.click_and_navigate("Publish")
        expect(page.locator(".badge.success")).to_have_text("public")
        assert len(requests.get(enriched_url).json()["items"]) == 24
        assert limner.list_published_labels() == [["red"]] * 24
        viewer_url = page.get_by_role("link", name="Open in viewer").evaluate("link => link.href")
        redirect_url = requests.get(viewer_url, allow_redirects=False).headers["Location"]
        assert (
            redirect_url == f"{iiif_server.url}/viewer?m={requests.utils.quote(enriched_url, '')}"
        )
        browser.open_page("start")
        browser.audit_page()
        # The image that could not be read has no thumbnail either.
        browser.allow_console_errors("status of 404", "ERR_BLOCKED_BY_ORB")


@pytest.mark.models
def test_training_page_takes_category_from_examples_to_publication(
    chromium, limner, iiif_server, tmp_path
):
    directory = draw_shapes(tmp_path / "shapes", 24, 0)
    limner.enrich_sources(directory, plugins="embedding", public=True)
    circle_ids = {picture.id for picture in limner.list_pictures() if "Circles" in picture.image}

    def label_cards(count):
        expect(page.locator(".card").first).to_be_focused()
        for _ in range(count):
            picture_id = page.locator(".card:focus").get_attribute("data-picture")
            page.keyboard.press("y" if picture_id in circle_ids else "n")
        expect(page.locator("#save-status")).to_have_text(f"{count} saved")

    with (
        limner.run_server() as server,
        BrowserSession(chromium, server.url, iiif_server) as browser,
    ):
        page = browser.sign_in().open_page("teach")
        page.get_by_label("name").fill("Round dots")
        browser.audit_page()
        browser.click_and_navigate("Begin")
        label_cards(10)
        page.get_by_role("searchbox").fill("vertical lines")
        browser.click_and_navigate("Search")
        label_cards(10)
        browser.click_and_navigate("Train")
        label_cards(6)
        browser.click_and_navigate("Train again")
        expect(page.get_by_text("Version 2, on 26 examples")).to_be_visible()
        browser.audit_page()
        browser.follow_link("Read the report")
        expect(page.get_by_role("heading", name="How far to trust")).to_be_visible()
        browser.audit_page()
        page.go_back()
        browser.click_and_navigate("Tag every picture")
        expect(page.locator("#state")).to_have_text("Finished")
        page.wait_for_load_state()
        assert limner.list_published_labels() == [[]] * 48
        browser.open_page("teach/round-dots").get_by_label("Publish").select_option("tags")
        browser.click_and_navigate("Set")
        browser.follow_link("Search by this tag")
        expect(page.locator("#count")).to_contain_text("24 pictures")

    assert {
        picture.id
        for picture in limner.list_pictures()
        if any(tag.published for tag in picture.tags)
    } == circle_ids
