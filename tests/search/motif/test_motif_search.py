"""Motif search through the command line and the API."""

import io
import json
import shutil
from unittest import mock

import pytest
from PIL import Image
from sqlalchemy import select, update

from limner.search.motif.shard import Shard
from limner.store import tables
from limner_plugins.motif import MotifPlugin
from tests.support.books import MIRRORED_BOX, ORIGINAL_BOX, SMALLER_BOX
from tests.support.iiif_server import encode_image
from tests.support.limner import STAFF_HEADERS
from tests.support.pages import compute_iou, render_woodcut

pytestmark = pytest.mark.models

WOODCUT_JPEG = encode_image(render_woodcut("astronaut"))


def upload_motif(client, query="", content=WOODCUT_JPEG):
    return client.post(f"/api/v1/search/motif?{query}", data=content, headers=STAFF_HEADERS).json


def search_motif(client, query=""):
    return upload_motif(client, query)["hits"]


def list_years(hits):
    return sorted(hit["year"] for hit in hits)


def get_page_uid(limner, year):
    pictures = limner.list_pictures()
    return next(picture.id for picture in pictures if picture.year == year and not picture.region)


@pytest.mark.both_databases
def test_search_command_locates_each_impression_of_file(limner, books):
    limner.enrich_sources(*books.values(), plugins="motif")
    (limner.directory / "block.jpg").write_bytes(WOODCUT_JPEG)

    hits = limner.run_json_command("search", "--motif", "block.jpg", "--evidence", "out")["hits"]

    inlier_counts = [hit["inliers"] for hit in hits]
    assert inlier_counts == sorted(inlier_counts, reverse=True)
    expected_boxes = {1650: ORIGINAL_BOX, 1700: SMALLER_BOX, 1720: MIRRORED_BOX}
    assert list_years(hits) == list(expected_boxes)
    assert [hit["year"] for hit in hits if hit["mirrored"]] == [1720]
    for hit in hits:
        assert compute_iou(hit["box"], expected_boxes[hit["year"]]) > 0.95
        assert Image.open(limner.directory / f"out/{hit['id']}.jpg").size == (1304, 640)


@pytest.mark.both_databases
def test_search_command_excludes_page_of_stored_motif(limner, books):
    limner.enrich_sources(*books.values(), plugins="motif")
    page_uid = get_page_uid(limner, 1650)

    table = limner.run_command("search", "--motif", page_uid, "--box", "200,230,200,200").stdout

    assert "mirrored" in table
    assert "1700" in table
    assert "1650" not in table


def test_boxes_are_in_canvas_coordinates(limner, iiif_server, books):
    manifest = json.loads(iiif_server.files["/book-1650"].body)
    manifest["items"][0] |= {"width": 2000, "height": 2800}  # Twice the size of the image.
    iiif_server.add_file("/book-1650", manifest)
    limner.enrich_sources(*books.values(), plugins="motif", public=True)
    client = limner.create_client()
    page_uid = get_page_uid(limner, 1650)
    box_query = "box=200,400,440,880"

    (hit,) = client.get(f"/api/v1/search?motif={page_uid}&{box_query}&year_to=1710").json["hits"]
    (upload_hit,) = search_motif(client, "year_to=1660")
    response = client.get(f"/api/v1/pictures/{page_uid}/motif/{hit['id']}.jpg?{box_query}")

    assert compute_iou(hit["box"], (500, 700, 165, 330)) > 0.9
    assert compute_iou(upload_hit["box"], [2 * value for value in ORIGINAL_BOX]) > 0.95
    assert Image.open(io.BytesIO(response.data)).format == "JPEG"


def test_upload_search_accepts_cursor_or_box(limner, books):
    limner.enrich_sources(*books.values(), plugins="motif")
    client = limner.create_client()

    paged_hits = search_motif(client, "limit=2") + search_motif(client, "limit=2&cursor=2")

    assert paged_hits == search_motif(client)
    assert list_years(search_motif(client, "box=110,40,200,200")) == [1650, 1700, 1720]


def test_upload_requires_token(limner):
    response = limner.create_client().post("/api/v1/search/motif", data=WOODCUT_JPEG)

    assert response.status_code == 401


