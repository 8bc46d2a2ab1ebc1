"""The review pages in Chromium, behind a proxy."""

import re

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.support.browser import BrowserSession, serve_behind_proxy
from tests.support.iiif_server import create_image
from tests.support.limner import STAFF_HEADERS
from tests.support.scans import draw_page, simulate_rescan, write_pages

pytestmark = pytest.mark.services
PICTURE_COUNT = 60


@pytest.fixture
def browser(chromium, limner, iiif_server):
    with serve_behind_proxy(limner) as url, BrowserSession(chromium, url, iiif_server) as session:
        yield session.sign_in()


@pytest.fixture
def red_pictures(limner, iiif_server):
    shades = np.random.default_rng(0).integers((200, 0, 0), (256, 99, 99), (PICTURE_COUNT, 3))
    canvases = [
        iiif_server.add_canvas(str(index), create_image(tuple(shade), (80, 60)))
        for index, shade in enumerate(shades)
    ]
    limner.enrich_sources(iiif_server.add_manifest("reds", canvases), public=True)


def load_verdicts(limner):
    verdicts_by_picture = {
        picture.id: {tag.label: tag.review for tag in picture.tags if tag.review}
        for picture in limner.list_pictures()
    }
    return {
        picture_id: verdicts for picture_id, verdicts in verdicts_by_picture.items() if verdicts
    }


def list_card_ids(page):
    return page.locator(".card").evaluate_all("items => items.map(item => item.dataset.picture)")


def press_keys(page, *names):
    for name in names:
        page.keyboard.press(name)


def test_keyboard_decisions_are_saved_in_order(red_pictures, browser, limner):
    page = browser.open_page("review")
    browser.audit_page()
    browser.follow_link(re.compile("^red"))
    browser.follow_link("Surest")
    page.wait_for_url(re.compile("queue=label"))
    browser.audit_page()
    card_ids = list_card_ids(page)
    press_keys(page, "y", "n", "n", "u")
    expect(page.locator("#save-status")).to_have_text("2 saved")
    press_keys(page, "l")
    page.get_by_role("combobox").select_option(label="blue")
    browser.click_button("Replace")
    expect(page.locator("#save-status")).to_have_text("3 saved")
    assert load_verdicts(limner) == {
        card_ids[0]: {"red": "accepted"},
        card_ids[1]: {"red": "rejected"},
        card_ids[2]: {"red": "rejected", "blue": "added"},
    }

    press_keys(page, "ArrowRight", *"y" * 40)
    expect(page.locator(".card")).to_have_count(PICTURE_COUNT)
    press_keys(page, *"y" * (PICTURE_COUNT - 44))
    expect(page.locator("#save-status")).to_have_text(f"{PICTURE_COUNT - 1} saved")
    assert set(list_card_ids(page)) - load_verdicts(limner).keys() == {card_ids[3]}
    browser.open_page("review/trail")
    browser.audit_page()
    browser.click_and_navigate("Undo")
    expect(page.get_by_text("undone by")).to_have_count(1)
    assert len(load_verdicts(limner)) == PICTURE_COUNT - 2


def test_failed_decision_reverts_card(red_pictures, browser, limner):
    page = browser.open_page("review/colour:red?queue=label")
    page.route("**/api/v1/reviews", lambda route: route.abort(), times=1)
    press_keys(page, "n", "y")

    expect(page.get_by_role("alert")).to_contain_text("was not saved")
    expect(page.locator("#save-status")).to_have_text("1 saved")
    assert page.locator(".verdict").all_inner_texts()[:3] == ["", "Yes", ""]
    assert load_verdicts(limner) == {list_card_ids(page)[1]: {"red": "accepted"}}
    browser.allow_console_errors("ERR_FAILED")


def test_accept_remaining_skips_unviewed_cards(red_pictures, browser, limner):
    page = browser.open_page("review/colour:red?queue=label")
    page.wait_for_load_state("networkidle")
    press_keys(page, "n")
    browser.click_button("Yes to the rest")
    expect(page.locator("#save-status")).to_have_text(re.compile(r"^([2-9]|\d\d) saved"))

    assert list_card_ids(page)[-1] not in load_verdicts(limner)
    assert load_verdicts(limner)[list_card_ids(page)[0]] == {"red": "rejected"}


def test_reviewed_sample_publishes_at_stated_precision(red_pictures, browser, limner):
    page = browser.open_page("review/colour:red?queue=sample")
    page.get_by_label("Precision to state").select_option(label="80%")
    page.get_by_label("Pictures to judge").fill("30")
    browser.click_and_navigate("Draw a sample")
    expect(page.locator(".card")).to_have_count(30)
    browser.audit_page()
    press_keys(page, *"y" * 30)
    browser.click_and_navigate("Publish at 80%")

    expect(page.get_by_text("They are published.")).to_be_visible()
    expect(page.get_by_role("status")).to_contain_text("at least 80%")
    browser.audit_page()


def test_caption_queue_publishes_only_accepted_text(limner, iiif_server, chat_server, browser):
    limner.enrich_sources(iiif_server.add_book(), plugins="caption", public=True)
    page = browser.open_page("review/captions")
    browser.audit_page()
    edited_id, accepted_id, _ = list_card_ids(page)
    caption = page.get_by_role("textbox").nth(1).input_value()
    press_keys(page, "e", "Control+a")
    page.keyboard.type("A yard, and no <b>horse</b>.")
    press_keys(page, "Control+Enter", "y", "n")
    expect(page.locator("#save-status")).to_have_text("3 saved")

    hits = limner.create_client().get("/api/v1/search").json["hits"]
    assert {hit["id"]: text["value"] for hit in hits for text in hit["texts"]} == {
        edited_id: "A yard, and no <b>horse</b>.",
        accepted_id: caption,
    }
    browser.open_page(f"pictures/{edited_id}")
    expect(page.locator("blockquote p")).to_have_text("A yard, and no <b>horse</b>.")
    expect(page.locator("blockquote")).to_contain_text("Machine-written")
    browser.audit_page()


