"""The search, picture, overview and trends pages in Chromium, behind a proxy, with real models."""

import csv
import re
from contextlib import closing
from pathlib import Path

import pytest
from PIL import Image, ImageOps
from playwright.sync_api import expect

from limner.operations.exploration import create_clusters
from tests.support.browser import NODE_MODULES, BrowserSession, serve_behind_proxy
from tests.support.iiif_server import FakeIiifServer, create_image
from tests.support.limner import STAFF_HEADERS, LimnerHarness
from tests.support.pages import build_alto, render_page, render_woodcut
from tests.support.photographs import copy_photographs

pytestmark = [pytest.mark.services, pytest.mark.models]
CC0_URL = "http://creativecommons.org/publicdomain/zero/1.0/"
WOODCUT_BOX = (100, 200, 440, 440)
PLATE_COUNT = 70


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """Two public albums, one that is not public, a book of plates, and a woodcut in two books."""
    directory = tmp_path_factory.mktemp("museum")
    with closing(FakeIiifServer()) as iiif_server, closing(LimnerHarness(directory)) as limner:
        limner.samples = samples = copy_photographs(directory / "samples")

        def add_album(name, year, files, **extra):
            images = {
                Path(file_name).stem: Image.open(samples / file_name).convert("RGB")
                for file_name in files
            }
            canvases = [iiif_server.add_canvas(label, image) for label, image in images.items()]
            return iiif_server.add_manifest(
                name, canvases, navDate=f"{year}-01-01T00:00:00Z", **extra
            )

        def add_book(year, woodcut):
            link = {
                "id": iiif_server.add_file(f"/{year}.xml", build_alto([WOODCUT_BOX])),
                "label": "ALTO",
            }
            canvas = iiif_server.add_canvas(f"leaf-{year}", render_page((woodcut, WOODCUT_BOX))) | {
                "seeAlso": [link]
            }
            return iiif_server.add_manifest(
                f"book-{year}", [canvas], navDate=f"{year}-01-01T00:00:00Z"
            )

        credit = {"label": {"en": ["Credit"]}, "value": {"en": ["Lent by the town"]}}
        home = add_album(
            "Home", 1920, ["chelsea.png", "coffee.png"], rights=CC0_URL, requiredStatement=credit
        )
        space = add_album("Space", 1970, ["rocket.jpg", "hubble_deep_field.jpg"])
        limner.enrich_sources(
            iiif_server.add_collection("Albums", [home, space]), plugins=None, public=True
        )
        limner.enrich_sources(add_album("Vault", 1930, ["camera.png"]), plugins=None)
        plates = [
            iiif_server.add_canvas(f"plate-{index}", create_image((index, 99, 9), (80, 60)))
            for index in range(PLATE_COUNT)
        ]
        limner.enrich_sources(
            iiif_server.add_manifest("Plates", plates), plugins="colour", public=True
        )
        woodcut = render_woodcut("astronaut")
        books = add_book(1650, woodcut), add_book(1720, ImageOps.mirror(woodcut))
        limner.enrich_sources(*books, plugins="embedding,motif", public=True)
        limner.create_client().post("/api/v1/reuse", headers=STAFF_HEADERS)
        create_clusters(limner.open_application(), 3, "look")
        limner.ids = {picture.label: picture.id for picture in reversed(limner.list_pictures())}
        limner.update_settings(viewer=NODE_MODULES / "mirador/dist/mirador.min.js")
        with serve_behind_proxy(limner) as limner.url:
            limner.iiif_server = iiif_server
            yield limner


@pytest.fixture
def browser(chromium, site):
    with BrowserSession(chromium, site.url, site.iiif_server) as session:
        yield session


def locate_titles(page):
    return page.locator(".picture-grid .title-row > :first-child")


def drag_pointer(page, selector, start, end):
    box = page.locator(selector).bounding_box()
    for press_or_release, (x, y) in ((page.mouse.down, start), (page.mouse.up, end)):
        page.mouse.move(box["x"] + x * box["width"], box["y"] + y * box["height"], steps=4)
        press_or_release()


