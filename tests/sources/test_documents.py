import io

import pypdfium2
import pytest

from limner import limits
from limner.sources import directories
from limner.store.visibility import Audience
from tests.support.documents import (
    PdfPage,
    build_alto,
    build_pdf,
    build_scanned_pdf,
    draw_text,
    write_document,
)
from tests.support.limner import STAFF_HEADERS, get_nonzero_counts
from tests.support.scans import encode_page, recognize_page, write_pages

pytestmark = pytest.mark.slow
each_format = pytest.mark.parametrize("name", ["report.pdf", "report.TIF"])


def list_public_pages(limner):
    """Map each page that a visitor is served to its picture's ID."""
    client = limner.create_client()
    return {
        recognize_page(client.get(f"/iiif/thumbnails/{picture.id}.jpg").data): picture.id
        for picture in limner.list_pictures(Audience.VISITOR)
    }


def list_texts(limner, audience=Audience.STAFF):
    return [[text.value for text in picture.texts] for picture in limner.list_pictures(audience)]


def list_causes(job):
    return [problem.cause for problem in job.problems]


@each_format
def test_document_is_served_with_a_canvas_for_each_page(limner, tmp_path, name):
    path = write_document(tmp_path / name, [5, 6, 7])

    job = limner.enrich_sources(path, public=True)

    assert get_nonzero_counts(job) == {"done": 3}
    client = limner.create_client()
    (item,) = client.get("/api/v1/manifests", headers=STAFF_HEADERS).json["items"]
    canvases = client.get(item["enriched"]).json["items"]
    labels = [canvas["label"]["none"][0] for canvas in canvases]
    assert labels == [f"{name}, page {number}" for number in (1, 2, 3)]
    bodies = [canvas["items"][0]["items"][0]["body"] for canvas in canvases]
    assert [recognize_page(client.get(body["id"]).data) for body in bodies] == [5, 6, 7]
    assert {picture.image for picture in limner.list_pictures()} == {str(path)}
    assert get_nonzero_counts(limner.sync_sources()) == {"unchanged": 3}


def test_directory_has_a_manifest_for_each_document(limner, tmp_path):
    directory = write_pages(tmp_path / "box", [1])
    write_document(directory / "single.tif", [2])
    write_document(directory / "letter.tif", [3, 4])
    (directory / "minutes.pdf").write_bytes(
        build_pdf([PdfPage(jpeg=encode_page(5))], "/Title(Minutes of 1921)")
    )

    job = limner.enrich_sources(directory)

    assert get_nonzero_counts(job) == {"done": 5}
    items = limner.create_client().get("/api/v1/manifests", headers=STAFF_HEADERS).json["items"]
    assert [item["label"] for item in items] == ["box", "letter.tif", "Minutes of 1921"]
    assert limner.list_pictures(Audience.VISITOR) == []


@each_format
@pytest.mark.both_databases
def test_takedown_and_ids_follow_pages_after_an_insertion(limner, tmp_path, name, analyzed_counts):
    path = write_document(tmp_path / name, [1, 2, 3, 4])
    limner.enrich_sources(path, public=True)
    limner.run_command("forget", f"{name}#page=3")
    ids_by_page = list_public_pages(limner)
    assert ids_by_page.keys() == {1, 2, 4}
    analyzed_counts.clear()

    write_document(path, [1, 9, 2, 3, 4])
    assert limner.create_client().get(f"/iiif/images/{ids_by_page[4]}.jpg").status_code == 404
    limner.sync_sources()

    new_ids_by_page = list_public_pages(limner)
    assert new_ids_by_page.pop(9) not in ids_by_page.values()
    assert new_ids_by_page == ids_by_page
    # A TIFF's first page has the digest of the whole file.
    assert analyzed_counts["colour"] == (1 if name.endswith(".pdf") else 2)


@each_format
def test_renamed_document_keeps_its_ids_and_shortened_one_loses_pages(limner, tmp_path, name):
    path = write_document(tmp_path / "box" / name, [1, 2, 3])
    limner.enrich_sources(path.parent, public=True)
    ids_by_page = list_public_pages(limner)

    path = path.rename(path.with_stem("renamed"))
    assert get_nonzero_counts(limner.sync_sources()) == {"unchanged": 3}
    assert list_public_pages(limner) == ids_by_page

    write_document(path, [1, 2])
    limner.sync_sources()
    assert list_public_pages(limner) == {page: ids_by_page[page] for page in (1, 2)}


@pytest.mark.parametrize("action", ["forget", "unpublish"])
def test_rule_on_a_tiff_covers_the_pages_that_it_gains(limner, tmp_path, action):
    path = write_document(write_pages(tmp_path / "box", [1]) / "letter.tif", [2])
    limner.enrich_sources(path.parent, public=True)
    limner.run_command(action, path)

    write_document(path, [2, 3, 4])
    limner.sync_sources()
    assert list_public_pages(limner).keys() == {1}

    rules = limner.create_client().get("/api/v1/rules", headers=STAFF_HEADERS).json["items"]
    (rule,) = [rule for rule in rules if rule["action"] != "publish"]
    limner.run_command(action, "--undo", rule["id"])
    limner.sync_sources()
    assert list_public_pages(limner).keys() == {1, 2, 3, 4}


