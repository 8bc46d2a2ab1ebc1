"""Take-downs, reviews and ids follow an image to another address."""

import io
import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image, ImageDraw

from tests.support.iiif_server import FakeResponse, encode_image
from tests.support.limner import STAFF_HEADERS, get_nonzero_counts
from tests.support.scans import draw_page, encode_page, simulate_rescan, write_pages

pytestmark = [pytest.mark.both_databases, pytest.mark.slow]


def prepend_file(directory, page):
    for path in sorted(directory.glob("*.jpg"), reverse=True):
        path.rename(path.with_stem(f"{int(path.stem) + 1:04}"))
    write_pages(directory, [page])


@pytest.fixture
def ids_by_page(driver, scans):
    """Public files with the pages 1 to 4. Page 2 is taken down, and page 3 is reviewed."""
    driver.enrich_sources(write_pages(scans, [1, 2, 3, 4]), "--public")
    driver.run_command("forget", scans / "0002.jpg")
    driver.add_review(3)
    return driver.get_ids_by_page()


def assert_decisions_preserved(driver, ids, added=()):
    assert driver.list_public_pages() == sorted([1, 3, 4, *added])
    assert driver.list_reviews() == [(3, "page-3")]
    assert ids.items() <= driver.get_ids_by_page().items()


@pytest.mark.parametrize("positional", [False, True], ids=["stable-urls", "positional-urls"])
def test_decisions_follow_renumbered_canvases(driver, analyzed_counts, positional):
    book = driver.serve_manifest("book", [1, 2, 3, 4], positional=positional)
    driver.enrich_sources(book, "--public")
    driver.run_command("forget", f"{book}/p2")
    driver.add_review(3)
    ids = driver.get_ids_by_page()
    driver.serve_manifest("book", [9, 1, 2, 3, 4], positional=positional)
    analyzed_counts.clear()

    assert get_nonzero_counts(driver.run_json_command("sync")) == {
        "done": 1,
        "unchanged": 3,
        "skipped": 1,
    }
    assert_decisions_preserved(driver, ids, added=[9])
    assert analyzed_counts == {"colour": 1}
    documents = driver.read_public_documents()
    assert f"{book}/p2" in documents
    assert f"{book}/p3" not in documents


def test_thumbnails_survive_repeated_positional_shifts(driver):
    book = driver.serve_manifest("book", [1, 2, 3], positional=True)
    driver.enrich_sources(book, "--public")
    driver.run_command("forget", f"{book}/p2")

    for pages in ([9, 1, 2, 3], [8, 9, 1, 2, 3], [8, 9, 1, 2, 3, 7]):
        driver.serve_manifest("book", pages, positional=True)
        driver.run_command("sync")
        assert driver.list_public_pages() == sorted(set(pages) - {2})
        assert len(list(driver.directory.glob("data/images/*/*"))) == len(pages) - 1


def test_decisions_follow_renumbered_files(driver, scans, ids_by_page, analyzed_counts):
    prepend_file(scans, 9)
    analyzed_counts.clear()
    driver.run_command("sync")

    assert_decisions_preserved(driver, ids_by_page, added=[9])
    assert analyzed_counts == {"colour": 1}
    assert driver.get_json("rules")["items"][0]["image"] == str(scans / "0003.jpg")


@pytest.mark.parametrize("is_local", [True, False], ids=["files", "positional-urls"])
def test_concurrent_syncs_agree_after_renumbering(driver, limner, scans, is_local):
    pages = list(range(1, 39))
    source = (
        write_pages(scans, pages)
        if is_local
        else driver.serve_manifest("b", pages, positional=True)
    )
    driver.enrich_sources(source, "--public")
    driver.run_command("forget", driver.get_ids_by_page()[20])
    driver.add_review(30)
    ids = driver.get_ids_by_page()
    if is_local:
        prepend_file(scans, 0)
    else:
        driver.serve_manifest("b", [0, *pages], positional=True)
    with ThreadPoolExecutor(2) as pool:
        jobs = list(pool.map(lambda _: limner.sync_sources(), range(2)))

    assert [(job.state, job.counts.failed) for job in jobs] == [("done", 0)] * 2
    assert driver.list_public_pages() == sorted([0, *ids])
    assert ids.items() <= driver.get_ids_by_page().items()
    assert driver.list_reviews() == [(30, "page-30")]


def test_ids_follow_a_renumbering_across_batches(driver, scans):
    driver.enrich_sources(write_pages(scans, range(39)))
    driver.run_command("forget", scans / "0008.jpg")
    ids = driver.get_ids_by_page()
    for path in sorted(scans.iterdir()):
        path.rename(path.with_stem(f"{int(path.stem) - 1:04}"))
    driver.run_command("sync")

    assert driver.get_ids_by_page() == ids