def test_front_page_scrolls_through_each_public_picture_once(browser):
    page = browser.open_page()
    browser.audit_page()
    public_count = int(re.search(r"\d+", page.locator("#count").inner_text())[0])
    page.locator("footer").scroll_into_view_if_needed()
    expect(locate_titles(page)).to_have_count(public_count)
    first_titles = locate_titles(page).all_inner_texts()
    ids = page.locator(".picture-grid li").evaluate_all(
        "items => items.map(item => item.dataset.picture)"
    )

    assert len(set(ids)) == public_count > PLATE_COUNT
    assert "camera" not in first_titles
    browser.wait_for_image(page.locator(".picture-grid img").last)
    browser.follow_link("Shuffle")
    page.wait_for_url(re.compile("shuffle="))
    assert locate_titles(page).all_inner_texts()[:40] != first_titles[:40]


def test_export_matches_search_refined_by_facets(browser):
    page = browser.open_page()
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    page.keyboard.press("Tab")
    page.keyboard.type("eine Katze\n")
    expect(locate_titles(page).first).to_have_text("chelsea")
    browser.follow_link("Albums")
    expect(locate_titles(page)).to_have_count(4)
    page.locator(".histogram a").first.click()
    expect(locate_titles(page)).to_have_text(["chelsea", "coffee"])
    browser.follow_link("CC0")
    expect(page.locator(".chip")).to_have_count(3)
    page.reload()
    expect(locate_titles(page)).to_have_text(["chelsea", "coffee"])
    browser.audit_page()

    page.get_by_text("Export").click()
    with page.expect_download() as download:
        browser.follow_link("CSV")
    rows = csv.DictReader(download.value.path().read_text("utf-8-sig").splitlines())
    manifest = page.request.get(page.get_by_text("IIIF manifest").get_attribute("href")).json()
    assert [row["label"] for row in rows] == ["chelsea", "coffee"]
    assert [canvas["id"].rpartition("/")[2] for canvas in manifest["items"]] == [
        "chelsea",
        "coffee",
    ]
    browser.follow_link("food and drink")
    expect(locate_titles(page)).to_have_text(["coffee"])


def test_uploaded_image_searches_by_similarity_or_motif(browser, site, tmp_path):
    page = browser.sign_in().page
    render_woodcut("astronaut").save(tmp_path / "block.png")
    (tmp_path / "notes.png").write_text("no image")

    def upload_image(file, button):
        browser.click_button("By image")
        page.get_by_label("An image file").set_input_files(file)
        browser.click_button(button)

    upload_image(site.samples / "rocket.jpg", "Find similar pictures")
    expect(page.get_by_alt_text("Your image")).to_be_visible()
    expect(locate_titles(page).first).to_have_text("rocket")
    upload_image(tmp_path / "block.png", "Find this very motif")
    expect(locate_titles(page)).to_have_text(["leaf-1650", "leaf-1720"])
    upload_image(tmp_path / "notes.png", "Find similar pictures")
    expect(page.locator("#upload .warning")).to_contain_text("image")
    browser.audit_page()
    browser.allow_console_errors("status of 400")


def test_picture_page_shows_all_sections(browser, site):
    page = browser.open_page(f"pictures/{site.ids['chelsea']}")
    tag = page.locator("li[data-tag='medium:photograph']")

    expect(tag).to_contain_text(re.compile(r"photograph\s+[01]\.\d\d\s+Medium .*not reviewed"))
    expect(page.get_by_role("link", name="CC0")).to_have_attribute("href", CC0_URL)
    expect(page.locator("figcaption")).to_contain_text("Lent by the town")
    expect(page.locator("#alike .picture-grid li").first).to_be_visible()
    expect(page.locator(".timeline span")).to_have_text(["1650s", "1720s", "1920s", "1970s"])
    expect(page.get_by_role("button", name=re.compile("Reject|Take down"))).to_have_count(0)
    browser.audit_page()
    browser.follow_link("More like this")
    expect(page.get_by_alt_text("The example")).to_be_visible()
    assert "chelsea" not in locate_titles(page).all_inner_texts()


