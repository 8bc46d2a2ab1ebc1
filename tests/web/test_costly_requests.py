"""Costly responses are built once, cached within bounds, and refused when too many wait."""

import io
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from PIL import Image

from limner import limits
from limner.publish import images, versions
from limner.publish.response_cache import ResponseCache
from limner.web import admission, iiif
from tests.support.iiif_server import create_image, encode_image
from tests.support.limner import STAFF_HEADERS

pytestmark = pytest.mark.slow

BITONAL_SIZE = (4000, 2400)


def list_cached_files(limner):
    paths = [*limner.directory.glob("data/images/*/*"), *limner.directory.glob("data/*/entries/*")]
    return sorted(paths)


def get_manifest_path(client):
    return f"/iiif/manifests/{client.get('/api/v1/manifests').json['items'][0]['id']}"


def get_simultaneously(clients, paths):
    def get_content(index):
        response = clients[index % len(clients)].application.test_client().get(paths[index])
        assert response.status_code == 200
        return response.data

    with ThreadPoolExecutor(len(paths)) as executor:
        return list(executor.map(get_content, range(len(paths))))


@pytest.fixture
def decoded_sizes(monkeypatch):
    """The full size of each image that has been decoded for a response."""
    sizes = []
    decode_source = images.decode_source

    def record_decoding(*arguments):
        decoded = decode_source(*arguments)
        sizes.append(decoded.full_size)
        return decoded

    monkeypatch.setattr(images, "decode_source", record_decoding)
    monkeypatch.setattr("limner.publish.image_derivatives.LARGE_IMAGE_PIXELS", 9_000_000)
    return sizes


def encode_bitonal_tiff(colour):
    return encode_image(Image.new("1", BITONAL_SIZE, colour), "TIFF", compression="group4")


@pytest.mark.parametrize("is_local", [True, False])
def test_large_image_is_decoded_once_for_all_sizes_and_regions(
    limner, iiif_server, decoded_sizes, is_local
):
    def write_source(colour):
        if is_local:
            (limner.directory / "plan.tif").write_bytes(encode_bitonal_tiff(colour))
            return limner.directory / "plan.tif"
        canvas = iiif_server.add_canvas("plan", create_image())
        url = iiif_server.add_file("/plan.tif", encode_bitonal_tiff(colour))
        canvas["items"][0]["items"][0]["body"] = {"id": url, "type": "Image"}
        return iiif_server.add_manifest("book", [canvas])

    source = write_source("white")
    limner.enrich_sources(source, plugins="halves,colour", public=True)
    clients = [limner.create_client(), limner.create_client()]
    paths = [
        f"/iiif/thumbnails/{picture.id}.jpg?size={size}&at_hand=1"
        for picture in limner.list_pictures()
        for size in (100, 333)
    ]

    thumbnails = [Image.open(io.BytesIO(item)) for item in get_simultaneously(clients, paths)]

    assert [image.width for image in thumbnails] == [100, 333] * 3
    assert decoded_sizes.count(BITONAL_SIZE) == 1
    headers = {"If-None-Match": clients[0].get(paths[0]).headers["ETag"]}
    decoded_sizes.clear()
    assert (clients[1].get(paths[0], headers=headers).status_code, decoded_sizes) == (304, [])

    write_source("black")
    limner.sync_sources(check_images=True)
    picture_id = limner.list_pictures()[0].id
    response = clients[0].get(
        f"/iiif/thumbnails/{picture_id}.jpg?size=100&at_hand=1", headers=headers
    )
    assert Image.open(io.BytesIO(response.data)).getpixel((0, 0)) == (0, 0, 0)
    limner.run_command("forget", source)
    assert list_cached_files(limner) == []


def test_changed_file_is_not_revalidated(limner, scans):
    limner.enrich_sources(scans, public=True)
    client = limner.create_client()
    picture = limner.list_pictures()[0]
    path = f"/iiif/images/{picture.id}.jpg"
    headers = {"If-None-Match": client.get(path).headers["ETag"]}
    assert client.get(path, headers=headers).status_code == 304

    create_image("white").save(picture.image)

    assert client.get(path, headers=headers).status_code == 404


def test_lack_of_memory_is_not_reported_as_missing_image(limner, scans, monkeypatch):
    def fail_allocation(*_):
        raise MemoryError

    limner.enrich_sources(scans, public=True)
    monkeypatch.setattr("limner.images.decode._decode_stored_image", fail_allocation)

    response = limner.create_client().get(f"/iiif/thumbnails/{limner.list_pictures()[0].id}.jpg")

    assert (response.status_code, response.headers["Retry-After"]) == (503, "5")
    assert "memory ran out while decoding the image of 120 x 90" in response.json["detail"]