def test_renumbered_file_is_not_served_under_its_neighbours_id(driver, scans, ids_by_page):
    prepend_file(scans, 9)

    for route in ("images", "thumbnails"):
        assert driver.client.get(f"/iiif/{route}/{ids_by_page[3]}.jpg").status_code == 404


def test_touched_file_is_still_served(driver, scans, ids_by_page):
    os.utime(scans / "0003.jpg", (0, 0))

    assert_decisions_preserved(driver, ids_by_page)


def test_sync_detects_swap_of_files_with_equal_stamp(driver, scans):
    scans.mkdir()
    for page in (1, 2):
        draw_page(page).save(scans / f"{page}.bmp")
        os.utime(scans / f"{page}.bmp", (0, 0))
    driver.enrich_sources(scans, "--public")
    driver.run_command("forget", scans / "2.bmp")
    for source, target in ("13", "21", "32"):
        (scans / f"{source}.bmp").rename(scans / f"{target}.bmp")
    driver.run_command("sync")

    assert driver.list_public_pages() == [1]


def test_forget_by_path_targets_current_file(driver, scans):
    driver.enrich_sources(write_pages(scans, [1, 2, 3]), "--public")
    prepend_file(scans, 9)
    driver.run_command("forget", scans / "0003.jpg")
    driver.run_command("sync")

    assert driver.list_public_pages() == [1, 3, 9]


def test_decisions_follow_renamed_files(driver, scans, ids_by_page):
    (scans / "0002.jpg").rename(scans / "b.jpg")
    (scans / "0003.jpg").rename(scans / "a.jpg")
    driver.run_command("sync")

    assert_decisions_preserved(driver, ids_by_page)


def test_decisions_follow_files_into_another_directory(driver, scans, ids_by_page):
    (scans / "box").mkdir()
    for name in ("0002.jpg", "0003.jpg"):
        (scans / name).rename(scans / "box" / f"moved-{name}")
    driver.run_command("sync")

    assert_decisions_preserved(driver, ids_by_page)


def test_renamed_directory_with_an_added_file_keeps_its_manifest(
    driver, scans, ids_by_page, analyzed_counts
):
    (manifest,) = driver.get_json("manifests")["items"]
    renamed = write_pages(scans.rename(scans.with_name("renamed")), [9], start_index=5)
    analyzed_counts.clear()
    driver.enrich_sources(renamed, "--public")

    assert_decisions_preserved(driver, ids_by_page, added=[9])
    assert [item["id"] for item in driver.get_json("manifests")["items"]] == [manifest["id"]]
    assert analyzed_counts == {"colour": 1}
    assert "no longer exists" in str(driver.run_json_command("sync")["problems"])


def test_manifest_listed_at_a_new_url_keeps_its_decisions(driver, iiif_server):
    book = driver.serve_manifest("book", [1, 2, 3, 4])
    driver.enrich_sources(iiif_server.add_collection("all", [book]), "--public")
    driver.run_command("forget", f"{book}/p2")
    driver.add_review(3)
    ids = driver.get_ids_by_page()
    iiif_server.add_collection("all", [driver.serve_manifest("moved", [1, 2, 3, 4])])
    iiif_server.requests.clear()
    driver.run_command("sync")

    assert [request.path for request in iiif_server.requests] == ["/all", "/moved"]
    assert_decisions_preserved(driver, ids)


def test_different_image_at_the_old_address_inherits_nothing(driver, scans, ids_by_page):
    write_pages(scans, [8, 9], start_index=2)
    driver.run_command("sync")

    assert driver.list_public_pages() == [1, 4, 8, 9]
    assert driver.list_reviews() == []
    assert driver.get_json(f"pictures/{ids_by_page[3]}")["status"] == 404


def test_image_check_releases_a_different_image_at_a_taken_down_url(driver):
    book = driver.serve_manifest("book", [1, 2], positional=True)
    driver.enrich_sources(book, "--public")
    driver.run_command("forget", f"{book}/p2")
    driver.serve_manifest("book", [1, 9], positional=True)
    driver.run_command("sync", "--check-images")

    assert driver.list_public_pages() == [1, 9]


def test_unavailable_taken_down_image_does_not_fail_sync(driver, iiif_server):
    book = driver.serve_manifest("book", [1, 2])
    driver.enrich_sources(book, "--public")
    driver.run_command("forget", f"{book}/p2")
    iiif_server.add_file("/files/page-2.jpg", FakeResponse(404))

    for options in (["--check-images"], []):
        assert get_nonzero_counts(driver.run_json_command("sync", *options)) == {
            "unchanged": 1,
            "skipped": 1,
        }
        assert "page-2" not in driver.read_public_documents()


