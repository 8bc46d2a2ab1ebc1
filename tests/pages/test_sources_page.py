"""The Sources page in Chromium, against a real `limner serve` process."""

import pytest
from playwright.sync_api import expect

from tests.support.browser import BrowserSession
from tests.support.iiif_server import create_image
from tests.support.sources import load_sources

pytestmark = pytest.mark.services


def test_sources_page_syncs_schedules_and_removes(chromium, limner, iiif_server, scans):
    mistyped = f"{iiif_server.url}/<b>mistyped.json"
    limner.enrich_sources(scans, mistyped)
    with (
        limner.run_server("serve", "--workers", 1) as server,
        BrowserSession(chromium, server.url) as browser,
    ):
        page = browser.sign_in().page
        browser.follow_link("Sources")
        items = page.locator(".managed > li")
        expect(items.locator(".name")).to_have_text([str(scans), mistyped])
        expect(items.locator(".badge")).to_have_text(["ok", "never read"])

        browser.allow_console_errors("status of 400")
        browser.click_button("Schedule")
        page.get_by_label("An interval").fill("5s")
        browser.click_button("Save")
        expect(page.locator("dialog [role=alert]")).to_contain_text("from 1m to 366d")
        browser.audit_page()
        page.get_by_label("An interval").fill("")
        page.get_by_label("Or a cron expression").fill("0 2 * * *")
        page.get_by_label("Time zone").fill("Europe/Berlin")
        browser.click_and_navigate("Save")
        expect(items.first).to_contain_text("0 2 * * * (Europe/Berlin)")
        browser.audit_page()
        browser.click_button("Schedule")
        browser.click_and_navigate("Clear schedule")
        assert load_sources(limner)[str(scans)].schedule is None

        create_image("yellow").save(scans / "11.png")
        browser.click_and_navigate("Sync now")
        expect(page.locator("#state")).to_have_text("Finished")
        browser.follow_link("Sources")
        questions = []
        page.on("dialog", lambda dialog: questions.append(dialog.message))
        browser.click_and_navigate("Remove")
        expect(items.locator(".name")).to_have_text([mistyped])

    assert "Manifests to withdraw: 1. Canvases: 4." in questions[0]
    assert limner.list_pictures() == []