def test_drawn_box_finds_mirrored_motif(browser, site):
    page = browser.open_page(f"pictures/{site.ids['leaf-1650']}")
    expect(page.locator("#boxes .region")).to_have_count(1)
    browser.click_button("Search by a detail")
    drag_pointer(page, "#boxes", (0.3, 0.12), (0.54, 0.5))
    browser.audit_page()
    browser.click_and_navigate("Find this very motif")
    browser.follow_link(re.compile(r"leaf-1720.*keypoints, mirrored"))

    expect(page.locator(".lead")).to_contain_text("as mirror images")
    page.get_by_label("Fade").fill("100")
    expect(page.get_by_alt_text("laid over it")).to_have_css("opacity", "1")
    browser.audit_page()
    browser.open_page("overview/reuse")
    expect(page.locator(".groups .thumbnail-link span")).to_have_text(["1650", "1720"])
    browser.audit_page()
    page.locator(".groups .thumbnail-link").first.click()
    expect(page.locator("#matches")).to_contain_text("mirrored")


def test_overview_navigates_to_pictures(browser):
    page = browser.open_page("overview")
    browser.audit_page()
    cluster_size = int(page.locator(".clusters .title-row .muted").first.inner_text())
    with page.expect_navigation():
        page.locator(".clusters a").first.click()
    expect(locate_titles(page)).to_have_count(cluster_size)
    browser.audit_page()
    browser.open_page("overview/map")
    expect(page.locator("#map")).to_have_attribute("aria-busy", "false")
    browser.audit_page()

    drag_pointer(page, "#map canvas", (0.5, 0.5), (0.51, 0.5))
    page.keyboard.press("-")
    page.wait_for_url(re.compile(r"x=0\.4.*zoom="))
    expect(page.locator("#map")).to_have_attribute("aria-busy", "false")
    page.keyboard.press("Enter")
    page.wait_for_url(re.compile("/pictures/"))


def test_trend_point_links_to_counted_pictures(browser):
    page = browser.open_page("trends")
    browser.audit_page()
    browser.open_page("trends?of=subject:cat&per=decade")
    point = page.locator(".chart a[href]")

    expect(point.locator("title")).to_have_text("cat, 1920s: 1 of 2 (50.0%)")
    point.click()
    expect(locate_titles(page)).to_have_text(["chelsea"])


def test_size_limit_is_set_in_form_and_removed_by_chip(browser):
    page = browser.open_page("trends?of=subject:cat&per=decade&plot=count")
    page.get_by_text("Size and text").click()
    page.get_by_label("Width, at least").fill("90000")
    browser.click_and_navigate("Apply")
    expect(page.locator(".chart")).to_have_count(0)
    browser.follow_link("width ≥ 90000 px")

    expect(page.locator(".chart a[href] title")).to_have_text("cat, 1920s: 1 of 2 (50.0%)")


def test_private_picture_is_visible_only_while_signed_in(browser, site):
    private_path = f"pictures/{site.ids['camera']}"
    page = browser.open_page(private_path)
    expect(page.get_by_role("heading", name="Not Found")).to_be_visible()
    browser.audit_page()
    browser.open_page("review").get_by_label("Your token").fill("a guess")
    browser.click_button("Sign in")
    expect(page.get_by_role("alert")).to_contain_text("not valid")
    browser.audit_page()
    browser.sign_in().open_page(private_path)
    expect(page.locator(".lead")).to_contain_text("not public")
    (cookie,) = browser.context.cookies()
    browser.click_and_navigate("Sign out")
    expect(page.get_by_role("link", name="Sign in")).to_be_visible()

    assert (cookie["path"], cookie["httpOnly"]) == ("/museum/limner", True)
    browser.context.add_cookies([cookie])
    assert page.request.get(f"{site.url}/{private_path}").status == 404
    browser.allow_console_errors("status of 401", "status of 404")


def test_picture_opens_in_mirador_with_tags(browser, site):
    page = browser.open_page(f"pictures/{site.ids['coffee']}")
    browser.follow_link("Open in viewer")

    expect(page.get_by_text("2 of 2").first).to_be_visible()
    expect(page.get_by_role("menuitem").filter(has_text="food and drink")).to_be_visible()
    # The Mirador bundle logs React warnings.
    browser.allow_console_errors("React")