@pytest.mark.parametrize("suffix", [".jpg", ".png"], ids=["same-name", "new-name"])
@pytest.mark.parametrize("quarter_turns", [0, 1], ids=["upright", "rotated"])
def test_rescan_keeps_decisions(driver, scans, ids_by_page, suffix, quarter_turns):
    for page in (2, 3):
        (scans / f"{page:04}.jpg").unlink()
        image = simulate_rescan(draw_page(page)).rotate(90 * quarter_turns, expand=True)
        image.save(scans / f"{page:04}{suffix}")

    assert get_nonzero_counts(driver.run_json_command("sync")) == {
        "done": 1,
        "unchanged": 2,
        "skipped": 1,
    }
    assert {item["id"] for item in driver.get_json("export")["items"]} == set(ids_by_page.values())
    assert "page-3" in str(driver.get_json(f"pictures/{ids_by_page[3]}")["tags"])


def test_copy_replaces_deleted_original(driver, scans, ids_by_page):
    shutil.copy(scans / "0004.jpg", scans / "copy.jpg")
    driver.run_command("sync")
    driver.run_command("review", "add", "note:page-4", ids_by_page[4], "--new-label")
    assert driver.list_reviews() == [(3, "page-3"), (4, "page-4"), (4, "page-4")]

    (scans / "0004.jpg").unlink()
    driver.run_command("sync")
    assert driver.get_json(f"pictures/{ids_by_page[4]}", None)["label"] == "copy.jpg"
    driver.run_command("review", "undo")
    assert driver.list_reviews() == [(3, "page-3")]


def test_regions_and_their_reviews_move_with_their_image(driver, scans):
    driver.enrich_sources(write_pages(scans, [1, 2]), plugins="halves,colour")
    region_id = next(item["id"] for item in driver.get_json("export")["items"] if item["region"])
    driver.run_command("review", "add", "note:region", region_id, "--new-label")
    prepend_file(scans, 9)
    driver.run_command("sync")

    region = driver.get_json(f"pictures/{region_id}")
    assert region["label"] == "0002.jpg"
    assert "note" in str(region["tags"])


def test_metadata_only_plugin_keeps_takedown_after_rename(driver, scans):
    driver.enrich_sources(write_pages(scans, [1, 2]), "--public", plugins="title")
    driver.run_command("forget", scans / "0002.jpg")
    (scans / "0002.jpg").rename(scans / "renamed.jpg")
    driver.run_command("sync")

    assert driver.list_public_pages() == [1]


@pytest.mark.parametrize("first_plugins", ["title", "colour"])
def test_metadata_only_plugin_keeps_ids_when_image_urls_change(driver, first_plugins):
    driver.enrich_sources(driver.serve_manifest("book", [1, 2]), plugins=first_plugins)
    ids = [item["id"] for item in driver.get_json("export")["items"]]
    driver.enrich_sources(driver.serve_manifest("book", [1, 2], positional=True), plugins="title")

    assert [item["id"] for item in driver.get_json("export")["items"]] == ids


@pytest.mark.parametrize("decision", ["publish", "review"])
def test_replacement_of_unread_picture_inherits_no_decision(driver, scans, decision):
    driver.enrich_sources(write_pages(scans, [1]), plugins="title")
    if decision == "publish":
        driver.run_command("publish", scans / "0001.jpg")
    else:
        driver.add_review(1)
    driver.enrich_sources(write_pages(scans, [9]))

    assert driver.list_public_pages() == []
    assert driver.list_reviews() == []


@pytest.fixture
def conflict_id(driver, scans, ids_by_page):
    """A smaller copy of the taken-down page has been added."""
    draw_page(2).resize((120, 90)).save(scans / "web.png")
    job = driver.run_json_command("sync")
    (listed,) = driver.run_json_command("resolve")["items"]
    assert any(listed["picture"] in problem["cause"] for problem in job["problems"])
    return listed["picture"]


def test_uncertain_image_is_withheld_from_all_but_administrators(
    driver, conflict_id, analyzed_counts
):
    assert driver.list_pages() == [1, 3, 4]
    assert analyzed_counts == {}
    assert conflict_id in str(driver.run_json_command("sync")["problems"])
    image = driver.client.get(f"/api/v1/conflicts/{conflict_id}.jpg", headers=STAFF_HEADERS)
    assert Image.open(io.BytesIO(image.data)).size == (120, 90)


