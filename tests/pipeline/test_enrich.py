"""The work that a job does, and the work that a later job reuses."""

import json
import os
import shutil

import pytest

from limner.store.visibility import Audience
from tests.support.iiif_server import FakeResponse, create_image, encode_image
from tests.support.limner import get_nonzero_counts

pytestmark = pytest.mark.both_databases


@pytest.mark.parametrize("method_name", ["add_book", "add_v2_book"])
@pytest.mark.slow
def test_enrich_requests_each_canvas_once_at_minimum_size(limner, iiif_server, method_name):
    job = limner.enrich_sources(getattr(iiif_server, method_name)("b", ("red", "lime")))

    assert job.state == "done"
    assert get_nonzero_counts(job) == {"done": 2}
    assert job.problems == []
    assert limner.list_published_labels() == [["red"], ["green"]]
    assert sorted(iiif_server.image_requests) == [
        f"/image/b-{n}/full/64,/0/default.jpg" for n in (0, 1)
    ]


def test_enrich_fetches_image_once_at_largest_needed_size(limner, iiif_server):
    limner.enrich_sources(iiif_server.add_book(colours=["red"]), plugins="colour,large")

    assert iiif_server.image_requests == ["/image/book-0/full/400,/0/default.jpg"]
    assert limner.list_published_labels() == [["red", "size-400x300"]]


def test_second_job_makes_no_image_request_or_model_call(limner, iiif_server, analyzed_counts):
    limner.enrich_sources(iiif_server.add_book(), plugins="describe")
    before = limner.list_pictures()
    shutil.rmtree(limner.directory / "data" / "images")
    iiif_server.requests.clear()
    analyzed_counts.clear()

    job = limner.enrich_sources(iiif_server.add_book(), plugins="describe")
    assert get_nonzero_counts(job) == {"unchanged": 3}
    assert iiif_server.image_requests == []
    assert analyzed_counts == {}
    assert limner.list_pictures() == before


@pytest.mark.slow
def test_changed_downstream_plugin_reruns_on_stored_findings(limner, iiif_server, analyzed_counts):
    limner.enrich_sources(iiif_server.add_book(), plugins="describe")
    shutil.rmtree(limner.directory / "data" / "images")
    iiif_server.requests.clear()
    analyzed_counts.clear()
    limner.update_settings(plugins__describe__wording="So {}")

    job = limner.enrich_sources(iiif_server.add_book(), plugins="describe")
    assert get_nonzero_counts(job) == {"done": 3}
    assert iiif_server.image_requests == []
    assert analyzed_counts == {"describe": 3}
    assert [[text.value for text in picture.texts] for picture in limner.list_pictures()] == [
        ["So red"],
        ["So green"],
        ["So blue"],
    ]


@pytest.mark.slow
def test_changed_plugin_reruns_dependents_from_cache(limner, iiif_server, analyzed_counts):
    limner.enrich_sources(iiif_server.add_book(), plugins="describe")
    iiif_server.requests.clear()
    analyzed_counts.clear()
    limner.update_settings(plugins__colour__score=0.8)
    limner.enrich_sources(iiif_server.add_book(), plugins="describe")

    assert iiif_server.image_requests == []
    assert analyzed_counts == {"colour": 3, "describe": 3}


@pytest.mark.slow
def test_threshold_applies_without_rerunning_plugin(limner, iiif_server):
    limner.enrich_sources(iiif_server.add_book())
    limner.update_settings(plugins__colour__threshold=0.95, plugins__colour__batch_size=1)

    assert limner.list_published_labels() == [[], [], []]
    assert get_nonzero_counts(limner.enrich_sources(iiif_server.add_book())) == {"unchanged": 3}
    limner.update_settings(plugins__colour__threshold="")
    limner.enrich_sources(iiif_server.add_book())
    assert limner.list_published_labels() == [["red"], ["green"], ["blue"]]


def test_plugin_threshold_does_not_lower_label_threshold(limner, iiif_server):
    limner.update_settings(plugins__colour__threshold=0.2)
    limner.enrich_sources(iiif_server.add_book(colours=["yellow", "red"]))

    assert limner.list_published_labels() == [[], ["red"]]


