"""Tests the first job after an upgrade from the decoder that misread some files."""

import io

import pytest
from alembic.migration import MigrationContext
from alembic.operations import Operations
from PIL import Image, ImageOps
from sqlalchemy import func, select, update

from limner.iiif.image_requests import MinimumSize
from limner.images.decode import encode_jpeg
from limner.perceptual_hash import Probe, create_probe
from limner.store.migrations.v0009_decoding import list_unchecked_images
from limner.store.pipeline_pictures import load_pictures_by_id
from limner.store.tables import cached_images, pictures, tags, unchecked_images
from tests.support.limner import STAFF_HEADERS, get_nonzero_counts
from tests.support.masters import build_masters, create_picture, measure_difference

pytestmark = pytest.mark.slow

FORMER_SCORE = 0.55
MISREADINGS = {
    "white-is-zero16.tif": ImageOps.invert,
    "dark16.png": lambda image: image.point(lambda value: 4 * value),
    "reduced-first.tif": lambda image: image.resize((30, 20)),
}
"""What the former decoder made of each form."""
CORRECT_FORMS = ("rgb8.tif", "rgb16.tif", "grey16.tif", "rgb16.png")


def write_masters(directory, names, first_seed=0):
    """Write each form with a picture of its own, and return the pictures by name."""
    directory.mkdir(exist_ok=True)
    expected = {}
    for seed, name in enumerate(names, first_seed):
        encode, picture = build_masters(create_picture(seed))[name]
        (directory / name).write_bytes(encode())
        expected[name] = picture.convert("RGB")
    return expected


def load_rows(limner):
    """Load the whole images by file name."""
    with limner.open_application().database.read() as connection:
        rows = connection.execute(select(pictures).filter_by(parent_id=None, gone=False))
        return {(row.image.get("path") or row.image["url"]).split("/")[-1]: row for row in rows}


def simulate_upgrade(limner, true_pictures):
    """Store what the former decoder saw, mark all tags as its results, and migrate the store."""
    rows = load_rows(limner)
    with limner.open_application().database.write() as connection:
        for name in MISREADINGS.keys() & true_pictures.keys():
            image = MISREADINGS[name](true_pictures[name])
            values = {"width": image.width, "height": image.height}
            values["perceptual_hash"] = create_probe(image).perceptual_hash
            connection.execute(update(pictures).filter_by(id=rows[name].id).values(values))
        connection.execute(update(tags).values(score=FORMER_SCORE))
        unchecked_images.drop(connection)
        with Operations.context(MigrationContext.configure(connection)):
            list_unchecked_images()


def list_redone_names(limner):
    return {
        picture.image.split("/")[-1]
        for picture in limner.list_pictures()
        if any(tag.score > FORMER_SCORE + 0.1 for tag in picture.tags if tag.plugin == "colour")
    }


def count_unchecked(limner):
    with limner.open_application().database.read() as connection:
        return connection.scalar(select(func.count()).select_from(unchecked_images))


def measure_hash_distance(row, picture):
    return Probe(row.perceptual_hash).measure_distance(create_probe(picture).perceptual_hash)


def test_enrich_reads_every_form_of_master(limner, tmp_path):
    masters = build_masters(create_picture())
    (tmp_path / "scans").mkdir()
    for name, (encode, _) in masters.items():
        (tmp_path / "scans" / name).write_bytes(encode())

    job = limner.enrich_sources(tmp_path / "scans")

    assert get_nonzero_counts(job) == {"done": len(masters)}
    for name, row in load_rows(limner).items():
        expected_hash = create_probe(masters[name][1].convert("RGB")).perceptual_hash
        assert (row.width, row.height) == (240, 160)
        assert list(row.perceptual_hash[1:4]) == pytest.approx(list(expected_hash[1:4]), abs=2)
        assert Probe(expected_hash).measure_distance(row.perceptual_hash) < 0.1, name


@pytest.mark.both_databases
def test_sync_redoes_only_misread_files(limner, tmp_path):
    scans = tmp_path / "scans"
    expected = write_masters(scans, [*MISREADINGS, *CORRECT_FORMS])
    create_picture(50).save(scans / "colour.jpg")
    create_picture(51).convert("L").save(scans / "grey.jpg")
    limner.enrich_sources(scans)
    uids = {name: row.uid for name, row in load_rows(limner).items()}
    limner.run_command("review", "add", "note:ship", uids["dark16.png"], "--new-label")
    simulate_upgrade(limner, expected)
    assert count_unchecked(limner) == 8

    job = limner.sync_sources()

    assert get_nonzero_counts(job) == {"done": 3, "unchanged": 6}
    assert list_redone_names(limner) == MISREADINGS.keys()
    rows = load_rows(limner)
    assert {name: row.uid for name, row in rows.items()} == uids
    for name in MISREADINGS:
        assert (rows[name].width, rows[name].height) == (240, 160)
        assert measure_hash_distance(rows[name], expected[name]) < 0.05
    assert [
        picture.id
        for picture in limner.list_pictures()
        for tag in picture.tags
        if tag.label == "ship"
    ] == [uids["dark16.png"]]
    assert count_unchecked(limner) == 0
    assert get_nonzero_counts(limner.sync_sources()) == {"unchanged": 9}