def test_visitor_search_uses_only_public_pictures(limner, books):
    limner.enrich_sources(books["1650"], books["1720"], plugins="motif", public=True)
    limner.enrich_sources(books["1700"], plugins="motif")
    client = limner.create_client()
    public_uid = get_page_uid(limner, 1650)
    private_uid = get_page_uid(limner, 1700)

    assert list_years(client.get(f"/api/v1/search?motif={public_uid}").json["hits"]) == [1720]
    assert client.get(f"/api/v1/search?motif={private_uid}").status_code == 404
    for motif_uid, hit_uid in ((public_uid, private_uid), (private_uid, public_uid)):
        url = f"/api/v1/pictures/{motif_uid}/motif/{hit_uid}.jpg"
        assert client.get(url).status_code == 404
        assert client.get(url, headers=STAFF_HEADERS).status_code == 200


def test_index_extracts_postings_only_for_new_page(limner, books):
    limner.enrich_sources(books["1650"], books["1800"], plugins="motif")

    with mock.patch.object(
        MotifPlugin, "extract_postings", autospec=True, side_effect=MotifPlugin.extract_postings
    ) as extract_postings:
        limner.enrich_sources(books["1700"], plugins="motif")
        hits = search_motif(limner.create_client())

    assert list_years(hits) == [1650, 1700]
    assert extract_postings.call_count == 1


def test_takedown_removes_postings(limner, books):
    limner.enrich_sources(books["1650"], books["1700"], books["1800"], plugins="motif")
    (shard_path,) = limner.directory.rglob("*.shard")
    assert len(set(Shard.from_file(shard_path).picture_offsets)) == 3

    limner.run_command("forget", books["1650"])

    assert len(set(Shard.from_file(shard_path).picture_offsets)) == 2
    assert list_years(search_motif(limner.create_client())) == [1700]


def test_damaged_index_is_rebuilt(limner, books):
    limner.enrich_sources(books["1700"], books["1800"], plugins="motif")
    client = limner.create_client()
    assert list_years(search_motif(client)) == [1700]
    (shard_path,) = limner.directory.rglob("*.shard")

    shard_path.write_bytes(shard_path.read_bytes()[:-5])
    assert list_years(search_motif(client)) == [1700]
    shard_path.unlink()
    assert list_years(search_motif(client)) == [1700]
    limner.run_command("reindex")
    assert list_years(search_motif(client)) == [1700]


def test_features_of_another_version_are_not_searched(limner, books):
    limner.enrich_sources(books["1650"], plugins="motif")
    with limner.open_application().database.write() as connection:
        motif_id = select(tables.plugins.c.id).filter_by(name="motif").scalar_subquery()
        statement = update(tables.recipes).filter_by(plugin_id=motif_id)
        connection.execute(statement.values(version="earlier", fingerprint="earlier"))
    assert "/api/v1/models/motif/apply" in upload_motif(limner.create_client())["detail"]

    limner.enrich_sources(books["1700"], plugins="motif")

    assert list_years(search_motif(limner.create_client())) == [1700]


def test_index_of_another_codebook_is_deleted(limner, books):
    limner.enrich_sources(books["1650"], plugins="motif")
    client = limner.create_client()
    assert search_motif(client)
    (index_directory,) = limner.directory.glob("data/index/*/motif/*")
    shutil.copytree(index_directory, index_directory.with_name("1-earlier"))

    assert search_motif(client)
    assert list(index_directory.parent.iterdir()) == [index_directory]


def test_invalid_query_error_gives_cause(limner, books):
    limner.enrich_sources(books["1650"], plugins="motif", public=True)
    client = limner.create_client()
    page_uid = get_page_uid(limner, 1650)
    blank_jpeg = encode_image(Image.new("RGB", (300, 300), "white"))
    causes_by_query = {
        f"motif={page_uid}&box=5000,0,10,10": "outside the picture, which covers 0,0,1000,1400",
        f"motif={page_uid}&box=100,900,700,300": "Text is not indexed",
        f"motif={page_uid}&q=ship": "not with words",
        "box=1,1,5,5": "needs `motif`",
    }

    assert "blank" in upload_motif(client, content=blank_jpeg)["detail"]
    assert "Cannot read the motif: it is empty" in upload_motif(client, content=b"")["detail"]
    assert "`box` must be x,y,width,height" in upload_motif(client, "box=1,2,3")["detail"]
    for query, cause in causes_by_query.items():
        assert cause in client.get(f"/api/v1/search?{query}").json["detail"]
    result = limner.run_command("search", "--motif", "no.jpg", status=2)
    assert "neither an image file nor" in result.stderr