@pytest.mark.slow
def test_new_plugin_with_larger_size_reruns_no_other_plugin(limner, iiif_server, analyzed_counts):
    limner.enrich_sources(iiif_server.add_book())
    analyzed_counts.clear()
    limner.enrich_sources(iiif_server.add_book(), plugins="colour,large")

    assert analyzed_counts == {"large": 3}
    job = limner.enrich_sources(iiif_server.add_book(), plugins="colour,large")
    assert get_nonzero_counts(job) == {"unchanged": 3}


@pytest.mark.slow
def test_full_job_reuses_deterministic_sample(limner, iiif_server):
    books = [iiif_server.add_book(f"b{n}", ["red"] * 5) for n in range(6)]
    collection = iiif_server.add_collection("all", books)

    assert get_nonzero_counts(limner.enrich_sources(collection, sample=4)) == {"done": 4}
    assert len(limner.list_pictures()) == 4
    assert get_nonzero_counts(limner.enrich_sources(collection, sample=4)) == {"unchanged": 4}
    assert get_nonzero_counts(limner.enrich_sources(collection)) == {"done": 26, "unchanged": 4}
    assert len(iiif_server.image_requests) == 30
    limner.enrich_sources(collection, sample=2)
    assert len(limner.list_pictures()) == 30


@pytest.mark.slow
def test_sample_of_large_collection_reads_few_manifests(limner, iiif_server):
    collection = iiif_server.add_collection(
        "all", [iiif_server.add_book(f"b{n}", ["red"]) for n in range(60)]
    )
    limner.enrich_sources(collection, sample=3)

    assert sum(request.path.startswith("/b") for request in iiif_server.requests) <= 8


@pytest.mark.slow
def test_picture_ids_survive_image_server_move(
    limner, iiif_server, other_iiif_server, analyzed_counts
):
    limner.update_settings(private_hosts=other_iiif_server.host)
    canvas = iiif_server.add_canvas("page")
    limner.enrich_sources(iiif_server.add_manifest("book", [canvas]))
    before = [picture.id for picture in limner.list_pictures()]
    analyzed_counts.clear()
    canvas["items"] = other_iiif_server.add_canvas("page")["items"]

    job = limner.enrich_sources(iiif_server.add_manifest("book", [canvas]))
    assert get_nonzero_counts(job) == {"unchanged": 1}
    assert [picture.id for picture in limner.list_pictures()] == before
    assert analyzed_counts == {}


@pytest.mark.slow
def test_picture_ids_survive_directory_move(limner, scans):
    limner.enrich_sources(scans)
    before = [picture.id for picture in limner.list_pictures()]
    moved = scans.rename(scans.with_name("archive"))

    assert get_nonzero_counts(limner.enrich_sources(moved)) == {"unchanged": 3}
    assert [picture.id for picture in limner.list_pictures()] == before
    assert all(picture.image.startswith(str(moved)) for picture in limner.list_pictures())
    scans.mkdir()
    create_image("yellow").save(scans / "1.jpg")
    limner.enrich_sources(scans)
    assert len({picture.id for picture in limner.list_pictures()}) == 4


def test_copied_directory_is_separate_source(limner, scans):
    limner.enrich_sources(scans, shutil.copytree(scans, scans.with_name("copy")))

    assert len(limner.list_pictures()) == 6


def test_touched_file_is_unchanged(limner, scans, analyzed_counts):
    limner.enrich_sources(scans)
    os.utime(scans / "1.jpg", (1, 1))
    analyzed_counts.clear()

    assert get_nonzero_counts(limner.enrich_sources(scans)) == {"unchanged": 3}
    assert analyzed_counts == {}


@pytest.mark.slow
def test_replaced_image_loses_findings_of_all_plugins(limner, scans):
    limner.enrich_sources(scans, plugins="describe,spot")
    create_image("blue").save(scans / "1.jpg")

    assert get_nonzero_counts(limner.enrich_sources(scans)) == {"done": 1, "unchanged": 2}
    (replaced,) = (picture for picture in limner.list_pictures() if picture.label == "1.jpg")
    assert [tag.label for tag in replaced.tags] == ["blue", "unsure"]
    assert replaced.texts == []


@pytest.mark.slow
def test_removed_canvas_is_hidden_until_it_returns(limner, iiif_server):
    limner.enrich_sources(iiif_server.add_book())
    before = limner.list_pictures()
    limner.enrich_sources(iiif_server.add_book(colours=["red"]))
    assert limner.list_pictures() == before[:1]

    assert get_nonzero_counts(limner.enrich_sources(iiif_server.add_book())) == {"unchanged": 3}
    assert limner.list_pictures() == before