@pytest.mark.parametrize(
    ("resolution", "pages"), [("--same", [1, 3, 4]), ("--different", [1, 2, 3, 4])]
)
def test_conflict_resolution_persists_across_syncs(driver, scans, conflict_id, resolution, pages):
    driver.run_command("resolve", conflict_id, resolution)
    (scans / "web.png").rename(scans / "renamed.png")
    driver.run_command("sync")

    assert driver.list_public_pages() == pages
    assert driver.run_json_command("resolve")["items"] == []
    assert "no open" in driver.run_command("resolve", conflict_id, resolution, status=2)


def test_undoing_takedown_closes_its_conflict(driver, scans, conflict_id):
    driver.run_command("forget", "--undo", scans / "0002.jpg")
    driver.run_command("sync")

    assert driver.list_public_pages() == [1, 2, 2, 3, 4]


def test_takedown_withholds_a_derivative_that_is_already_stored(driver, scans):
    simulate_rescan(draw_page(2)).save(write_pages(scans, [1, 2]) / "web.png")
    driver.enrich_sources(scans, "--public")

    assert driver.run_json_command("forget", scans / "0002.jpg")["withheld"] == 1
    assert driver.list_pages() == [1]


def test_undo_releases_the_stored_derivative_of_a_reviewed_image(driver, scans):
    write_pages(scans, [1, 2])
    driver.enrich_sources(scans, "--public")
    simulate_rescan(draw_page(2)).save(scans / "web.png")
    original_id = driver.get_ids_by_page()[2]
    driver.run_command("sync")
    driver.run_command("review", "add", "note:original", original_id, "--new-label")
    for reason in ("complaint", "court order"):
        driver.run_command("forget", original_id, "--reason", reason)

    driver.run_command("forget", "--undo", original_id)
    assert driver.list_public_pages() == [1]

    driver.run_command("forget", "--undo", original_id)
    driver.run_command("sync")
    assert driver.list_public_pages() == [1, 2, 2]


def draw_blank_page(number):
    paper = np.random.default_rng(number).normal(225, 3, (300, 220, 3))
    image = Image.fromarray(paper.clip(0, 255).astype(np.uint8))
    ImageDraw.Draw(image).rectangle((0, 0, 219, 299), outline="black", width=14)
    return image


def draw_form(number):
    image = Image.new("RGB", (300, 400), "white")
    random = np.random.default_rng(number)
    draw = ImageDraw.Draw(image)
    for top in range(30, 380, 35):
        draw.rectangle((20, top, 280, top + 30), outline="black", width=2)
        draw.text((25, top + 8), f"Field {top}", fill="black")
        draw.text((120, top + 8), str(random.integers(10 ** random.integers(4, 15))), fill="navy")
    return image


@pytest.mark.parametrize(
    "draw",
    [lambda _: Image.new("RGB", (90, 120), "white"), draw_blank_page, draw_form],
    ids=["identical-white", "blank-scans", "forms"],
)
def test_takedown_does_not_affect_similar_pages(driver, scans, draw):
    scans.mkdir()
    for number in range(8):
        (scans / f"{number}.png").write_bytes(encode_image(draw(number), "PNG"))
    driver.enrich_sources(scans, "--public")
    driver.run_command("forget", scans / "3.png")
    (scans / "8.png").write_bytes(encode_image(draw(8), "PNG"))

    assert get_nonzero_counts(driver.run_json_command("sync")) == {
        "done": 1,
        "unchanged": 7,
        "skipped": 1,
    }


def test_undecided_positional_shift_is_corrected_by_the_next_run(driver, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("limner.store.finding_writer.time", type("Clock", (), {"time": lambda: 1}))
        driver.enrich_sources(driver.serve_manifest("book", [1, 2], positional=True))
    driver.serve_manifest("book", [9, 1, 2], positional=True)
    driver.run_command("sync")
    driver.run_command("sync")

    pictures = sorted(driver.list_pictures(), key=lambda picture: picture["canvas"])
    assert [picture["page"] for picture in pictures] == [9, 1, 2]


def test_cached_copy_of_a_takedown_is_deleted_once_identified(driver, iiif_server):
    driver.enrich_sources(driver.serve_manifest("book", [2]), "--public")
    driver.run_command("forget", f"{iiif_server.url}/files/page-2.jpg")
    driver.enrich_sources(driver.serve_manifest("other", [1, 2, 3], positional=True), "--public")

    cached = [path.read_bytes() for path in driver.directory.glob("data/images/*/*")]
    assert sorted(cached) == sorted([encode_page(1), encode_page(3)])
    assert "other-2" not in driver.read_public_documents()