def test_takedown_of_misread_file_holds_and_covers_its_derivative(limner, tmp_path):
    name = "white-is-zero16.tif"
    expected = write_masters(tmp_path / "masters", [name, "rgb8.tif"])
    limner.enrich_sources(tmp_path / "masters")
    limner.run_command("forget", tmp_path / "masters" / name)
    simulate_upgrade(limner, expected)
    (tmp_path / "web").mkdir()
    expected[name].save(tmp_path / "web/copy.jpg")

    assert get_nonzero_counts(limner.enrich_sources(tmp_path / "web")) == {"skipped": 1}
    limner.sync_sources()

    assert [picture.image.split("/")[-1] for picture in limner.list_pictures()] == ["rgb8.tif"]
    assert load_rows(limner)[name].forgotten


def test_enrich_leaves_other_sources_to_their_own_jobs(limner, tmp_path):
    expected = write_masters(tmp_path / "scans", ["dark16.png"])
    expected |= write_masters(tmp_path / "scans-2", ["reduced-first.tif"], 1)
    limner.enrich_sources(tmp_path / "scans", tmp_path / "scans-2")
    simulate_upgrade(limner, expected)

    limner.enrich_sources(tmp_path / "scans")
    assert list_redone_names(limner) == {"dark16.png"}

    limner.enrich_sources(tmp_path)
    assert list_redone_names(limner) == expected.keys()


def test_moved_misread_file_is_redone_at_its_new_path(limner, tmp_path):
    scans = tmp_path / "scans"
    expected = write_masters(scans, ["white-is-zero16.tif", "rgb8.tif"])
    limner.enrich_sources(scans)
    uid = load_rows(limner)["white-is-zero16.tif"].uid
    simulate_upgrade(limner, expected)
    (scans / "white-is-zero16.tif").rename(scans / "renamed.tif")

    limner.sync_sources()
    limner.sync_sources()

    assert list_redone_names(limner) == {"renamed.tif"}
    assert load_rows(limner)["renamed.tif"].uid == uid


@pytest.mark.parametrize("is_cached", [True, False])
def test_sync_redoes_misread_remote_file(limner, iiif_server, tmp_path, is_cached):
    expected = write_masters(tmp_path / "files", ["white-is-zero16.tif", "grey16.tif"])
    canvases = [iiif_server.add_canvas("served")]
    for name in expected:
        url = iiif_server.add_file(f"/{name}", (tmp_path / "files" / name).read_bytes())
        painting = {"type": "Annotation", "body": {"id": url, "type": "Image"}}
        items = [{"type": "AnnotationPage", "items": [painting]}]
        canvases.append({"id": f"{url}/canvas", "type": "Canvas", "items": items})
    limner.enrich_sources(iiif_server.add_manifest("book", canvases))
    simulate_upgrade(limner, expected)
    if not is_cached:
        with limner.open_application().database.write() as connection:
            connection.execute(cached_images.delete())
    assert count_unchecked(limner) == 2
    iiif_server.requests.clear()

    assert get_nonzero_counts(limner.sync_sources()) == {"done": 1, "unchanged": 2}
    assert list_redone_names(limner) == {"white-is-zero16.tif"}
    assert any(request.path.endswith(".tif") for request in iiif_server.requests) != is_cached


def test_thumbnail_of_misread_file_is_replaced(limner, tmp_path):
    name = "white-is-zero16.tif"
    expected = write_masters(tmp_path / "scans", [name])
    limner.enrich_sources(tmp_path / "scans")
    simulate_upgrade(limner, expected)
    application, row = limner.open_application(), load_rows(limner)[name]
    with application.database.write() as connection:
        picture = load_pictures_by_id(connection, [row.id])[row.id]
        negative = encode_jpeg(ImageOps.invert(expected[name]))
        entry = application.cache.write_image(picture, MinimumSize(longest=4096), negative)
        application.cache.save_entries(connection, [entry])
    client = limner.create_client()

    def measure_thumbnail_difference():
        response = client.get(f"/iiif/thumbnails/{row.uid}.jpg", headers=STAFF_HEADERS)
        return measure_difference(Image.open(io.BytesIO(response.data)), expected[name])

    assert measure_thumbnail_difference() > 20
    limner.sync_sources()
    assert measure_thumbnail_difference() < 3
