"""`print-shop` with the pretrained backbone, on pages rendered with Debian's fonts."""

import csv
import io
import json
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from tests.support.api_client import ApiClient
from tests.support.browser import BrowserSession, launch_chromium
from tests.support.iiif_server import FakeIiifServer
from tests.support.limner import STAFF_HEADERS, LimnerHarness, get_nonzero_counts
from tests.support.printing import (
    SIMILAR_FONTS,
    PrintVariation,
    generate_confounded_shops,
    render_text_page,
)

# These are service tests, because they need the fonts.
pytestmark = [pytest.mark.services, pytest.mark.models]

ALDUS_FONT, PLANTIN_FONT = SIMILAR_FONTS["roman"][:2]
# The font, and the metadata field and value that name the printer, of each book.
BOOKS = [
    (ALDUS_FONT, "Printer", "Aldus <q1>"),
    (ALDUS_FONT, "Drukker", "Manutius, A."),
    (ALDUS_FONT, "printer", "aldus q1"),
    (ALDUS_FONT, "Printer", "[s.n.]"),
    (PLANTIN_FONT, "Printer", "Plantin"),
    (PLANTIN_FONT, "Printer", "Plantin"),
    (PLANTIN_FONT, "Printer", "Plantin"),
    (PLANTIN_FONT, "Printer", "unknown"),
    ("LiberationMono-Italic.ttf", "Printer", "Lonely"),
]


def add_book(iiif_server, book_index, generator):
    """Serve a book of three text pages and a blank page, and return its manifest URL."""
    font, printer_field, printer = BOOKS[book_index]
    variation = replace(PrintVariation.from_random(generator), bitonal=False)
    pages = [render_text_page(font, generator, variation=variation) for _ in range(3)]
    pages.append(Image.new("RGB", (900, 1200), "white"))
    canvases = [
        iiif_server.add_canvas(f"{book_index}-{page_index}", page)
        for page_index, page in enumerate(pages)
    ]
    metadata = [
        {"label": {"en": [field]}, "value": {"none": [value]}}
        for field, value in ((printer_field, printer), ("Date", str(1500 + 10 * book_index)))
    ]
    library_label = {"en": [f"Library {book_index % 2}"]}
    provider = [{"id": iiif_server.url, "type": "Agent", "label": library_label}]
    return iiif_server.add_manifest(
        f"book-{book_index}", canvases, provider=provider, metadata=metadata
    )


@pytest.fixture(scope="module")
def collection(tmp_path_factory):
    """`BOOKS`, enriched and then used for training, with the output of each step."""
    limner = LimnerHarness(tmp_path_factory.mktemp("collection"))
    iiif_server = FakeIiifServer()
    generator = np.random.default_rng(1)
    books = [add_book(iiif_server, index, generator) for index in range(len(BOOKS))]
    (limner.directory / "aliases.csv").write_text("alias;label\nManutius, A.;Aldus <q1>\n")
    job = limner.enrich_sources(*books, plugins="print-shop", public=True)
    untrained_result = limner.run_command(
        "print-shop", "books", "--json", "--matrix", "matrix.csv", "--report", "books.html"
    )
    train_arguments = ["train", "print-shop", "--aliases", "aliases.csv"]
    train_arguments += ["--from-metadata", "Printer", "--from-metadata", "Drukker"]
    dry_run = limner.run_json_command(*train_arguments, "--dry-run")
    # Training must use stored features, so any image request from here on fails.
    iiif_server.close()
    training = limner.run_json_command(*train_arguments, "--min-examples", 4, "--apply")
    yield SimpleNamespace(
        limner=limner,
        iiif_server=iiif_server,
        job=job,
        untrained_result=untrained_result,
        dry_run=dry_run,
        training=training,
    )
    limner.close()


@pytest.fixture
def api(collection):
    """A client of `collection`. The test's reviews and threshold are reverted afterwards."""
    client = ApiClient(collection.limner)
    yield client
    client.post("policies/print-shop", threshold=0.8)
    reviews = {item["review"]["id"]: item["review"] for item in client.get("reviews")["items"]}
    for review_id, review in reviews.items():
        if not review["undone_at"]:
            client.post(f"reviews/{review_id}/undo")


def find_picture(collection, canvas_name):
    pictures = collection.limner.list_pictures()
    return next(picture for picture in pictures if picture.canvas.endswith(f"/{canvas_name}"))


def fetch_as_staff(collection, path):
    return collection.limner.create_client().get(path, headers=STAFF_HEADERS)


def get_book_font(book):
    return BOOKS[int(book["title"].removeprefix("book-"))][0]