def test_picture_can_be_reviewed_or_taken_down_from_either_page(red_pictures, browser, limner):
    page = browser.open_page("review/colour:red?queue=label")
    first_id, second_id = list_card_ids(page)[:2]
    browser.wait_for_image(page.locator(".card img").first)
    press_keys(page, "t")
    expect(page.locator(f"[data-picture='{first_id}']")).to_have_count(0)
    browser.open_page(f"pictures/{second_id}")
    browser.click_and_navigate("Reject red")
    expect(page.get_by_text("rejected by a reviewer")).to_be_visible()
    page.get_by_label("A tag to add").fill("colour:green")
    browser.click_and_navigate("Add")
    expect(page.get_by_text("added by a reviewer")).to_be_visible()
    browser.audit_page()
    browser.allow_console_errors("status of 404")
    browser.click_and_navigate("Take down")
    expect(page.locator("#count")).to_contain_text(f"{PICTURE_COUNT - 2} pictures")

    assert not {first_id, second_id} & {picture.id for picture in limner.list_pictures()}


def test_audit_trail_page_manages_takedown(limner, tmp_path, browser):
    scans = write_pages(tmp_path / "album", [1, 2])
    simulate_rescan(draw_page(2)).save(scans / "web.png")
    limner.enrich_sources(scans)
    questions = []
    page = browser.open_page("review/trail")
    page.on("dialog", lambda dialog: questions.append(dialog.message))
    page.get_by_label("Ids or addresses").fill(limner.list_pictures()[1].id)
    page.get_by_label("Reason").fill("Privacy complaint")
    browser.click_and_navigate("Take down")

    assert questions == ["Take these down?\n\nThis affects 1 picture in 1 manifest:\n• album (1)"]
    expect(page.get_by_role("cell", name="Privacy complaint")).to_be_visible()
    browser.wait_for_image(page.get_by_alt_text("The withheld picture"))
    browser.audit_page()
    browser.click_and_navigate("Different image")
    assert [picture.label for picture in limner.list_pictures()] == ["0001.jpg", "web.png"]
    browser.click_and_navigate("Undo rule")
    expect(page.get_by_role("cell", name="undone by operator")).to_be_visible()
    limner.sync_sources()
    assert len(limner.list_pictures()) == 3


def test_reviewer_gets_no_administrator_controls(red_pictures, browser, limner):
    response = limner.create_client().post(
        "/api/v1/reviewers", json={"name": "Desk 2"}, headers=STAFF_HEADERS
    )
    browser.click_and_navigate("Sign out")
    expect(browser.page.get_by_role("link", name="Sign in")).to_be_visible()
    page = browser.sign_in(response.json["token"]).open_page("review/colour:red?queue=label")
    press_keys(page, "t", "y")
    expect(page.locator("#save-status")).to_have_text("1 saved")

    expect(browser.open_page("review/trail").get_by_role("cell", name="Desk 2")).to_be_visible()
    expect(page.get_by_role("button", name="Take down")).to_have_count(0)
    assert len(limner.list_pictures()) == PICTURE_COUNT


def test_pages_escape_markup_from_sources(limner, iiif_server, scans, browser):
    # The manifest reader strips HTML tags, but passes escaped markup through as text.
    markup = "<img src=x onerror=alert(1)><b>\"'"
    escaped = {"en": [markup.replace("<", "&lt;").replace(">", "&gt;").join(("<p>", "</p>"))]}
    pair = {"label": escaped, "value": escaped}
    links = [{"id": "javascript:alert(1)"}]
    canvas = iiif_server.add_canvas("one") | {"label": escaped}
    manifest = iiif_server.add_manifest(
        "odd", [canvas], label=escaped, metadata=[pair], requiredStatement=pair, homepage=links
    )
    (scans / "1.jpg").rename(scans / f"{markup}.jpg")
    job = limner.enrich_sources(manifest, scans, plugins="colour,title", public=True)
    limner.create_client().post("/api/v1/categories", json={"name": markup}, headers=STAFF_HEADERS)
    picture_paths = [
        f"pictures/{picture.id}" for picture in limner.list_pictures() if markup in picture.label
    ]

    assert len(picture_paths) == 2
    for path in ("", f"?q={markup}", "start", f"jobs/{job.id}", "review", "teach", *picture_paths):
        page = browser.open_page(path)
        assert markup in page.locator("main").text_content() + page.title(), path
        expect(page.locator("img[src=x], b, [href^='javascript']")).to_have_count(0)


def test_empty_store_pages_show_next_step(browser):
    for path, advice in {
        "": "Start with a manifest",
        "overview": "embedding has not run",
        "overview/map": "embedding has not run",
        "overview/reuse": "motif has not run",
        "trends": "Start with a manifest",
        "review": "Start with a manifest",
        "review/captions": "caption has not run",
        "review/trail": "Choose a label",
        "teach": "embedding has not run",
    }.items():
        expect(browser.open_page(path).locator(".empty")).to_contain_text(advice)
    browser.audit_page()