@pytest.mark.slow
def test_metadata_only_plugin_reruns_on_change_without_fetching(limner, iiif_server):
    limner.enrich_sources(iiif_server.add_book(colours=["red"]), plugins="title")
    job = limner.enrich_sources(
        iiif_server.add_book(colours=["red"], label={"en": ["Atlas"]}), plugins="title"
    )

    assert get_nonzero_counts(job) == {"done": 1}
    assert iiif_server.image_requests == []
    assert limner.list_pictures()[0].texts[0].value == "book-0 of Atlas"


@pytest.mark.slow
def test_directory_is_read_in_natural_order_with_manifest_per_subdirectory(limner, scans):
    (scans / "notes.txt").write_text("not an image")
    (scans / "._1.jpg").write_bytes(b"a resource fork")
    (scans / "plates").mkdir()
    create_image("red").save(scans / "plates" / "1.jpg")

    assert get_nonzero_counts(limner.enrich_sources(scans, scans / "plates")) == {"done": 4}
    assert [picture.label for picture in limner.list_pictures()] == [
        "1.jpg",
        "2.png",
        "10.TIF",
        "1.jpg",
    ]
    assert len({picture.manifest for picture in limner.list_pictures()}) == 2


def test_unusable_files_are_skipped_with_reasons(limner, scans):
    create_image().save(scans.parent / "secret.jpg")
    (scans / "link.jpg").symlink_to(scans.parent / "secret.jpg")
    (scans / "phone.heic").write_bytes(b"")
    job = limner.enrich_sources(scans)

    assert get_nonzero_counts(job) == {"done": 3, "skipped": 2}
    assert "outside the folder" in job.problems[0].cause
    assert ".heic" in job.problems[1].cause


def test_file_with_non_utf8_name_is_enriched(limner, scans):
    (scans / os.fsdecode(b"caf\xe9.jpg")).write_bytes(encode_image(create_image()))

    assert get_nonzero_counts(limner.enrich_sources(scans)) == {"done": 4}
    assert (
        json.loads(limner.run_command("export").stdout.splitlines()[-1])["label"] == "caf\ufffd.jpg"
    )


def test_local_manifest_cannot_reference_local_file(limner, scans, iiif_server):
    canvas = iiif_server.add_canvas("page")
    canvas["items"][0]["items"][0]["body"] = {"id": str(scans / "1.jpg"), "type": "Image"}
    collection = {"type": "Collection", "items": [{"id": str(scans), "type": "Manifest"}]}
    for name, document in {"m.json": {"items": [canvas]}, "c.json": collection}.items():
        (limner.directory / name).write_text(json.dumps(document))
    job = limner.enrich_sources(limner.directory / "m.json", limner.directory / "c.json")

    assert limner.list_pictures() == []
    assert ["only http and https" in problem.cause for problem in job.problems] == [True, True]


@pytest.mark.slow
def test_cyclic_paged_collection_yields_each_manifest_once(limner, iiif_server):
    first, second, third = (iiif_server.add_book(name, ["red"]) for name in "abc")
    last = iiif_server.add_file(
        "/last", {"@type": "sc:Collection", "manifests": [{"@id": third}, {"@id": first}]}
    )
    page = iiif_server.add_file(
        "/page", {"@type": "sc:Collection", "manifests": [second], "next": last}
    )
    paged = iiif_server.add_file("/paged", {"@type": "sc:Collection", "first": {"@id": page}})
    root = iiif_server.add_collection("top", [first, paged, f"{iiif_server.url}/top"])

    assert get_nonzero_counts(limner.enrich_sources(root, first)) == {"done": 3}
    assert [request.path for request in iiif_server.requests].count("/a") == 1


@pytest.mark.slow
def test_private_source_is_staff_only_until_published(limner, iiif_server, scans):
    limner.enrich_sources(iiif_server.add_book(), scans)
    assert limner.list_pictures(Audience.VISITOR) == []

    assert get_nonzero_counts(limner.enrich_sources(scans, public=True)) == {"unchanged": 3}
    limner.enrich_sources(scans)
    assert [picture.label for picture in limner.list_pictures(Audience.VISITOR)] == [
        "1.jpg",
        "2.png",
        "10.TIF",
    ]