def test_large_manifest_is_built_once_and_purged_on_takedown(limner, iiif_server, monkeypatch):
    built_uids = []
    build_manifest = iiif.build_enriched_manifest

    def record_build(connection, audience, uid, urls):
        built_uids.append(uid)
        return build_manifest(connection, audience, uid, urls)

    monkeypatch.setattr(iiif, "build_enriched_manifest", record_build)
    monkeypatch.setattr(versions, "_HIGH_COST_CANVAS_COUNT", 3)
    limner.enrich_sources(iiif_server.add_book(), public=True)
    clients = [limner.create_client(), limner.create_client()]
    path = get_manifest_path(clients[0])

    (content,) = set(get_simultaneously(clients, [path] * 6))

    assert (len(built_uids), b"book-0" in content) == (1, True)
    response = clients[0].get(path, headers={"Accept": "application/ld+json"})
    assert (response.content_length, response.data) == (len(content), content)
    assert response.content_type.endswith('presentation/3/context.json"')
    limner.run_command("forget", limner.list_pictures()[0].id)
    assert not [path for path in list_cached_files(limner) if b"book-0" in path.read_bytes()]
    assert b"book-0" not in clients[0].get(path).data


def test_scan_of_large_manifest_waits_for_query_slot(limner, iiif_server, monkeypatch):
    monkeypatch.setattr(versions, "_MEDIUM_COST_CANVAS_COUNT", 3)
    limner.enrich_sources(iiif_server.add_book(), public=True)
    limner.run_command("forget", limner.list_pictures()[0].id)
    client = limner.create_client()
    path = get_manifest_path(client)
    headers = {"If-None-Match": client.get(path).headers["ETag"]}
    assert limner.create_client().get(path, headers=headers).status_code == 304

    monkeypatch.setitem(admission._CAPACITIES, "query", (0, 0))

    assert limner.create_client().get(path, headers=headers).status_code == 503


def test_manifest_is_served_without_writable_cache(limner, iiif_server, monkeypatch):
    monkeypatch.setattr(versions, "_HIGH_COST_CANVAS_COUNT", 3)
    limner.enrich_sources(iiif_server.add_book(), public=True)
    (limner.directory / "data/responses").touch()
    client = limner.create_client()

    assert len(client.get(get_manifest_path(client)).json["items"]) == 3


def test_response_cache_evicts_least_recently_used_entries(limner):
    application = limner.open_application()
    cache = ResponseCache(application.database, application.settings.data_dir, max_bytes=350_000)

    def read_entry(key, version="1"):
        if file := cache.open_entry(key, version):
            with file:
                return file.read(1)
        return None

    for key in "abcd":
        with cache.create_entry(key) as entry:
            entry.write_content("1", key.encode() * 100_000)
        assert read_entry("a") == b"a"

    assert [read_entry(key) for key in "abcd"] == [b"a", None, b"c", b"d"]
    assert read_entry("a", "2") is None


def test_response_cache_discards_entry_built_during_takedown(limner, scans):
    limner.enrich_sources(scans)
    application = limner.open_application()
    cache = ResponseCache(application.database, application.settings.data_dir)

    with cache.create_entry("a") as entry:
        limner.run_command("forget", scans)
        entry.write_content("1", b"taken down")

    assert list_cached_files(limner) == []


@pytest.mark.parametrize(("waiting_count", "timeout_seconds"), [(0, 600), (1, 0.01)])
def test_busy_server_refuses_only_costly_visitor_requests(
    limner, monkeypatch, waiting_count, timeout_seconds
):
    monkeypatch.setitem(admission._CAPACITIES, "query", (1, waiting_count))
    monkeypatch.setattr(limits, "QUEUE_TIMEOUT_SECONDS", timeout_seconds)
    client = limner.create_client()
    started, released = threading.Event(), threading.Event()

    @client.application.get("/costly")
    def wait_for_release():
        started.set()
        return {"released": released.wait(60)}

    with ThreadPoolExecutor() as executor:
        executor.submit(client.application.test_client().get, "/costly")
        started.wait(60)
        refusals = [client.get(path) for path in ["/api/v1/facets", "/sitemap.xml"] * 10]
        staff_response = client.get("/api/v1/facets", headers=STAFF_HEADERS)
        cheap_response = client.get("/iiif/context.json")
        released.set()

    assert {(item.status_code, item.headers["Retry-After"]) for item in refusals} == {(503, "5")}
    assert (staff_response.status_code, cheap_response.status_code) == (200, 200)
    assert client.get("/api/v1/facets").status_code == 200
