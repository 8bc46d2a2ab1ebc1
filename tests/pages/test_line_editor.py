"""Correcting a page's text on the picture page, in Chromium."""

import pytest
from playwright.sync_api import expect

from limner.sdk import Text
from tests.support.browser import BrowserSession, serve_behind_proxy
from tests.support.scans import write_pages
from tests.support.scripted_pages import ScriptedSource, build_line, build_lines

pytestmark = pytest.mark.services


def test_reviewer_corrects_single_lines_and_texts(chromium, limner, tmp_path):
    directory = write_pages(tmp_path / "scans", [1])
    ScriptedSource(limner, directory, "scripted-texts").run_plugin(
        [Text("A cake."), Text("A pie.")]
    )
    lines = [*build_lines("tbe harbour", "<b>rain</b>", "for sale"), build_line("xq", 3, score=0.1)]
    source = ScriptedSource(limner, directory).run_plugin(lines)
    with serve_behind_proxy(limner) as url, BrowserSession(chromium, url) as browser:
        browser.allow_console_errors("409")
        page = browser.sign_in().open_page(f"pictures/{source.picture_id}")
        page.get_by_text("Edit or review").last.click()
        page.get_by_role("textbox", name="Text").fill("A tart.")
        browser.click_and_navigate("Save and accept")
        page.get_by_text("The page's text").click()
        browser.click_button("Correct lines")

        browser.click_button("tbe harbour")
        page.get_by_label("Line 1").fill("the harbour")
        page.keyboard.press("Enter")
        expect(page.get_by_text("Line 1 is saved.")).to_be_visible()
        for line_text in ("for sale", "<b>rain</b>"):
            browser.click_button(line_text)
            browser.click_button("Reject the line")
            expect(page.locator("li.rejected", has_text=line_text)).to_be_visible()
        browser.click_button("Undo")
        expect(page.locator("li.rejected")).to_have_count(1)

        browser.click_button("<b>rain</b>")
        source.post_review("edit", line=2, text="snow")
        page.get_by_label("Line 2").fill("hail")
        page.keyboard.press("Enter")
        expect(page.get_by_text("line 2 was changed meanwhile")).to_be_visible()
        expect(page.get_by_role("button", name="snow")).to_be_visible()
        expect(page.get_by_label("Line 2")).to_have_value("hail")
        browser.audit_page()

    assert source.list_published_values() == ["A cake.", "A tart.", "the harbour", "snow"]