@pytest.mark.slow
def test_public_manifest_with_private_image_is_staff_only(
    limner, iiif_server, other_iiif_server, monkeypatch
):
    from limner.http.address_guard import AddressGuard

    resolve_addresses = AddressGuard.resolve_addresses

    def resolve_first_server_as_public(guard, origin):
        return (
            ["127.0.0.1"] if str(origin) == iiif_server.host else resolve_addresses(guard, origin)
        )

    monkeypatch.setattr(AddressGuard, "resolve_addresses", resolve_first_server_as_public)
    limner.update_settings(private_hosts=other_iiif_server.host)
    limner.enrich_sources(
        iiif_server.add_book("open", ["red"]),
        iiif_server.add_manifest("mixed", [other_iiif_server.add_canvas("p")]),
    )

    assert len(limner.list_pictures()) == 2
    assert [picture.label for picture in limner.list_pictures(Audience.VISITOR)] == ["open-0"]


@pytest.mark.slow
def test_slow_host_does_not_delay_other_hosts(limner, iiif_server, other_iiif_server):
    limner.update_settings(host_rate=f"1000,{iiif_server.host}=3")
    limner.enrich_sources(
        iiif_server.add_book("slow", ["red"] * 10),
        other_iiif_server.add_book("quick", ["red"] * 10),
    )

    assert other_iiif_server.requests[-1].time < iiif_server.requests[-4].time


@pytest.mark.slow
def test_cache_stays_under_size_limit_without_refetching(limner, iiif_server):
    content = encode_image(create_image("quarters"))
    canvases = [iiif_server.add_canvas(f"p{n}") for n in range(60)]
    for n in range(60):
        iiif_server.add_file(f"/image/p{n}/full/64,/0/default.jpg", content)
    limner.update_settings(
        cache_size=10 * len(content), host_rate=2000, plugins__colour__delay=0.005
    )

    job = limner.enrich_sources(iiif_server.add_manifest("book", canvases))
    assert get_nonzero_counts(job) == {"done": 60}
    assert len(iiif_server.image_requests) == 60
    files = [path for path in (limner.directory / "data" / "images").rglob("*") if path.is_file()]
    assert 0 < len(files) <= 10


@pytest.mark.slow
def test_fetch_pauses_while_cache_is_full_of_pending_images(limner, iiif_server, analyzed_counts):
    pending_counts = []
    iiif_server.intercept_request = lambda request: pending_counts.append(
        len(iiif_server.image_requests) - analyzed_counts["colour"]
    )
    limner.update_settings(cache_size=1, host_rate=16, plugins__colour__delay=0.2)

    job = limner.enrich_sources(iiif_server.add_book(colours=["red"] * 30))
    assert get_nonzero_counts(job) == {"done": 30}
    assert max(pending_counts) <= 17


@pytest.mark.slow
def test_image_missing_from_cache_is_fetched_again(limner, iiif_server):
    limner.enrich_sources(iiif_server.add_book())
    shutil.rmtree(limner.directory / "data" / "images")

    job = limner.enrich_sources(iiif_server.add_book(), plugins="spot")
    assert get_nonzero_counts(job) == {"done": 3}
    assert len(iiif_server.image_requests) == 6


@pytest.mark.slow
def test_corrupt_download_is_not_cached(limner, iiif_server):
    iiif_server.queued_responses["/image/book-1"] = [
        FakeResponse(body=encode_image(create_image("quarters"))[:900])
    ]
    job = limner.enrich_sources(iiif_server.add_book())

    assert get_nonzero_counts(job) == {"done": 2, "failed": 1}
    assert job.problems[0].canvas == f"{iiif_server.url}/canvas/book-1"
    assert "truncated" in job.problems[0].cause
    job = limner.enrich_sources(iiif_server.add_book())
    assert get_nonzero_counts(job) == {"done": 1, "unchanged": 2}


@pytest.mark.slow
def test_images_with_same_file_name_stay_distinct(limner, iiif_server):
    canvases = [iiif_server.add_canvas(colour) for colour in ("red", "blue")]
    for canvas, colour in zip(canvases, ("red", "blue"), strict=True):
        body = {
            "id": iiif_server.add_file(f"/{colour}/page.jpg", encode_image(create_image(colour)))
        }
        canvas["items"][0]["items"][0]["body"] = body
    limner.enrich_sources(iiif_server.add_manifest("book", canvases))

    assert limner.list_published_labels() == [["red"], ["blue"]]
