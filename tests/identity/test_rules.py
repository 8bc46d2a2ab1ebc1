"""The scopes of rules, their precedence, and their undoing."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.limner import STAFF_HEADERS
from tests.support.scans import write_pages

pytestmark = [pytest.mark.both_databases, pytest.mark.slow]


@pytest.fixture
def root(driver, scans):
    """Public directories: page 1 at the top, 2 and 3 in `a`, 4 in `a/box`, and 5 in `ab`."""
    for name, pages in {".": [1], "a": [2, 3], "a/box": [4], "ab": [5]}.items():
        write_pages(scans / name, pages)
    driver.enrich_sources(scans, "--public")
    return scans


@pytest.mark.parametrize("command", ["unpublish", "forget"])
def test_rule_on_a_directory_covers_everything_below_it(driver, root, command):
    output = driver.run_command(command, root / "a")
    write_pages(root / "a/later", [6])
    driver.run_command("sync")

    assert driver.list_public_pages() == [1, 5]
    assert output.endswith(": 3\n")
    assert [line.split()[-1] for line in output.splitlines()[1:3]] == [
        str(root / "a"),
        str(root / "a/box"),
    ]


def test_takedown_of_a_source_covers_a_later_subdirectory(driver, root):
    driver.run_command("forget", root)
    write_pages(root / "later", [6])
    driver.enrich_sources(root, "--public")
    driver.enrich_sources(root / "later", "--public")

    assert driver.list_pages() == []


def test_wider_publication_does_not_override_narrower_rule(driver, root):
    driver.run_command("unpublish", root / "a")
    job = driver.enrich_sources(root, "--public")
    parent_id = driver.get_json("manifests")["items"][0]["id"]
    impact = driver.client.post(
        "/api/v1/publish", json={"sources": [parent_id]}, headers=STAFF_HEADERS
    )

    assert driver.list_public_pages() == [1, 5]
    assert impact.json["pictures"] == 2
    assert impact.json["overruled"] == 3
    assert f"{root / 'a'} is not public" in str(job["problems"])


def test_enrich_public_does_not_override_rule_on_same_source(driver, root):
    driver.run_command("unpublish", root)
    driver.enrich_sources(root, "--public")
    assert driver.list_public_pages() == []

    driver.run_command("publish", root)
    assert driver.list_public_pages() == [1, 2, 3, 4, 5]


def test_narrowest_rule_takes_precedence(driver, root):
    ids = driver.get_ids_by_page()
    driver.run_command("unpublish", root / "a")
    driver.run_command("publish", root / "a/box", ids[2])
    driver.run_command("unpublish", ids[5])

    assert driver.list_public_pages() == [1, 2, 4]
    assert ids[3] not in driver.read_public_documents()
    assert ids[2] in driver.read_public_documents()


def test_takedown_overrides_narrower_publication(driver, root):
    driver.run_command("publish", driver.get_ids_by_page()[2])
    driver.run_command("forget", root / "a")
    driver.run_command("publish", root / "a/box")
    driver.run_command("sync")

    assert driver.list_pages() == [1, 5]


@pytest.mark.parametrize("command", ["unpublish", "forget"])
def test_restriction_follows_a_renamed_directory(driver, root, command):
    driver.run_command(command, root / "a")
    for name in ("b", "c"):
        source = next(path for path in (root / "a", root / "b") if path.exists())
        write_pages(source.rename(root / name), [6], start_index=3)
        job = driver.run_json_command("sync")

        assert driver.list_public_pages() == [1, 5]
        assert str(root / name) in {problem["source"] for problem in job["problems"]}


def test_publishing_the_new_address_releases_a_carried_restriction(driver, root):
    driver.run_command("unpublish", root / "a")
    (root / "a").rename(root / "b")
    driver.run_command("sync")
    driver.run_command("publish", root)
    assert driver.list_public_pages() == [1, 5]

    driver.run_command("publish", root / "b")
    assert driver.list_public_pages() == [1, 2, 3, 4, 5]


def test_unpublished_file_stays_private_in_a_public_directory(driver, root):
    driver.run_command("unpublish", root / "a")
    (root / "a/0001.jpg").rename(root / "ab/moved.jpg")
    job = driver.run_json_command("sync")

    assert driver.list_public_pages() == [1, 5]
    assert "unpublished at an earlier address" in str(job["problems"])


@pytest.mark.parametrize("archive_first", [True, False])
def test_new_directory_at_an_old_path_shares_nothing_with_the_moved_one(
    driver, tmp_path, archive_first
):
    inbox = write_pages(tmp_path / "inbox", [1, 2, 3])
    archive = tmp_path / "archive"
    driver.enrich_sources(inbox)
    driver.run_command("forget", inbox / "0002.jpg")
    driver.add_review(3)
    inbox.rename(archive)
    if archive_first:
        driver.enrich_sources(archive)
    driver.enrich_sources(write_pages(inbox, [4, 5, 6]))
    driver.enrich_sources(archive)
    driver.run_command("publish", inbox)
    assert driver.list_public_pages() == [4, 5, 6]

    driver.run_command("forget", inbox)
    assert driver.list_pages() == [1, 3]
    assert driver.list_reviews() == [(3, "page-3")]


def test_copy_of_unmounted_share_does_not_take_its_ids(driver, tmp_path):
    share = write_pages(tmp_path / "share", [1, 2, 3])
    copy = tmp_path / "copy"
    driver.enrich_sources(share, "--public")
    driver.run_command("forget", share / "0002.jpg")
    driver.add_review(3)
    ids = driver.get_ids_by_page()
    manifests = driver.get_json("manifests", None)
    write_pages(shutil.copytree(share, copy), [4], start_index=4)
    share.rename(tmp_path / "unmounted")
    driver.enrich_sources(copy)
    assert driver.list_public_pages() == []

    (tmp_path / "unmounted").rename(share)
    driver.run_command("sync")
    assert {picture["page"]: picture["id"] for picture in driver.list_pictures(None)} == ids
    assert driver.get_json("manifests", None) == manifests
    assert driver.list_pages() == [1, 1, 3, 3, 4]
    assert driver.list_reviews() == [(3, "page-3")] * 2


def test_publication_of_an_image_does_not_follow_it(driver, tmp_path):
    driver.enrich_sources(write_pages(tmp_path / "first", [1, 2]))
    driver.run_command("publish", driver.get_ids_by_page()[1])
    driver.enrich_sources((tmp_path / "first").rename(tmp_path / "second"))

    assert driver.list_public_pages() == []
    assert driver.get_json("manifests", None)["items"] == []


def test_undo_removes_exactly_one_rule(driver, root):
    driver.run_command("forget", root / "a/0001.jpg")
    driver.run_command("forget", root / "a")
    assert "covers it" in driver.run_command("forget", "--undo", root / "a/0002.jpg", status=2)
    assert driver.run_json_command("forget", "--undo", root / "a")["overruled"] == 1
    driver.run_command("sync")
    assert driver.list_public_pages() == [1, 3, 4, 5]

    driver.run_command("forget", "--undo", root / "a/0001.jpg")
    driver.run_command("sync")
    assert driver.list_public_pages() == [1, 2, 3, 4, 5]


def test_rule_is_undone_by_the_new_name_of_its_directory(driver, root):
    driver.run_command("forget", root / "ab")
    (root / "ab").rename(root / "renamed")
    driver.run_command("sync")
    driver.run_command("forget", "--undo", root / "renamed")
    driver.run_command("sync")

    assert driver.list_public_pages() == [1, 2, 3, 4, 5]


def test_list_file_in_a_public_directory_publishes_nothing(driver, root):
    (root / "list.txt").write_text(driver.serve_manifest("book", [6]))
    driver.limner.update_settings(private_hosts=driver.iiif_server.host)
    driver.enrich_sources(root / "list.txt")

    assert len(driver.list_pages()) == 6
    assert driver.list_public_pages() == [1, 2, 3, 4, 5]


def test_takedowns_by_two_authors_need_two_undos(driver, root):
    for author in ("Registry", "Legal", "Legal"):
        driver.run_command("forget", root / "ab", "--author", author)

    for expected in ([1, 2, 3, 4], [1, 2, 3, 4, 5]):
        driver.run_command("forget", "--undo", root / "ab")
        driver.run_command("sync")
        assert driver.list_public_pages() == expected


def test_concurrent_identical_requests_create_one_rule(driver, root):
    def post_takedown(_):
        client = driver.client.application.test_client()
        return client.post(
            "/api/v1/forget", json={"targets": [str(root / "a")]}, headers=STAFF_HEADERS
        )

    with ThreadPoolExecutor(4) as pool:
        rule_ids = {
            response.json["rules"][0]["id"] for response in pool.map(post_takedown, range(4))
        }

    assert len(rule_ids) == 1


def test_undoing_a_collections_takedown_after_a_sync_restores_it(driver, iiif_server):
    inner = iiif_server.add_collection("inner", [driver.serve_manifest("b", [2])])
    collection = iiif_server.add_collection("all", [driver.serve_manifest("a", [1]), inner])
    driver.enrich_sources(collection, "--public")
    ids = driver.get_ids_by_page()
    driver.run_command("forget", collection)
    driver.run_command("sync")
    driver.run_command("forget", "--undo", collection)
    driver.run_command("sync")

    assert driver.get_ids_by_page() == ids
    assert driver.list_public_pages() == [1, 2]


@pytest.mark.parametrize("command", ["unpublish", "forget"])
def test_rule_on_a_collection_covers_an_absent_member(driver, iiif_server, command):
    first, second = driver.serve_manifest("a", [1]), driver.serve_manifest("b", [2])
    driver.enrich_sources(iiif_server.add_collection("all", [first, second]), "--public")
    collection = iiif_server.add_collection("all", [first])
    driver.run_command("sync")
    driver.run_command(command, collection)
    iiif_server.add_collection("all", [first, second])
    driver.run_command("sync")

    assert driver.list_public_pages() == []


@pytest.mark.parametrize("command", ["unpublish", "forget"])
def test_rule_on_a_collection_covers_a_member_that_another_lists_too(driver, iiif_server, command):
    closed = iiif_server.add_collection("closed", [driver.serve_manifest("a", [1])])
    driver.enrich_sources(iiif_server.add_collection("all", [closed]), "--public")
    driver.run_command(command, closed)
    added = driver.serve_manifest("b", [2])
    iiif_server.add_collection("closed", [added])
    iiif_server.add_collection("all", [added, closed, f"{iiif_server.url}/a"])
    driver.run_command("sync")

    assert driver.list_public_pages() == []


@pytest.mark.parametrize("command", ["unpublish", "forget"])
@pytest.mark.parametrize("is_enriched_before", [True, False])
def test_rule_covers_the_same_manifest_at_another_url(
    driver, iiif_server, command, is_enriched_before
):
    book = driver.serve_manifest("m", [1, 2])
    alias = iiif_server.add_file("/m?v=1", iiif_server.files["/m"])
    driver.enrich_sources(book, *([alias] if is_enriched_before else []), "--public")
    driver.run_command(command, book)
    driver.enrich_sources(alias, "--public")

    assert driver.list_public_pages() == []
    assert driver.read_public_documents() == ""


@pytest.mark.parametrize(("is_unpublished", "pages"), [(False, [1, 2]), (True, [])])
def test_retried_member_gets_the_rules_of_its_collection(
    driver, iiif_server, is_unpublished, pages
):
    inner = iiif_server.add_collection(
        "inner", [driver.serve_manifest("a", [1]), f"{iiif_server.url}/b"]
    )
    job = driver.enrich_sources(iiif_server.add_collection("all", [inner]), "--public", status=1)
    if is_unpublished:
        driver.run_command("unpublish", inner)
    driver.serve_manifest("b", [2])
    driver.run_command("retry", job["id"])

    assert driver.list_pages() == [1, 2]
    assert driver.list_public_pages() == pages
    assert len(driver.get_json(f"manifests?source={inner}")["items"]) == 2


def test_move_keeps_rules(driver, iiif_server, other_iiif_server):
    book = driver.serve_manifest("book", [1])
    driver.enrich_sources(book, driver.serve_manifest("open", [2]), "--public")
    driver.run_command("unpublish", book)
    other_iiif_server.files = iiif_server.files
    driver.run_command("move", iiif_server.url, other_iiif_server.url)
    driver.limner.update_settings(private_hosts=iiif_server.host)
    driver.run_command("sync")

    assert driver.list_public_pages() == [2]
    assert (
        driver.run_json_command("forget", "--list")["items"][0]["target"]
        == f"{other_iiif_server.url}/book"
    )


def test_takedown_of_a_region_unpublishes_its_page(driver, scans):
    driver.enrich_sources(write_pages(scans, [1, 2]), "--public", plugins="halves,colour")
    region_id = next(item["id"] for item in driver.get_json("export")["items"] if item["region"])

    assert driver.run_json_command("forget", region_id)["pages"] == 1
    assert driver.list_public_pages() == [2]
    assert len(driver.get_json("export")["items"]) == 5


def test_forget_dry_run_changes_nothing(driver, root):
    impact = driver.run_json_command("forget", root / "a", "--dry-run")

    assert [(item["label"], item["pictures"]) for item in impact["affected"]] == [
        ("a", 2),
        ("box", 1),
    ]
    assert driver.list_public_pages() == [1, 2, 3, 4, 5]
    assert len(driver.run_json_command("forget", "--list")["items"]) == 1


def test_every_interface_lists_every_rule(driver, root):
    driver.run_command(
        "forget", root / "ab", "--reason", "<b>Donor's</b> request", "--author", "Legal"
    )
    driver.run_command("forget", "--undo", root / "ab", "--author", "Registry")
    listed = driver.run_json_command("forget", "--list")["items"]

    assert [(rule["action"], rule["scope"], rule["target"]) for rule in listed] == [
        ("takedown", "directory", str(root / "ab")),
        ("publish", "directory", str(root)),
    ]
    assert [listed[0][key] for key in ("author", "reason", "undone_by")] == [
        "Legal",
        "<b>Donor's</b> request",
        "Registry",
    ]
    assert (
        driver.get_json("rules")["items"]
        == listed
        == driver.run_json_command("review", "log")["rules"]
    )
    assert "&lt;b&gt;Donor" in driver.client.get("/review/trail", headers=STAFF_HEADERS).text


@pytest.mark.parametrize("arguments", [[], [""], ["x", "--list"]])
def test_forget_rejects_missing_or_conflicting_arguments(driver, root, arguments):
    driver.run_command("forget", *arguments, status=2)

    assert driver.list_public_pages() == [1, 2, 3, 4, 5]