def test_exported_review_of_a_page_applies_to_that_page_only(limner, tmp_path):
    path = write_document(tmp_path / "report.pdf", [1, 2])
    limner.enrich_sources(path)
    limner.run_command("review", "add", "colour:red", "report.pdf#page=2")

    limner.run_command("review", "export", "--out", "reviews.csv")

    assert f"{path}#page=2" in (tmp_path / "reviews.csv").read_text()
    reviews = [[tag.review for tag in page.tags if tag.review] for page in limner.list_pictures()]
    assert list(map(len, reviews)) == [0, 1]


def test_unreadable_documents_fail_alone_with_their_causes(limner, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_DOCUMENT_PAGES", 3)
    directory = tmp_path / "box"
    tiff = write_document(directory / "truncated.tif", [1, 2, 3])
    tiff.write_bytes(tiff.read_bytes()[: tiff.stat().st_size // 2])
    encryption = b"/Encrypt<</Filter/Standard/V 1/R 2/P -4/O(%s)/U(%s)>>" % (b"o" * 32, b"u" * 32)
    contents = {
        "damaged.pdf": b"%PDF-1.7\nnothing",
        "empty.pdf": build_pdf([]),
        "locked.pdf": build_scanned_pdf([1]).replace(b"/Root", encryption + b"/Root"),
        "long.pdf": build_pdf([PdfPage()] * 4),
        "page.pdf": b"<html>Log in</html>",
        "partly.pdf": build_pdf([PdfPage(jpeg=b"?"), PdfPage(jpeg=encode_page(1))]),
    }
    for name, content in contents.items():
        (directory / name).write_bytes(content)

    job = limner.enrich_sources(directory)

    assert job.counts.done == 1
    causes = dict(cause.split("box/")[1].split(": ", 1) for cause in list_causes(job))
    expected_causes = {
        "damaged.pdf": "the PDF is damaged",
        "empty.pdf": "the PDF is damaged, or has no pages",
        "locked.pdf": "the PDF needs a password",
        "long.pdf": "it has 4 pages, which is more than the limit of 3",
        "page.pdf": "it is not a PDF file",
        "partly.pdf#page=1": "the page's image is damaged",
        "truncated.tif": "the image is damaged",
    }
    assert {key: causes[key][: len(value)] for key, value in expected_causes.items()} == (
        expected_causes
    )


def test_document_that_becomes_unreadable_keeps_its_pages(limner, tmp_path):
    path = write_document(tmp_path / "box" / "report.pdf", [1, 2])
    limner.enrich_sources(path.parent)
    path.write_bytes(b"")

    limner.run_command("sync", status=1)

    assert len(limner.list_pictures()) == 2


def test_attached_files_are_reported(limner, tmp_path):
    document = pypdfium2.PdfDocument(build_scanned_pdf([1]))
    document.new_attachment("scan.jpg").set_data(encode_page(2))
    content = io.BytesIO()
    document.save(content)
    (tmp_path / "portfolio").write_bytes(content.getvalue())

    job = limner.enrich_sources(tmp_path / "portfolio")

    assert job.counts.done == 1
    assert list_causes(job) == [
        f"The files that are attached to {tmp_path}/portfolio are not read: 1."
    ]


@pytest.mark.both_databases
def test_text_layer_is_searched_and_follows_the_file(limner, tmp_path, analyzed_counts):
    path = tmp_path / "report.pdf"

    def write_text_layer(word):
        pages = [PdfPage(draw_text(f"The {word}", mode=3), encode_page(1))]
        path.write_bytes(build_pdf([*pages, PdfPage(jpeg=encode_page(2))]))

    def search_labels(word):
        hits = limner.run_json_command("search", word, "--by", "words")["hits"]
        return [hit["label"] for hit in hits]

    write_text_layer("harbour")
    limner.enrich_sources(path, public=True)
    assert search_labels("harbour") == ["report.pdf, page 1"]
    client = limner.create_client()
    (item,) = client.get("/api/v1/manifests").json["items"]
    search_url = client.get(item["enriched"]).json["service"][1]["id"]
    (hit,) = client.get(search_url, query_string={"q": "harbour"}).json["items"]
    assert hit["body"]["value"] == "harbour"
    x, y, width, _ = map(int, hit["target"].partition("#xywh=")[2].split(","))
    assert (x, y, width) == pytest.approx((348, 190, 243), abs=12)

    write_text_layer("station")
    assert get_nonzero_counts(limner.sync_sources()) == {"done": 1, "unchanged": 1}
    assert (search_labels("harbour"), search_labels("station")) == ([], ["report.pdf, page 1"])
    assert analyzed_counts["colour"] == 2

    limner.run_command("policy", "page-text", "--publish", "nothing")
    assert list_texts(limner, Audience.VISITOR) == [[], []]
    limner.run_command("forget", path)
    assert search_labels("station") == []


@pytest.mark.parametrize(
    "alto_name",
    [
        "images/0001.xml",
        "images/0001.ALTO.XML",
        "images/0001.jpg.xml",
        "images/alto/0001.xml",
        "ALTO/0001_alto.xml",
    ],
)
def test_alto_beside_a_scan_is_its_text(limner, tmp_path, alto_name):
    directory = write_pages(tmp_path / "book" / "images", [1, 2])
    (directory / "0002.xml").write_text("<record><title>No ALTO</title></record>")
    alto_path = directory.parent / alto_name
    alto_path.parent.mkdir(exist_ok=True)
    alto_path.write_text(build_alto("Harbour <b>"))

    job = limner.enrich_sources(directory.parent)

    assert (get_nonzero_counts(job), job.problems) == ({"done": 2}, [])
    assert list_texts(limner) == [["Harbour <b>"], []]


def test_sync_follows_alto_that_is_added_changed_damaged_and_removed(
    limner, tmp_path, analyzed_counts
):
    directory = write_pages(tmp_path / "book", [1])
    alto_path = directory / "0001.xml"
    limner.enrich_sources(directory)

    for word in ("harbour", "the station"):
        alto_path.write_text(build_alto(word))
        assert get_nonzero_counts(limner.sync_sources()) == {"done": 1}
        assert list_texts(limner) == [[word]]
    assert get_nonzero_counts(limner.sync_sources()) == {"unchanged": 1}
    alto_path.unlink()
    assert get_nonzero_counts(limner.sync_sources()) == {"done": 1}
    assert list_texts(limner) == [[]]
    alto_path.write_text("<alto>")
    (cause,) = list_causes(limner.sync_sources())
    assert "read without 0001.xml: it is not XML" in cause
    assert analyzed_counts["colour"] == 1


def test_alto_link_to_a_file_outside_the_source_is_not_read(limner, tmp_path):
    directory = write_pages(tmp_path / "book", [1])
    (tmp_path / "private.xml").write_text(build_alto("private"))
    (directory / "0001.xml").symlink_to(tmp_path / "private.xml")

    job = limner.enrich_sources(directory)

    assert list_texts(limner) == [[]]
    assert "read without 0001.xml" in list_causes(job)[0]


def test_plugin_receives_the_layout_of_each_local_page(limner, tmp_path):
    directory = tmp_path / "box"
    write_document(directory / "a.tif", [1, 2])
    (directory / "a.xml").write_text(build_alto("one", "two"))
    (directory / "b.pdf").write_bytes(build_pdf([PdfPage(draw_text("three"))]))
    limner.enrich_sources(directory)

    job = limner.enrich_sources(directory, plugins="first-line")

    assert (get_nonzero_counts(job), job.problems) == ({"done": 3}, [])
    tags = [
        tag.label
        for picture in limner.list_pictures()
        for tag in picture.tags
        if tag.plugin == "first-line"
    ]
    assert tags == ["one", "two", "three"]


@each_format
def test_document_on_a_server_is_copied_once_and_erased_by_takedown(
    limner, iiif_server, tmp_path, name
):
    def publish_document(numbers):
        return iiif_server.add_file(
            "/download", write_document(tmp_path / name, numbers).read_bytes()
        )

    url = publish_document([1, 2])
    assert len(limner.run_command("enrich", url, "--dry-run", "--json").stdout.splitlines()) == 2
    assert get_nonzero_counts(limner.enrich_sources(url, public=True)) == {"done": 2}
    assert {picture.image for picture in limner.list_pictures()} == {url}
    assert get_nonzero_counts(limner.sync_sources()) == {"unchanged": 2}
    limner.run_command("forget", f"{url}#page=2")

    publish_document([1, 3, 2])
    limner.sync_sources()
    assert list_public_pages(limner).keys() == {1, 3}

    copy_directory = tmp_path / "data" / "images" / "documents"
    assert list(copy_directory.iterdir())
    limner.run_command("forget", url)
    assert not list(copy_directory.iterdir())


def test_sync_does_not_open_unchanged_tiffs(limner, tmp_path, monkeypatch):
    directory = write_document(tmp_path / "box" / "1.tif", [1]).parent
    limner.enrich_sources(directory)
    write_document(directory / "2.tif", [2])
    opened_names = []
    monkeypatch.setattr(
        directories, "has_several_pages", lambda image: opened_names.append(image.path[-5:])
    )

    assert get_nonzero_counts(limner.sync_sources()) == {"done": 1, "unchanged": 1}
    assert opened_names == ["2.tif"]