def test_training_ignores_confounding_paper_and_layout(limner, tmp_path):
    """Uses Hangul. The other tests and `benchmarks.attribution` cover roman type."""
    splits = generate_confounded_shops(tmp_path, "hangul", book_count=6, page_count=2, seed=6)
    for split_name, rows in zip(("train", "test"), splits, strict=True):
        lines = [f"{path},{shop}\n" for path, shop, _ in rows]
        (tmp_path / f"{split_name}.csv").write_text("file,label\n" + "".join(lines))
    training = limner.run_json_command("train", "print-shop", "--labels", "train.csv")
    validation = training["evaluation"]
    evaluation = limner.run_json_command("evaluate", "print-shop", "--labels", "test.csv")

    assert (validation["kept_together"], validation["groups"]) == ("books", 24)
    assert validation["attribution"]["margins_alone"] > 0.9
    assert evaluation["accuracy"] >= 0.95
    assert evaluation["trained_on"] == 0


def test_enrich_skips_blank_pages(collection):
    assert get_nonzero_counts(collection.job) == {"done": 27, "skipped": 9}


def test_untrained_plugin_advises_training(collection):
    assert "print-shop is not trained" in collection.job.problems[0].cause
    assert "limner train" in collection.untrained_result.stderr


def test_untrained_plugin_ranks_books_by_type(collection):
    books = json.loads(collection.untrained_result.stdout)["items"]

    assert len(books) == len(BOOKS)
    for book in books:
        if book["title"] != "book-8":
            assert get_book_font(book["nearest"][0]) == get_book_font(book)


def test_books_command_writes_symmetric_distance_matrix(collection):
    text = (collection.limner.directory / "matrix.csv").read_text("utf-8-sig")
    _, *rows = csv.reader(io.StringIO(text))
    distances = np.array([row[2:] for row in rows], float)

    assert distances.shape == (9, 9)
    assert (distances == distances.T).all()


def test_books_report_embeds_patch_images(collection):
    report = (collection.limner.directory / "books.html").read_text()

    assert report.count("data:image/jpeg") == 9 * 3 * 4


def test_dry_run_merges_printer_spellings(collection):
    labels = collection.dry_run["labels"]
    book_counts = {shop: len(label["books"]) for shop, label in labels.items()}

    assert book_counts == {"aldus-q1": 3, "lonely": 1, "plantin": 3}


def test_dry_run_warns_about_shop_with_one_book(collection):
    warning = collection.dry_run["warnings"][-1]

    assert "only one book" in warning
    assert ": lonely" in warning


def test_unlabelled_books_get_their_shop_or_unknown(collection):
    books = fetch_as_staff(collection, "/api/v1/print-shop/books").json["items"]
    shops = {book["title"]: book["verdict"]["shop"] for book in books if not book["taught_as"]}
    tags = find_picture(collection, "8-0").tags

    assert shops == {"book-3": "aldus-q1", "book-7": "plantin", "book-8": "unknown"}
    assert [tag.label in ("aldus-q1", "plantin") and tag.score < 0.5 for tag in tags] == [True]


def test_training_publishes_no_attribution(collection):
    assert find_picture(collection, "3-0").tags[0].score > 0.8
    assert not any(collection.limner.list_published_labels())


def test_verdict_is_stated_as_fact_only_after_review(collection, api):
    picture_id = find_picture(collection, "3-0").id

    def read_verdict():
        """Return the status from the API, and the sentence that all other outputs share."""
        status = api.get(f"print-shop/pages/{picture_id}")["verdict"]["status"]
        output = collection.limner.run_command("print-shop", "page", picture_id).stdout
        sentence = output.splitlines()[0].partition(": ")[2]
        assert sentence in api.get(f"print-shop/pages/{picture_id}/report").text
        fragment = fetch_as_staff(collection, f"/pictures/{picture_id}/print-shop").text
        assert sentence.replace("aldus-q1", "Aldus &lt;q1&gt;").lower() in fragment.lower()
        return status, sentence

    assert read_verdict()[0] == "suggested"
    assert read_verdict()[1].startswith("Unconfirmed: possibly aldus-q1 (score ")
    api.post("policies/print-shop", threshold=1)
    status, sentence = read_verdict()
    assert status == "unattributed"
    assert sentence.startswith("No attribution: ") and "aldus" not in sentence
    api.submit_review("add", "print-shop:plantin", picture_id)
    assert read_verdict() == ("accepted", "By plantin, according to a reviewer")
    api.submit_review("reject", "print-shop:plantin", picture_id)
    api.submit_review("reject", "print-shop:aldus-q1", picture_id)
    assert read_verdict() == ("rejected", "No attribution: a reviewer rejected aldus-q1")


def test_blank_page_gets_no_attribution(collection):
    assert find_picture(collection, "3-3").tags == []


def test_annotations_target_top_evidence_patches(collection, api):
    client = collection.limner.create_client()
    picture = find_picture(collection, "1-0")
    api.submit_review("accept", "print-shop:aldus-q1", picture.id)
    patches = fetch_as_staff(collection, f"/api/v1/print-shop/pages/{picture.id}").json["patches"]
    manifests = client.get("/api/v1/manifests", query_string={"source": picture.manifest}).json
    canvas = client.get(manifests["items"][0]["enriched"]).json["items"][0]
    page_annotation, *patch_annotations = client.get(canvas["annotations"][-1]["id"]).json["items"]

    assert page_annotation["target"].endswith("#xywh=0,0,1000,1400")
    assert "&lt;q1&gt;" in page_annotation["body"]["value"]
    for annotation, patch in zip(patch_annotations, patches[:3], strict=True):
        box = list(map(int, annotation["target"].rpartition("=")[2].split(",")))
        assert box == pytest.approx(np.multiply(patch["box"], [1000, 1400] * 2), abs=1.1)


def test_evidence_cites_patches_of_other_books(collection):
    picture = find_picture(collection, "1-0")
    patches = fetch_as_staff(collection, f"/api/v1/print-shop/pages/{picture.id}").json["patches"]

    assert sum(patch["attention"] for patch in patches) == pytest.approx(1, abs=0.01)
    for patch in patches[:3]:
        assert patch["score"] > 0
        assert "book-1" not in {neighbor["book"] for neighbor in patch["nearest"]}


def test_evidence_images_are_served_from_cache(collection):
    path = f"/api/v1/print-shop/pages/{find_picture(collection, '1-0').id}"
    heat_map = Image.open(io.BytesIO(fetch_as_staff(collection, f"{path}/heat-map.jpg").data))

    assert heat_map.size == (1000, 1400)
    assert fetch_as_staff(collection, f"{path}/report").text.count("data:image/jpeg") == 26


def test_page_command_warns_about_training_page(collection):
    picture = find_picture(collection, "1-0")
    result = collection.limner.run_command("print-shop", "page", picture.id)

    assert "proves nothing" in result.stderr


def test_evaluation_checks_for_confounding(collection):
    analysis = collection.training["evaluation"]["attribution"]

    assert (analysis["by_book"], analysis["by_page"]) == (1, 1)
    assert (analysis["library_pages"], analysis["libraries"]) == (18, 2)
    assert analysis["library_held_out"] > 0.8


def test_model_report_shows_patch_clusters_by_period(collection):
    analysis = collection.training["evaluation"]["attribution"]
    clusters = analysis["clusters"]
    report = fetch_as_staff(collection, "/api/v1/models/print-shop/report").text

    assert sum(cluster["patches"] for cluster in clusters) == len(analysis["points"]) == 72
    assert sum(cluster["periods"]["1500"] for cluster in clusters) == pytest.approx(1, abs=0.01)
    assert "<th>1560</th>" in report
    assert report.count("data:image/jpeg") >= len(clusters)


def test_exported_model_contains_no_picture_id(collection):
    archive = fetch_as_staff(collection, "/api/v1/models/print-shop/export").data

    assert not any(picture.id.encode() in archive for picture in collection.limner.list_pictures())


def test_exported_model_attributes_page_in_another_store(collection, limner):
    archive = fetch_as_staff(collection, "/api/v1/models/print-shop/export").data
    path = limner.directory / "page.png"
    render_text_page(PLANTIN_FONT, np.random.default_rng(0)).save(path)
    response = limner.create_client().post(
        "/api/v1/models/import?name=print-shop", data=archive, headers=STAFF_HEADERS
    )

    assert response.status_code == 200
    limner.enrich_sources(path, plugins="print-shop")
    assert limner.run_json_command("print-shop", "page", path)["likeliest"] == "plantin"


def test_picture_page_shows_evidence(collection):
    with (
        launch_chromium() as chromium,
        collection.limner.run_server() as server,
        BrowserSession(chromium, server.url, collection.iiif_server) as session,
    ):
        page = session.sign_in().open_page(f"pictures/{find_picture(collection, '0-0').id}")
        evidence = page.locator("#print-shop")

        expect(evidence.get_by_alt_text("each patch tinted")).to_be_visible()
        expect(evidence.get_by_role("link", name="Aldus <q1>").first).to_be_visible()
        expect(evidence).to_contain_text("The model was trained on this book")
        session.audit_page()
        # The IIIF server is closed, so the page falls back to the cached image.
        session.wait_for_image(page.locator(".canvas img"))
        session.allow_console_errors("ERR_CONNECTION_REFUSED")
